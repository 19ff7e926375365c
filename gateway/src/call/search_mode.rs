//! `listing: search`: a few tools of the gateway's own, through which a model finds and calls the others.

use std::borrow::Cow;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use serde_json::json;
use toolgate_core::json::{Node, excerpt};
use toolgate_core::schema::{Conversions, describe_invalid_arguments, read_as_meant};
use toolgate_core::tool::OutputForm;
use toolgate_core::{Arguments, ToolResult, budget};

use super::admit::count_against_rate_limits;
use super::client::ToolCall;
use super::context::CallContext;
use super::describe::describe_tool;
use super::error::{CallError, Via};
use super::offload::{are_small, in_pool};
use super::search_tools::{CALL_READ, CALL_WRITE, DEFAULT_LIMIT, DESCRIBE, PICK_SCHEMA, SCHEMAS, SEARCH, way_to_call};
use crate::catalogue::search::{EndpointQuery, MAX_QUERY_BYTES, Synonyms};
use crate::catalogue::trim::{PICK_ARGUMENT, Picked};
use crate::catalogue::{ArgumentError, Catalogue, CuratedTool};
use crate::limits::PoolError;
use crate::state::{SEARCH_TOOLS, ServedSource, Server};

/// No score that words earn comes near this.
const ENDPOINT_SCORE: f32 = 1000.0;

/// What answers a call.
pub(super) enum Route {
    /// With the fields of the result that the model asked a search tool for.
    Source(Via, Option<Picked>),
    Gateway(OwnTool),
}

#[derive(Clone, Copy)]
pub(super) enum OwnTool {
    Search,
    Describe,
}

/// A call through `call_read_tool` or `call_write_tool` becomes the call that it holds.
pub(super) async fn route(context: &CallContext, call: &mut ToolCall) -> Result<Route, CallError> {
    if context.server.profile.search.is_none() {
        return Ok(Route::Source(Via::Name, None));
    }
    let Some(position) = SEARCH_TOOLS.iter().position(|name| *name == call.name) else {
        return Ok(Route::Source(Via::Name, None));
    };
    let max_depth = context.settings.limits.json_depth;
    let job = move |arguments: &mut Arguments| open(position, arguments, max_depth);
    let held = if are_small(&call.arguments) {
        job(&mut call.arguments)?
    } else {
        // Boxed, so that a plain call's future stays small.
        Box::pin(in_pool(context, &mut call.arguments, job)).await??
    };
    let mut picked = None;
    if let Some(held) = held {
        call.name = held.name;
        picked = held.picked;
        if held.has_inner_pick {
            picked = Box::pin(take_inner_pick(context, call)).await?.or(picked);
        }
    }
    Ok(match SEARCH_TOOLS[position] {
        SEARCH => Route::Gateway(OwnTool::Search),
        DESCRIBE => Route::Gateway(OwnTool::Describe),
        CALL_READ => Route::Source(Via::ReadTool, picked),
        _ => Route::Source(Via::SearchTool, picked),
    })
}

/// What a search tool's arguments say of the call that they hold.
struct HeldCall {
    name: String,
    picked: Option<Picked>,
    /// The call's own arguments have one that is named like the argument that picks fields.
    has_inner_pick: bool,
}

/// Validates the arguments of the search tool at `position`. If they hold a call, they become that call's.
fn open(position: usize, arguments: &mut Arguments, max_depth: usize) -> Result<Option<HeldCall>, CallError> {
    validate(position, arguments, max_depth)?;
    if matches!(SEARCH_TOOLS[position], SEARCH | DESCRIBE) {
        return Ok(None);
    }
    let name = string_in(arguments, "name").into_owned();
    let picked = picked_in(arguments)?;
    *arguments = arguments.nested("arguments").unwrap_or_default();
    Ok(Some(HeldCall { name, picked, has_inner_pick: arguments.node(PICK_ARGUMENT).is_some() }))
}

fn picked_in(arguments: &Arguments) -> Result<Option<Picked>, CallError> {
    let Some(paths) = arguments.node(PICK_ARGUMENT).filter(|paths| !paths.is_null()) else { return Ok(None) };
    if let Some(faults) = PICK_SCHEMA.violations_in(paths) {
        return Err(CallError::RefusedArguments(format!("`{PICK_ARGUMENT}` is not valid:\n{faults}")));
    }
    Ok(Picked::parse(&paths.to_value()).map_err(ArgumentError::InvalidPick)?)
}

/// Models also pick fields among the tool's own arguments. That is taken as meant, unless the tool has such an argument.
async fn take_inner_pick(context: &CallContext, call: &mut ToolCall) -> Result<Option<Picked>, CallError> {
    let server = context.server_for_tool(&call.name).await;
    let Some((_, found)) = server.find(&call.name) else { return Ok(None) };
    // An error about the argument would tell that a hidden tool exists.
    let is_hidden = server.check_visible(found, context.caller()).is_err();
    if is_hidden || found.tool.is_pickable() || found.tool.declares(PICK_ARGUMENT) {
        return Ok(None);
    }
    let job = |arguments: &mut Arguments| {
        let picked = picked_in(arguments);
        arguments.retain(|key, _| !key.is_str(PICK_ARGUMENT));
        picked
    };
    in_pool(context, &mut call.arguments, job).await?
}

fn validate(position: usize, arguments: &mut Arguments, max_depth: usize) -> Result<(), CallError> {
    let refused = |faults: String| CallError::RefusedArguments(format!("The arguments are not valid:\n{faults}"));
    let validator = SCHEMAS[position].validator().map_err(|error| refused(error.to_string()))?;
    let conversions = Conversions::of_function(SEARCH_TOOLS[position] != CALL_WRITE, max_depth);
    if read_as_meant(&validator, arguments, conversions) {
        return Ok(());
    }
    let mut faults = describe_invalid_arguments(&validator, arguments.root());
    let is_misplaced = |key: &str| !["name", "arguments", PICK_ARGUMENT].contains(&key);
    if matches!(SEARCH_TOOLS[position], CALL_READ | CALL_WRITE)
        && arguments.root().members().any(|(key, _)| is_misplaced(&key))
    {
        faults += "\nThe tool's own arguments go inside `arguments`, as in {\"name\": \"TOOL\", \"arguments\": {...}}.";
    }
    Err(refused(faults))
}

fn string_in<'a>(arguments: &'a Arguments, name: &str) -> Cow<'a, str> {
    arguments.node(name).and_then(Node::as_str).unwrap_or_default()
}

impl OwnTool {
    pub async fn answer(
        self,
        context: &CallContext,
        arguments: &Arguments,
        form: OutputForm,
    ) -> Result<ToolResult, CallError> {
        count_against_rate_limits(context, None).await?;
        match self {
            Self::Search => search_tools(context, arguments).await,
            Self::Describe => describe_tool(context, arguments, form).await,
        }
    }
}

async fn search_tools(context: &CallContext, arguments: &Arguments) -> Result<ToolResult, CallError> {
    let server = context.server_listed_once().await;
    let query = &string_in(arguments, "query");
    let limit = arguments
        .node("limit")
        .and_then(|limit| limit.as_number()?.as_f64())
        .map_or(DEFAULT_LIMIT, |limit| limit as usize);
    let shown = server.sources.iter().map(|source| server.visible_to_model(source, context.caller())).collect();
    let found = search(context, &server, shown, query, limit).await?;
    let mut tools = Vec::new();
    for Found { catalogue, position, tool } in found {
        let summary = excerpt(tool.summary(), 160);
        tools.push(json!({"name": catalogue.name(position), "summary": summary, "call_with": way_to_call(tool)}));
    }
    Ok(ToolResult::json(&json!({"tools": tools})))
}

/// One tool of a server.
pub struct Found<'a> {
    pub catalogue: &'a Catalogue,
    pub position: usize,
    pub tool: &'a CuratedTool,
}

impl<'a> Found<'a> {
    pub fn at(catalogue: &'a Catalogue, position: usize) -> Option<Self> {
        Some(Self { catalogue, position, tool: catalogue.tool_set().tools().get(position)? })
    }
}

/// The best of the tools in `shown`, which has a set for each source. A tool whose name or endpoint is the query comes
/// first.
pub async fn search<'a>(
    context: &CallContext,
    server: &'a Arc<Server>,
    shown: Vec<FixedBitSet>,
    query: &str,
    limit: usize,
) -> Result<Vec<Found<'a>>, PoolError> {
    let (own_server, query) = (server.clone(), excerpt(query, MAX_QUERY_BYTES).into_owned());
    let job = move || rank(&own_server, &shown, &query, limit);
    let best = context.run_in_pool(job).await?;
    let found = |hit: &Hit| Found::at(&server.sources.get(hit.source)?.view.catalogue, hit.position);
    Ok(best.iter().filter_map(found).collect())
}

struct Hit {
    source: usize,
    position: usize,
    score: f32,
}

/// `shown` has the tools of each source that may be found.
fn rank(server: &Server, shown: &[FixedBitSet], query: &str, limit: usize) -> Vec<Hit> {
    let no_synonyms = Synonyms::default();
    let synonyms = server.profile.search.as_ref().map_or(&no_synonyms, |search| &search.synonyms);
    let mut hits = Vec::new();
    for (source, (ServedSource { view, .. }, shown)) in server.sources.iter().zip(shown).enumerate() {
        if budget::is_spent() {
            break;
        }
        let index = view.catalogue.tool_set().index();
        let named = view.find(query.trim()).map(|tool| tool.position).filter(|position| shown.contains(*position));
        let mut exact: Vec<_> = named.map(|position| (position, f32::MAX)).into_iter().collect();
        if let Some(endpoint) = EndpointQuery::read(query) {
            for (position, tool) in view.catalogue.tools_at(shown.ones()) {
                exact.extend(endpoint.likeness(tool).map(|likeness| (position, ENDPOINT_SCORE + likeness as f32)));
            }
        }
        let mut by_words = index.search(query, synonyms, shown, limit);
        by_words.retain(|(position, _)| exact.iter().all(|(other, _)| other != position));
        hits.extend(exact.into_iter().chain(by_words).map(|(position, score)| Hit { source, position, score }));
    }
    hits.sort_by(|one, other| other.score.total_cmp(&one.score));
    hits.truncate(limit);
    hits
}
