//! `listing: search`: a few tools of the gateway's own, through which a model finds and calls the others.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use fixedbitset::FixedBitSet;
use serde_json::{Value, json};
use toolgate_core::json::{Document, JsonText, Node, Rewriter, excerpt};
use toolgate_core::schema::Schema;
use toolgate_core::tool::OutputForm;
use toolgate_core::{Arguments, Tool, ToolResult, budget};

use super::client::ToolCall;
use super::context::CallContext;
use super::error::{Absence, CallError, Via};
use super::offload::{are_small, in_pool};
use crate::catalogue::search::{MAX_QUERY_BYTES, Synonyms};
use crate::catalogue::{Catalogue, CuratedTool};
use crate::limits::{POOL_STEPS, PoolError};
use crate::state::{SEARCH_TOOLS, ServedSource, Server, Viewer};

const DEFAULT_LIMIT: usize = 8;
const SEARCH: &str = SEARCH_TOOLS[0];
const DESCRIBE: &str = SEARCH_TOOLS[1];
const CALL_READ: &str = SEARCH_TOOLS[2];
const CALL_WRITE: &str = SEARCH_TOOLS[3];

/// In the order of [`SEARCH_TOOLS`].
static DEFINITIONS: LazyLock<[Value; 4]> = LazyLock::new(|| {
    let name = json!({"type": "string", "description": format!("The tool's name, as {SEARCH} gave it.")});
    let arguments = json!({"type": "object", "description": format!("As {DESCRIBE} describes them.")});
    let query =
        json!({"type": "string", "description": "What you want to do, in a few words: one action and its object."});
    let limit = json!({"type": "integer", "minimum": 1, "maximum": 50, "default": DEFAULT_LIMIT});
    let schema = |properties: Value, required: &str| json!({"type": "object", "properties": properties, "required": [required], "additionalProperties": false});
    let call_schema = schema(json!({"name": name, "arguments": arguments}), "name");
    let reads = json!({"readOnlyHint": true, "destructiveHint": false});
    [
        json!({
            "name": SEARCH,
            "description": "Finds this server's tools for a task, best first. Start here, and search once for each step.",
            "inputSchema": schema(json!({"query": query, "limit": limit}), "query"),
            "annotations": reads,
        }),
        json!({
            "name": DESCRIBE,
            "description": "Gives a tool's whole description and the schema of its arguments.",
            "inputSchema": schema(json!({"name": name}), "name"),
            "annotations": reads,
        }),
        json!({
            "name": CALL_READ,
            "description": format!("Calls a tool that only reads. {SEARCH} says which do."),
            "inputSchema": call_schema,
            "annotations": reads,
        }),
        json!({
            "name": CALL_WRITE,
            "description": "Calls a tool that may change or delete things.",
            "inputSchema": call_schema,
            "annotations": {"readOnlyHint": false, "destructiveHint": true},
        }),
    ]
});
static SCHEMAS: LazyLock<[Schema; 4]> =
    LazyLock::new(|| DEFINITIONS.each_ref().map(|definition| Schema::verbatim(&definition["inputSchema"])));
/// The definitions, with commas between them.
pub static LISTING: LazyLock<Bytes> = LazyLock::new(|| DEFINITIONS.each_ref().map(Value::to_string).join(",").into());

/// What answers a call.
pub(super) enum Route {
    Source(Via),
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
        return Ok(Route::Source(Via::Name));
    }
    let Some(position) = SEARCH_TOOLS.iter().position(|name| *name == call.name) else {
        return Ok(Route::Source(Via::Name));
    };
    let max_depth = context.settings.limits.json_depth;
    let job = move |arguments: &mut Arguments| open(position, arguments, max_depth);
    let held_name = if are_small(&call.arguments) {
        job(&mut call.arguments)?
    } else {
        // Boxed, so that a plain call's future stays small.
        Box::pin(in_pool(context, &mut call.arguments, job)).await??
    };
    if let Some(name) = held_name {
        call.name = name;
    }
    Ok(match SEARCH_TOOLS[position] {
        SEARCH => Route::Gateway(OwnTool::Search),
        DESCRIBE => Route::Gateway(OwnTool::Describe),
        CALL_READ => Route::Source(Via::ReadTool),
        _ => Route::Source(Via::SearchTool),
    })
}

/// Validates the arguments of the search tool at `position`. If they hold a call, they become the arguments of that
/// call, and the name of its tool is returned.
fn open(position: usize, arguments: &mut Arguments, max_depth: usize) -> Result<Option<String>, CallError> {
    validate(&SCHEMAS[position], arguments, max_depth)?;
    if matches!(SEARCH_TOOLS[position], SEARCH | DESCRIBE) {
        return Ok(None);
    }
    let name = string_in(arguments, "name").into_owned();
    *arguments = arguments.nested("arguments").unwrap_or_default();
    Ok(Some(name))
}

fn validate(schema: &Schema, arguments: &mut Arguments, max_depth: usize) -> Result<(), CallError> {
    arguments.retain(|key, value| !(value.is_null() && (key.is_str("arguments") || key.is_str("limit"))));
    if let Some(parsed) = parse_inner_string(arguments, max_depth) {
        *arguments = Arguments::new(parsed);
    }
    match schema.violations_in(arguments.root()) {
        Some(faults) => Err(CallError::RefusedArguments(format!("The arguments are not valid:\n{faults}"))),
        None => Ok(()),
    }
}

/// Puts JSON in the place of `arguments` that came as a string. One that is not JSON stays, and is refused as a string.
fn parse_inner_string(outer: &Arguments, max_depth: usize) -> Option<Document> {
    let inner = outer.node("arguments")?;
    let mut rewriter = Rewriter::new(outer.document());
    rewriter.replace(inner, Document::in_string(inner, max_depth)?.text());
    rewriter.finish()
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
        match self {
            Self::Search => search_tools(context, arguments).await,
            Self::Describe => describe_tool(context, &string_in(arguments, "name"), form).await,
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
    let found = search(context, &server, Viewer::Caller(context.caller()), query, limit).await?;
    let mut tools = Vec::new();
    for Found { catalogue, position, tool } in found {
        let summary = excerpt(tool.summary(), 160);
        tools.push(json!({"name": catalogue.name(position), "summary": summary, "call_with": way_to_call(tool)}));
    }
    Ok(ToolResult::json(&json!({"tools": tools})))
}

async fn describe_tool(context: &CallContext, name: &str, form: OutputForm) -> Result<ToolResult, CallError> {
    let no_such_tool =
        || CallError::NoSuchTool { name: name.to_owned(), via: Via::SearchTool, cause: Absence::Unknown };
    let server = context.server_for_tool(name).await;
    let (_, tool) = server.find(name).ok_or_else(no_such_tool)?;
    if server.profile.policy.check_visible(tool, context.caller()).is_err() {
        return Err(no_such_tool());
    }
    let mut definition = tool.view.catalogue.definitions([tool.position].into_iter(), form);
    // Before the closing brace.
    definition.insert_str(definition.len() - 1, &format!(r#","call_with":"{}""#, way_to_call(tool.tool)));
    JsonText::check(&definition.into()).map(ToolResult::json).ok_or_else(no_such_tool)
}

fn way_to_call(tool: &Tool) -> &'static str {
    if tool.is_read_only() { CALL_READ } else { CALL_WRITE }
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

/// The best tools among those that `viewer` sees. A tool whose name is the query comes first.
pub async fn search<'a>(
    context: &CallContext,
    server: &'a Arc<Server>,
    viewer: Viewer<'_>,
    query: &str,
    limit: usize,
) -> Result<Vec<Found<'a>>, PoolError> {
    let shown: Vec<_> = server.sources.iter().map(|source| server.shown(&source.view, viewer)).collect();
    let (own_server, query) = (server.clone(), excerpt(query, MAX_QUERY_BYTES).into_owned());
    let job = move || rank(&own_server, &shown, &query, limit);
    let best = context.gateway.pool.run(&server.profile.id, context.caller(), POOL_STEPS, job).await?;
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
        if let Some(position) = named {
            hits.push(Hit { source, position, score: f32::MAX });
        }
        for (position, score) in index.search(query, synonyms, shown, limit) {
            if Some(position) != named {
                hits.push(Hit { source, position, score });
            }
        }
    }
    hits.sort_by(|one, other| other.score.total_cmp(&one.score));
    hits.truncate(limit);
    hits
}
