//! What the console's API says about a server's tools, and about a call of one.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use http::StatusCode;
use serde_json::{Value, json};
use toolgate_core::Arguments;
use toolgate_core::json::excerpt;
use toolgate_core::tool::OutputForm;

use super::query::{DEFAULT_PAGE_SIZE, Query};
use crate::call::search_mode::{Found, search};
use crate::call::{self, CallContext, Explanation, ListsAs, TokenCheck, ToolCall, filter};
use crate::identity::{AdmitError, Credentials};
use crate::mcp::RpcError;
use crate::state::{Origin, SEARCH_TOOLS, Server, Viewer};

/// Makes the caller in `query` that of `context`.
async fn admit(context: &mut CallContext, query: &Query) -> Result<(), AdmitError> {
    let credentials = query.credentials();
    // Otherwise the gateway would vouch to an upstream for whoever the console's user cares to describe.
    if matches!(credentials, Credentials::Claims(_)) {
        context.lists_as = ListsAs::Nobody;
    }
    context.admit(&credentials).await
}

fn unprocessable(message: impl Into<String>) -> RpcError {
    RpcError::http(StatusCode::UNPROCESSABLE_ENTITY, message)
}

/// As for a client's `tools/list`, upstreams are asked again for the holder of a token.
async fn server_listed(context: &CallContext) -> Arc<Server> {
    if context.caller().is_some() && matches!(context.lists_as, ListsAs::Caller) {
        return context.server_listed_afresh().await;
    }
    context.server_listed_once().await
}

/// All tools, or those that the caller in `query` sees and, apart, those that are hidden from them.
pub async fn list(mut context: CallContext, query: &Query) -> Result<Value, RpcError> {
    let viewer = match admit(&mut context, query).await {
        Ok(()) => Viewer::Caller(context.caller()),
        Err(AdmitError::NoCredentials) => Viewer::Operator,
        Err(AdmitError::Rejected(rejection)) => return Err(unprocessable(rejection.to_string())),
    };
    let server = server_listed(&context).await;
    let (mut shown, mut hidden) = (Vec::new(), Vec::new());
    for source in &server.sources {
        let positions = server.shown(&source.view, viewer);
        let mut others = source.view.served();
        others.difference_with(&positions);
        shown.push(positions);
        hidden.push(others);
    }
    let mut answer = page(&context, &server, shown, query).await?;
    answer["hidden"] = page(&context, &server, hidden, query).await?;
    let wanted = query.query.trim().to_lowercase();
    let held_back = server.held_names().filter(|name| name.to_lowercase().contains(&wanted));
    answer["held_back"] = held_back.count().into();
    answer["search_tools"] = json!(server.profile.search.as_ref().map(|_| SEARCH_TOOLS));
    if let Some(caller) = context.caller() {
        answer["caller"] = json!({"issuer": caller.issuer, "subject": caller.subject, "scopes": caller.scopes});
    } else {
        answer["caller"] = Value::Null;
    }
    Ok(answer)
}

/// One page of the tools in `among`, which has a set for each source. With a search, the best come first.
async fn page(
    context: &CallContext,
    server: &Arc<Server>,
    among: Vec<FixedBitSet>,
    query: &Query,
) -> Result<Value, RpcError> {
    let mut found = Vec::new();
    for (source, positions) in server.sources.iter().zip(&among) {
        found.extend(positions.ones().filter_map(|position| Found::at(&source.view.catalogue, position)));
    }
    let total = found.len();
    if total > 0 && !query.query.trim().is_empty() {
        let searched = search(context, server, among, &query.query, DEFAULT_PAGE_SIZE).await;
        found = searched.map_err(|error| RpcError::http(StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
    }
    let tools: Value = query.page(&found).map(|found| summary(server, found)).collect();
    Ok(json!({"total": total, "matching": found.len(), "tools": tools}))
}

fn summary(server: &Server, Found { catalogue, position, tool }: &Found<'_>) -> Value {
    let name = catalogue.name(*position);
    let pinned = server.profile.search.as_ref().and_then(|search| search.pinned);
    let is_pinned = pinned.is_some() && server.find(&name).is_some_and(|(_, tool)| tool.is_in(pinned));
    json!({
        "name": name,
        "source": catalogue.source(),
        "summary": excerpt(tool.summary(), 200),
        "endpoint": tool.endpoint.as_ref().map(ToString::to_string),
        "is_read_only": tool.is_read_only(),
        "is_pinned": is_pinned,
    })
}

/// A tool's definition, as a client gets it.
pub async fn definition(mut context: CallContext, query: &Query) -> Result<String, RpcError> {
    // The operator may see any tool. A caller only adds those that are listed for them alone.
    let _ = admit(&mut context, query).await;
    let server = server_listed(&context).await;
    if let Some((_, tool)) = server.find(&query.tool) {
        return Ok(tool.view.catalogue.definitions([tool.position].into_iter(), OutputForm::Any));
    }
    if server.held_names().any(|name| name == query.tool) {
        return Err(RpcError::http(StatusCode::NOT_FOUND, "This tool is held back. The server's Status says why."));
    }
    search_tool(&server, &context, &query.tool)
        .ok_or_else(|| RpcError::http(StatusCode::NOT_FOUND, "There is no such tool"))
}

/// The definition of one of the tools that `listing: search` adds.
fn search_tool(server: &Server, context: &CallContext, name: &str) -> Option<String> {
    let listed = filter::search_tools(server, context.caller()).into_inner()?;
    let definitions: Vec<Value> = serde_json::from_str(&format!("[{listed}]")).ok()?;
    definitions.iter().find(|definition| definition["name"] == name).map(Value::to_string)
}

pub async fn explain(mut context: CallContext, origin: Origin, query: Query) -> Result<Value, RpcError> {
    let rejection = match admit(&mut context, &query).await {
        Ok(()) => None,
        Err(AdmitError::NoCredentials) => return Err(unprocessable("This server needs a token or claims")),
        Err(AdmitError::Rejected(rejection)) => Some(rejection),
    };
    let arguments = query.arguments.as_ref().map_or("{}", |text| text.get()).to_owned();
    let arguments = Arguments::parse(&arguments.into(), context.settings.limits.json_depth)
        .map_err(|error| unprocessable(format!("The arguments must be a JSON object: {error}")))?;
    let token_checks = call::token_checks(&context, &query.credentials(), rejection.as_ref());
    let explanation = match rejection {
        Some(rejection) => Explanation::of_rejection(&rejection),
        None => call::explain(&context, ToolCall { name: query.tool, arguments, trace: None }).await,
    };
    // Finding a rule's line reads the whole configuration.
    let describe = move || describe_explanation(&explanation, &token_checks, &context, &origin);
    tokio::task::spawn_blocking(describe)
        .await
        .map_err(|error| RpcError::http(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

fn describe_explanation(
    explanation: &Explanation,
    token_checks: &[TokenCheck],
    context: &CallContext,
    origin: &Origin,
) -> Value {
    let token_checks = token_checks.iter().map(|made| json!({"name": made.check.name(), "fault": made.fault}));
    json!({
        "token_checks": token_checks.collect::<Value>(),
        "decision": explanation.decision,
        "reason": explanation.reason,
        "rules": explanation.located_rules(context, origin),
        "is_stale": is_stale(context),
        "filled": explanation.filled,
        "request": explanation.request,
    })
}

/// Whether the server runs on its last good configuration, so that the files may have other lines by now.
fn is_stale(context: &CallContext) -> bool {
    let snapshot = context.gateway.snapshot.load();
    let entry = snapshot.servers.get(&context.server.profile.id);
    snapshot.problem.is_some() || entry.is_some_and(|entry| entry.problem.is_some() || entry.is_pending)
}
