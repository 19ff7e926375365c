//! What the console's API says about a server's tools, and about a call of one.

use http::StatusCode;
use serde_json::{Value, json};
use toolgate_core::Arguments;
use toolgate_core::json::excerpt;
use toolgate_core::tool::OutputForm;

use super::query::{DEFAULT_PAGE_SIZE, Query};
use crate::call::search_mode::{Found, search};
use crate::call::{self, CallContext, Explanation, ListsAs, TokenCheck, ToolCall};
use crate::identity::{AdmitError, Credentials};
use crate::mcp::RpcError;
use crate::state::{Origin, Viewer};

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

/// All tools, or those that the caller in `query` sees. With a search, the best come first.
pub async fn list(mut context: CallContext, query: &Query) -> Result<Value, RpcError> {
    let viewer = match admit(&mut context, query).await {
        Ok(()) => Viewer::Caller(context.caller()),
        Err(AdmitError::NoCredentials) => Viewer::Operator,
        Err(AdmitError::Rejected(rejection)) => return Err(unprocessable(rejection.to_string())),
    };
    let server = context.server_listed_once().await;
    let mut found = Vec::new();
    for source in &server.sources {
        let positions = server.shown(&source.view, viewer).into_ones();
        found.extend(positions.filter_map(|position| Found::at(&source.view.catalogue, position)));
    }
    let total = found.len();
    if !query.query.trim().is_empty() {
        let searched = search(&context, &server, viewer, &query.query, DEFAULT_PAGE_SIZE).await;
        found = searched.map_err(|error| RpcError::http(StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
    }
    let caller = context
        .caller()
        .map(|caller| json!({"issuer": caller.issuer, "subject": caller.subject, "scopes": caller.scopes}));
    let page: Value = query.page(&found).map(summary).collect();
    Ok(json!({"caller": caller, "total": total, "matching": found.len(), "tools": page}))
}

fn summary(Found { catalogue, position, tool }: &Found<'_>) -> Value {
    json!({
        "name": catalogue.name(*position),
        "source": catalogue.source(),
        "summary": excerpt(tool.summary(), 200),
        "endpoint": tool.endpoint.as_ref().map(ToString::to_string),
        "is_read_only": tool.is_read_only(),
    })
}

/// A tool's definition, as a client gets it.
pub async fn definition(mut context: CallContext, query: &Query) -> Result<String, RpcError> {
    // The operator may see any tool. A caller only adds those that are listed for them alone.
    let _ = admit(&mut context, query).await;
    let server = context.server_listed_once().await;
    let (_, tool) =
        server.find(&query.tool).ok_or_else(|| RpcError::http(StatusCode::NOT_FOUND, "There is no such tool"))?;
    Ok(tool.view.catalogue.definitions([tool.position].into_iter(), OutputForm::Any))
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
        "filled": explanation.filled,
        "request": explanation.request,
    })
}
