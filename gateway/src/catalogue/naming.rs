//! Naming a spec's tools by something other than the whole `operationId`.

use std::sync::Arc;

use foldhash::HashMap;
use toolgate_core::Tool;
use toolgate_core::tool::{is_name_character, replace_runs};

use super::tool::CuratedTool;
use super::unmatched::COMMON_METHODS;
use crate::config::Naming;

const ARTICLES: [&str; 3] = ["a", "an", "the"];

/// The name of each of `tools`: the first of its candidates that no other tool could have, so that no name depends on
/// the spec's order. Failing that, a tool keeps its name.
pub(super) fn names_by(naming: Naming, tools: &[Arc<CuratedTool>]) -> Vec<String> {
    let candidates: Vec<Vec<String>> = tools.iter().map(|tool| candidates(naming, tool)).collect();
    let mut uses = HashMap::<&str, usize>::default();
    for name in candidates.iter().flatten().chain(tools.iter().map(|tool| &tool.name)) {
        *uses.entry(name).or_default() += 1;
    }
    let mut names = Vec::with_capacity(tools.len());
    for (tool, candidates) in tools.iter().zip(&candidates) {
        let unique = candidates.iter().find(|name| uses[name.as_str()] == 1);
        names.push(unique.unwrap_or(&tool.name).clone());
    }
    names
}

/// Twins still start with the name that they share, so that a rule about `delete_*` reaches them.
fn candidates(naming: Naming, tool: &Tool) -> Vec<String> {
    let Some(name) = propose(naming, tool) else { return Vec::new() };
    if tool.name.starts_with(&name) {
        return vec![name];
    }
    let with_id = format!("{name}_{}", tool.name);
    vec![name, with_id]
}

fn propose(naming: Naming, tool: &Tool) -> Option<String> {
    let name = match naming {
        Naming::OperationId => return None,
        Naming::Summary => snake_case(tool.operation_summary.as_deref()?)?,
        Naming::Fastapi => replace_runs(fastapi_function(tool)?, is_name_character),
    };
    if name.contains(|character: char| character.is_ascii_alphanumeric()) { Some(name) } else { None }
}

/// `None` if the first line of `summary` has letters that a name cannot hold.
fn snake_case(summary: &str) -> Option<String> {
    let line = summary.trim().lines().next()?.replace(['\'', '\u{2019}'], "");
    let words = line.split(|character: char| !character.is_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty() && !ARTICLES.contains(word)).collect();
    let name = words.join("_").to_ascii_lowercase();
    if name.is_ascii() { Some(name) } else { None }
}

/// FastAPI makes an id of the function's name, the path with `_` for each other character, `_` and the method.
fn fastapi_function(tool: &Tool) -> Option<&str> {
    let (rest, method) = tool.id.rsplit_once('_')?;
    // A function that serves several methods has one of them in all its ids.
    if !COMMON_METHODS.iter().any(|known| known.eq_ignore_ascii_case(method)) {
        return None;
    }
    let path = tool.endpoint.as_ref()?.path.replace(|character: char| !character.is_alphanumeric(), "_");
    rest.strip_suffix(&path)
}
