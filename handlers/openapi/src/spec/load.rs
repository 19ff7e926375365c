//! The steps from a spec's URL to its tools.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use toolgate_core::handler::Diagnostics;
use toolgate_core::json::weight::{self, NodeLimits};
use toolgate_core::mirror::Mirrored;
use toolgate_core::schema::{Schema, SchemaScale};
use toolgate_core::settings::{At, ConfigError, Size};
use toolgate_core::tool::OutputForm;
use toolgate_core::{ToolSet, budget, json};

use super::digests::Digests;
use super::operations::{self, ToolDraft};
use super::options::SpecOptions;
use super::overlay::{self, Growth, Overlay};
use super::parameters::release_declared_names;
use super::paths::{self, PathsEntry};
use super::results::ResultSchemas;
use super::skipped::SkipReason;
use super::state::LoweringState;
use super::template::PathTemplate;
use super::{servers, unknown_keys};
use crate::document::{
    Documents, Fetch, MAX_EXPANSION, SpecError, display_name, is_inline, over_expansion, too_much_work,
};
use crate::operation::{Operation, Server};
use crate::routes::Routes;

/// A lowered spec. Nothing in it depends on the server that uses it.
pub struct Spec {
    pub(crate) tools: Arc<ToolSet>,
    /// They are in the order of the tools.
    pub(crate) operations: Vec<Operation>,
    pub(crate) routes: Routes,
    /// The servers of the whole spec.
    pub(crate) servers: Vec<Server>,
    /// The indices of the operations that may not work, so that each tenant need not look at all.
    pub(crate) with_findings: Vec<usize>,
    /// The path of the first server, if it has one.
    pub(crate) server_path: Option<String>,
    /// Whether any operation takes an ETag, which makes those of the replies worth showing.
    pub(crate) uses_etags: bool,
    pub(crate) results: Option<ResultSchemas>,
    pub diagnostics: Arc<Diagnostics>,
}

impl Spec {
    /// Blocks, and on a large spec takes a while.
    pub fn load(options: &SpecOptions, fetch: &mut dyn Fetch) -> Result<Self, ConfigError> {
        // The outcome is taken out of the closure, since an error in it says more than that the budget is spent.
        let mut outcome = Err(too_much_work().at("openapi"));
        let steps = NodeLimits::new(options.limit.0).steps;
        let spent = budget::within(steps, || outcome = Self::read_and_lower(options, fetch));
        let spec = outcome?;
        spent.map_err(|_| too_much_work().at("openapi"))?;
        Ok(spec)
    }

    fn read_and_lower(options: &SpecOptions, fetch: &mut dyn Fetch) -> Result<Self, ConfigError> {
        let mut documents = Documents::new(fetch, &allowed_folders(options), options.limit);
        let mut routes = Routes::default();
        let mut text = documents.read(&options.url).at("openapi")?;
        if is_inline(&options.url) {
            documents.warnings.extend(unknown_keys::warnings(&text));
        }
        if !options.overlays.is_empty() {
            text = apply_overlays(&text, options, &mut documents, &mut routes)?.into();
        }
        documents.add(&options.url, text);
        documents.budget.check_not_aborted().at("openapi")?;
        Self::lower(documents, routes, options).at("openapi")
    }

    fn lower(documents: Documents<'_>, mut routes: Routes, options: &SpecOptions) -> Result<Self, ConfigError> {
        let mut state = LoweringState::new(documents).map_err(|error| error.about(display_name(&options.url)))?;
        let mut drafts = Vec::new();
        let mut skipped = Vec::new();
        for entry in paths::entries(&mut state.documents)? {
            let outcome = match entry {
                PathsEntry::Operation(found) => operations::lower(&mut state, &found, &options.outputs, &mut routes),
                PathsEntry::Skipped(reason) => Err(reason),
            };
            match outcome {
                Ok(draft) => drafts.push(draft),
                Err(reason) => {
                    state.documents.budget.keep_entry(&reason.to_string())?;
                    skipped.push(reason);
                }
            }
            state.documents.budget.check_not_aborted()?;
        }
        drop_oversized(&mut state, &mut drafts, &mut skipped)?;
        if options.has_digests {
            add_digests(&mut state.documents, &mut drafts);
        }
        let results = options.keeps_text.then(|| ResultSchemas {
            documents: state.documents.indexed(),
            operations: drafts.iter().map(|draft| draft.found.position.clone()).collect(),
        });
        let spec = Self { results, ..Self::assemble(state, drafts, routes, &skipped) };
        check_listing_size(&spec.tools, options.limit)?;
        Ok(spec)
    }

    /// Gives the tools the definitions that their schemas refer to, which are complete only now.
    fn assemble(state: LoweringState<'_>, drafts: Vec<ToolDraft>, routes: Routes, skipped: &[SkipReason]) -> Self {
        let max_nodes = state.documents.budget.node_limits().source;
        let request_definitions = Arc::new(state.request_schemas.into_definitions(max_nodes));
        let response_definitions = Arc::new(state.response_schemas.into_definitions(max_nodes));
        let mut tools = Vec::with_capacity(drafts.len());
        let mut operations = Vec::with_capacity(drafts.len());
        for ToolDraft { mut tool, operation, .. } in drafts {
            tool.input.refer_to(&request_definitions);
            if !tool.mirrored.is_empty() && !budget::is_spent() {
                // A client sends only the headers that it is shown, and a large schema is not shown whole.
                tool.mirrored = Mirrored::all_in(&tool.input.advertised_input()).unwrap_or_default();
            }
            if let Some(output) = &mut tool.output {
                output.refer_to(&response_definitions);
            }
            tools.push(tool);
            operations.push(operation);
        }
        let skipped = skipped.iter().map(SkipReason::to_string).collect();
        Self {
            uses_etags: operations.iter().any(takes_etag),
            server_path: state.inherited["servers"].get(0).and_then(servers::path_of),
            servers: state.servers,
            with_findings: (0..operations.len()).filter(|index| has_findings(&operations[*index])).collect(),
            tools: Arc::new(ToolSet::new(tools).with_about(state.about)),
            results: None,
            operations,
            routes,
            diagnostics: Arc::new(Diagnostics { skipped, warnings: state.documents.warnings }),
        }
    }
}

/// Skips the tools whose input schema would compile to too much, and leaves out such output schemas.
fn drop_oversized(
    state: &mut LoweringState<'_>,
    drafts: &mut Vec<ToolDraft>,
    skipped: &mut Vec<SkipReason>,
) -> Result<(), ConfigError> {
    let limit = state.documents.budget.node_limits().tool;
    let mut inputs = SchemaScale::new(Some(state.request_schemas.definitions()), limit);
    let mut outputs = SchemaScale::new(Some(state.response_schemas.definitions()), limit);
    drafts.retain_mut(|ToolDraft { tool, label, .. }| {
        if let Err(error) = inputs.weigh(&tool.input.root()) {
            skipped.push(SkipReason::Operation { label: label.clone(), error: SpecError::new(error.to_string()) });
            return false;
        }
        if let Some(Err(error)) = tool.output.as_ref().map(|output| outputs.weigh(&output.root())) {
            state.documents.warnings.push(format!("{label}: no output schema: {error}"));
            tool.output = None;
        }
        true
    });
    state.documents.budget.check_not_aborted()
}

/// A spec that loads without a lock loads with one too. Past the budget, tools go without a digest.
fn add_digests(documents: &mut Documents<'_>, drafts: &mut [ToolDraft]) {
    let steps = documents.budget.node_limits().steps;
    let mut digests = Digests::new(documents);
    let add = || {
        for ToolDraft { tool, found, .. } in drafts {
            tool.source_digest = digests.of_operation(found, tool.output.is_some()).ok();
        }
    };
    let _ = budget::exempt(|| budget::within(steps, add));
}

/// Where the references of a local spec may lead.
fn allowed_folders(options: &SpecOptions) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    if let Ok(path) = options.url.to_file_path()
        && let Some(own_folder) = path.parent()
    {
        folders.push(own_folder.to_owned());
    }
    if let Some(folder) = &options.folder {
        folders.push(folder.clone());
    }
    folders
}

/// Returns the spec's new text. The paths that it had before are added to `routes`.
fn apply_overlays(
    text: &[u8],
    options: &SpecOptions,
    documents: &mut Documents<'_>,
    routes: &mut Routes,
) -> Result<String, ConfigError> {
    let nodes = weight::of_text(text, 0);
    documents.budget.check_nodes(nodes).map_err(|error| error.about("to apply overlays")).at("openapi")?;
    let mut spec: Value =
        serde_json::from_slice(text).map_err(|error| ConfigError::new(error.to_string()).at("openapi"))?;
    // An operation that an overlay removes is still there in the API, so no value may land on it.
    let mut with_queries = Vec::new();
    for section in paths::PATHS_KEYS {
        for (key, item) in json::members(&spec[section]) {
            documents.budget.keep(paths::weight_of_route(key)).at("openapi")?;
            for (name, operation) in json::members(item) {
                let Some(method) = paths::method_of(name) else { continue };
                let Ok(mut template) = PathTemplate::parse(key) else { break };
                routes.add(&method, &template.path, "");
                let declared = json::items(&item["parameters"]).iter().chain(json::items(&operation["parameters"]));
                release_declared_names(&mut template, declared, documents).at("openapi")?;
                if !template.fixed_query.is_empty() {
                    documents.budget.keep(paths::weight_of_route(key)).at("openapi")?;
                    with_queries.push((section, key.clone(), name.clone(), method, template));
                }
            }
        }
    }
    let bytes_left = options.limit.0.saturating_sub(text.len()).min(overlay::MAX_GROWTH_BYTES);
    let mut growth = Growth { nodes, max_nodes: documents.budget.node_limits().source, bytes_left };
    for (index, url) in options.overlays.iter().enumerate() {
        let name = display_name(url);
        let json = documents.read(url).at(index).at("overlays")?;
        documents.budget.release_to(0);
        let counted = documents.budget.count_parsed(weight::of_text(&json, 0));
        let applied =
            counted.and_then(|()| Overlay::parse(&json)).and_then(|overlay| overlay.apply(&mut spec, &mut growth));
        let warnings = applied.map_err(|error| error.about(&name)).at(index).at("overlays")?;
        documents.warnings.extend(warnings.iter().map(|warning| format!("{name}: {warning}")));
    }
    // Those that remain are added when they are lowered, and their referenced parameters are known.
    for (section, key, name, method, template) in with_queries {
        if spec[section][&key].get(&name).is_none() {
            routes.add(&method, &template.path, &template.fixed_query);
        }
    }
    documents.budget.release_to(0);
    Ok(spec.to_string())
}

fn has_findings(operation: &Operation) -> bool {
    !(operation.defects.is_empty() && operation.needed_settings.is_empty() && operation.own_servers.is_empty())
}

fn takes_etag(operation: &Operation) -> bool {
    let mut names = operation.parameters.iter().map(|parameter| &parameter.name);
    names.any(|name| name.eq_ignore_ascii_case("if-match") || name.eq_ignore_ascii_case("if-none-match"))
}

/// The listing has a limit of its own, because a reference of a few bytes can put a whole schema in it.
fn check_listing_size(tools: &ToolSet, limit: Size) -> Result<(), SpecError> {
    let mut bytes_left = limit.0.saturating_mul(MAX_EXPANSION);
    let schema_count: usize = tools.tools().iter().map(|tool| 1 + usize::from(tool.output.is_some())).sum();
    // Most specs have too few tools to reach the limit. Tools that no server lists are then never written out.
    if schema_count * Schema::ADVERTISED_BYTES <= bytes_left {
        return Ok(());
    }
    for tool in tools.tools() {
        let bytes: usize = tool.listed(OutputForm::Any).map(str::len).iter().sum();
        if budget::spend(bytes).is_err() {
            break;
        }
        if bytes > bytes_left {
            return Err(SpecError::new(format!("the listing of the spec's tools is {}", over_expansion(limit))));
        }
        bytes_left -= bytes;
    }
    Ok(())
}
