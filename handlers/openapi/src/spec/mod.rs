//! Loading a spec. Swagger 2.0 and OpenAPI 3.0 to 3.2 are brought to one form, which is then lowered into tools.

mod bodies;
mod documents;
mod identifiers;
mod lower;
mod names;
mod overlay;
mod parameters;
mod paths;
mod place;
mod responses;
mod swagger;
mod template;

use std::path::PathBuf;
use std::sync::Arc;

pub(super) use documents::Documents;
pub use documents::{Fetch, display_name};
use lower::Context;
use overlay::Overlay;
use paths::method_of;
pub(super) use place::{Located, Place};
use serde_json::Value;
use template::Template;
use toolgate_core::schema::Schema;
use toolgate_core::settings::{At, ConfigError, Size};
use toolgate_core::tool::OutputForm;
use toolgate_core::{ToolSet, json};
use url::Url;

use super::operation::Operation;
use super::request::Routes;

/// All that a lowered spec depends on, besides the content of its files.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lowering {
    pub url: Url,
    pub overlays: Vec<Url>,
    /// Besides its own folder, where a local spec's references may lead.
    pub folder: Option<PathBuf>,
    pub outputs: Outputs,
    pub limit: Size,
}

/// Which operations get an output schema. Those of some specs are many times the size of everything else.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Outputs {
    All,
    /// By `operationId`, or by method and path.
    Only(Vec<String>),
}

/// A lowered spec. Nothing in it depends on the server that uses it.
pub struct Spec {
    pub(super) tools: Arc<ToolSet>,
    /// In the order of the tools.
    pub(super) operations: Vec<Operation>,
    pub(super) routes: Routes,
    /// The path of the first server, if it has one.
    pub(super) server_path: Option<String>,
    pub(super) uses_etags: bool,
    pub diagnostics: Arc<toolgate_core::handler::Diagnostics>,
}

impl Spec {
    /// Blocks, and on a large spec takes a while.
    pub fn load(lowering: &Lowering, fetch: &mut dyn Fetch) -> Result<Self, ConfigError> {
        let own_folder = lowering.url.to_file_path().ok().and_then(|path| Some(path.parent()?.to_owned()));
        let folders: Vec<PathBuf> = own_folder.into_iter().chain(lowering.folder.clone()).collect();
        let mut documents = Documents::new(fetch, &folders, lowering.limit);
        let mut routes = Routes::default();
        let mut text = documents.read(&lowering.url).at("openapi")?;
        if !lowering.overlays.is_empty() {
            text = apply_overlays(&text, lowering, &mut documents, &mut routes)?.into();
        }
        documents.add(&lowering.url, text);
        let name = display_name(&lowering.url);
        let mut context =
            Context::new(documents, &lowering.outputs).map_err(|why| format!("{name}: {why}")).at("openapi")?;
        let (mut drafts, mut skipped) = (Vec::new(), Vec::new());
        for found in paths::operations(&mut context.documents).at("openapi")? {
            match found.and_then(|found| context.draft(&found, &mut routes)) {
                Ok(draft) => drafts.push(draft),
                Err(why) => skipped.push(why),
            }
            context.documents.check_usable().at("openapi")?;
        }
        let spec = context.finish(drafts, routes, skipped);
        check_listing(&spec.tools, lowering.limit).at("openapi")?;
        Ok(spec)
    }
}

/// A reference of a few bytes can put a whole schema in a tool's listing.
fn check_listing(tools: &ToolSet, limit: Size) -> Result<(), String> {
    let mut room = limit.0.saturating_mul(documents::MOST_EXPANSION);
    let schemas: usize = tools.tools().iter().map(|tool| 1 + usize::from(tool.output.is_some())).sum();
    // Most specs have too few tools to get there, and those that no server lists are then never written out.
    if schemas * Schema::ADVERTISED_BYTES <= room {
        return Ok(());
    }
    for tool in tools.tools() {
        let bytes = tool.listed(OutputForm::Any).map(str::len).iter().sum();
        let too_large = || format!("the listing of the spec's tools is {}", documents::over_expansion(limit));
        room = room.checked_sub(bytes).ok_or_else(too_large)?;
    }
    Ok(())
}

fn apply_overlays(
    text: &[u8],
    lowering: &Lowering,
    documents: &mut Documents<'_>,
    routes: &mut Routes,
) -> Result<String, ConfigError> {
    let mut spec: Value = serde_json::from_slice(text).map_err(|error| error.to_string()).at("openapi")?;
    // An operation that an overlay removes is still there in the API, so no value may land on it.
    for (key, item) in json::members(&spec["paths"]) {
        let Ok(template) = Template::parse(key) else { continue };
        json::members(item)
            .filter_map(|(name, _)| method_of(name))
            .for_each(|method| routes.add(&method, &template.path));
    }
    let mut room = lowering.limit.0.saturating_sub(text.len()).min(overlay::MOST_GROWTH);
    for (position, url) in lowering.overlays.iter().enumerate() {
        let name = display_name(url);
        let json = documents.read(url).at(position).at("overlays")?;
        let applied = Overlay::parse(&json).and_then(|overlay| overlay.apply(&mut spec, &mut room));
        let warnings = applied.map_err(|why| format!("{name}: {why}")).at(position).at("overlays")?;
        documents.warnings.extend(warnings.iter().map(|warning| format!("{name}: {warning}")));
    }
    Ok(spec.to_string())
}

/// Text, or a scalar that YAML made of text written without quotes.
pub(super) fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A flag, also when it was quoted or written as in YAML 1.1.
pub(super) fn is_true(value: &Value) -> bool {
    *value == true || value.as_str().is_some_and(|text| ["true", "yes"].contains(&text.to_ascii_lowercase().as_str()))
}
