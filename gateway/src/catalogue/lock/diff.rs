//! What has changed between two sets of locked tools.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;
use toolgate_core::json::excerpt;

use super::escape::escape_invisible;
use super::locked_tool::{LockedTool, LockedTools};

const MAX_DETAILS: usize = 50;
const MAX_QUOTED_BYTES: usize = 4000;
/// How much is shown on either side of what differs in a value.
const CONTEXT_BYTES: usize = 60;

pub struct Difference {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub changed: Vec<ChangedTool>,
    /// How many tools are the same but for the digest of their source. That is no difference to review.
    pub outdated_digests: usize,
}

pub struct ChangedTool {
    pub name: String,
    /// There is one detail for each value that differs.
    pub details: Vec<String>,
    /// The source says the same, so the configuration or the gateway's wording has changed.
    pub has_same_source: bool,
}

impl Difference {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.changed.is_empty()
    }
}

/// The size of the tools' definitions in a listing, without prefixes.
pub fn listing_size(tools: &LockedTools) -> usize {
    tools.iter().map(|(name, tool)| r#""name":"",,"#.len() + name.len() + tool.definition_size()).sum()
}

pub fn compare(before: &LockedTools, after: &LockedTools) -> Difference {
    let mut added = Vec::new();
    let mut changed = Vec::new();
    let mut outdated_digests = 0;
    for (name, new) in after {
        match before.get(name) {
            None => added.push(name.clone()),
            Some(old) if old != new => {
                let has_same_source = old.source_digest().is_some_and(|digest| new.source_digest() == Some(digest));
                changed.push(ChangedTool { name: name.clone(), details: describe_tool(old, new), has_same_source })
            }
            Some(old) if old.text() != new.text() && old.source_digest() != new.source_digest() => {
                outdated_digests += 1
            }
            Some(_) => {}
        }
    }
    let removed = before.keys().filter(|name| !after.contains_key(*name)).cloned().collect();
    Difference { added, removed, changed, outdated_digests }
}

fn describe_tool(old: &LockedTool, new: &LockedTool) -> Vec<String> {
    let mut details = Vec::new();
    describe_value(Some(&old.tree()), Some(&new.tree()), "", &mut details);
    if details.len() > MAX_DETAILS {
        let more = details.len() - MAX_DETAILS;
        details.truncate(MAX_DETAILS);
        details.push(format!("and {more} more"));
    }
    details
}

/// Adds a detail for each value that differs at `path` or below it.
fn describe_value(old: Option<&Value>, new: Option<&Value>, path: &str, details: &mut Vec<String>) {
    let (Some(Value::Object(old)), Some(Value::Object(new))) = (old, new) else {
        details.push(describe_replacement(old, new, path));
        return;
    };
    let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    for key in keys {
        if old.get(key) != new.get(key) {
            // Most changes are inside the definition, so paths leave that step out.
            let inner = if path.is_empty() || path == "definition" { key.clone() } else { format!("{path}.{key}") };
            describe_value(old.get(key), new.get(key), &inner, details);
        }
    }
}

fn describe_replacement(old: Option<&Value>, new: Option<&Value>, path: &str) -> String {
    let old = text_of(old);
    let new = text_of(new);
    let same_start = common_length(old.bytes(), new.bytes());
    let same_end = common_length(old.bytes().skip(same_start).rev(), new.bytes().skip(same_start).rev());
    let old = with_context(&old, same_start..old.len() - same_end);
    let new = with_context(&new, same_start..new.len() - same_end);
    escape_invisible(&format!("{path}:\n  - {old}\n  + {new}"))
}

fn text_of(value: Option<&Value>) -> String {
    match value {
        Some(value) => value.to_string(),
        None => "(absent)".to_owned(),
    }
}

fn common_length(left: impl Iterator<Item = u8>, right: impl Iterator<Item = u8>) -> usize {
    left.zip(right).take_while(|(left, right)| left == right).count()
}

/// The bytes of `text` that differ, with a little of what is around them.
fn with_context(text: &str, differing: Range<usize>) -> String {
    let start = text.floor_char_boundary(differing.start.saturating_sub(CONTEXT_BYTES));
    let end = text.floor_char_boundary(differing.end + CONTEXT_BYTES);
    let opening = if start > 0 { "…" } else { "" };
    let closing = if end < text.len() { "…" } else { "" };
    format!("{opening}{}{closing}", excerpt(&text[start..end], MAX_QUOTED_BYTES))
}
