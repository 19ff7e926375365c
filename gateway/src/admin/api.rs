//! The console's JSON API. It changes nothing. POST is only for questions that hold a token.

use std::sync::Arc;

use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use toolgate_core::json::excerpt;
use toolgate_core::tool::OutputForm;
use toolgate_core::{Arguments, Caller};

use crate::dispatch::{Exchange, Question, search};
use crate::identity::Rejection;
use crate::mcp::RpcError;
use crate::state::{Entry, Gateway, ServedSource, Server, Snapshot, server_url};

const USUAL_PAGE: usize = 100;
const LARGEST_PAGE: usize = 10_000;

/// What a request says, in its query or in its body.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    pub query: String,
    pub server: Option<String>,
    offset: usize,
    limit: Option<usize>,
    token: Option<String>,
    claims: Option<Value>,
    tool: String,
    arguments: Option<Box<serde_json::value::RawValue>>,
}

impl Query {
    /// A URL cannot hold a caller, because URLs end up in logs.
    pub fn of_url(query: &str) -> Result<Self, RpcError> {
        let mut parsed = Self::default();
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            let refuse = |why| RpcError::http(StatusCode::BAD_REQUEST, format!("`{}` {why}", excerpt(&key, 64)));
            let number = || value.parse().map_err(|_| refuse("must be a whole number"));
            match &*key {
                "query" => parsed.query = value.into(),
                "server" => parsed.server = Some(value.into()),
                "tool" => parsed.tool = value.into(),
                "offset" => parsed.offset = number()?,
                "limit" => parsed.limit = Some(number()?),
                _ => return Err(refuse("is not a parameter of a URL; a token goes in the body of a POST")),
            }
        }
        Ok(parsed)
    }

    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(USUAL_PAGE).min(LARGEST_PAGE)
    }

    /// `None` where neither a token nor claims are given.
    async fn admit(&self, gateway: &Gateway, server: &Server) -> Option<Result<Option<Arc<Caller>>, Rejection>> {
        let Some(guard) = &server.profile.guard else { return Some(Ok(None)) };
        let admitted = match (&self.claims, &self.token) {
            (Some(claims), _) => guard.admit_claims(claims.clone()),
            (None, token) => guard.admit(token.as_ref()?.trim(), &gateway.tokens).await,
        };
        Some(admitted.map(Some))
    }

    /// The server with the tools that its upstreams list for `caller`. Claims prove nothing, so no upstream is asked
    /// in their name: that would have the gateway vouch for whoever the console's user cares to describe.
    async fn server_for(&self, mut exchange: Exchange, caller: Option<Arc<Caller>>) -> Arc<Server> {
        exchange.caller = caller.filter(|_| self.claims.is_none());
        exchange.with_known_tools().await
    }
}

/// With what its upstream MCP servers have listed since it was loaded.
fn current(entry: &Entry) -> Option<Arc<Server>> {
    entry.server.as_ref().map(|server| server.for_caller(None))
}

fn health(entry: &Entry) -> &'static str {
    match (&entry.server, &entry.problem) {
        (Some(_), None) => "ok",
        (Some(_), Some(_)) => "stale",
        (None, None) => "loading",
        (None, Some(_)) => "down",
    }
}

fn summary(snapshot: &Snapshot, id: &str, entry: &Entry) -> Value {
    let server = current(entry);
    let server = server.as_deref();
    json!({
        "id": id,
        "url": server_url(&snapshot.settings.public_url, id),
        "health": health(entry),
        "problem": entry.problem,
        "tools": server.map(Server::tool_count),
        "skipped": server.map(|server| server.skipped().count()),
        "held_back": server.map(Server::held_count),
        "calls": server.map(|server| server.profile.stats.all_calls()),
        "in_flight": server.map(|server| server.profile.stats.in_flight()),
    })
}

/// Those that need attention come first.
pub fn servers(snapshot: &Snapshot, query: &Query) -> Value {
    let needs_attention = |entry: &Entry| health(entry) != "ok" || current(entry).is_some_and(|it| it.held_count() > 0);
    let wanted = query.query.trim().to_lowercase();
    let mut matching: Vec<_> =
        snapshot.servers.iter().map(|(id, entry)| (!needs_attention(entry), id, entry)).collect();
    let needing_attention = matching.iter().filter(|(is_well, ..)| !is_well).count();
    matching.retain(|(_, id, _)| wanted.is_empty() || id.to_lowercase().contains(&wanted));
    matching.sort_unstable_by_key(|(is_well, id, _)| (*is_well, *id));
    let page =
        matching.iter().skip(query.offset).take(query.limit()).map(|(_, id, entry)| summary(snapshot, id, entry));
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "problem": snapshot.problem,
        "total": snapshot.servers.len(),
        "needing_attention": needing_attention,
        "matching": matching.len(),
        "servers": page.collect::<Value>(),
    })
}

pub fn server(snapshot: &Snapshot, id: &str, entry: &Entry) -> Value {
    let mut details = summary(snapshot, id, entry);
    if let Some(server) = current(entry) {
        let source = |source: &ServedSource| {
            let (supply, catalogue) = (&source.supply, &source.view.catalogue);
            let kind = supply.handler.kind();
            json!({"name": catalogue.source(), "kind": kind, "prefix": catalogue.prefix(), "tools": source.view.served().count_ones(..)})
        };
        details["is_anonymous"] = server.profile.guard.is_none().into();
        details["instructions"] = json!(server.profile.instructions);
        details["sources"] = server.sources.iter().map(source).collect();
        details["skipped_operations"] = server.skipped().map(String::as_str).collect();
        details["held_back_tools"] = server.held_names().collect();
        let said_above: Vec<String> = server.sources.iter().filter_map(ServedSource::held_warning).collect();
        let others = server.warnings.iter().filter(|warning| !said_above.contains(&warning.message));
        details["warnings"] = others.map(ToString::to_string).collect();
    }
    details
}

/// All tools, or those that the caller in `query` sees. With a search, the best come first.
pub async fn tools(exchange: Exchange, query: &Query) -> Result<Value, RpcError> {
    let refused = |it: Rejection| {
        RpcError::http(StatusCode::UNPROCESSABLE_ENTITY, format!("{}: {}", it.check.fault(), it.detail))
    };
    let viewer = query.admit(&exchange.gateway, &exchange.server).await.transpose().map_err(refused)?;
    let caller = viewer.clone().flatten();
    let (server, viewer) = (query.server_for(exchange, caller.clone()).await, viewer.as_ref().map(Option::as_deref));
    let shown = |view| {
        viewer.map_or_else(|| crate::policy::View::served(view), |caller| server.profile.policy.visible(view, caller))
    };
    let all: Vec<(usize, usize)> = server
        .sources
        .iter()
        .enumerate()
        .flat_map(|(index, it)| shown(&it.view).into_ones().map(move |position| (index, position)))
        .collect();
    let (total, found) = (
        all.len(),
        if query.query.trim().is_empty() { all } else { search::find(&server, viewer, &query.query, USUAL_PAGE).await },
    );
    let describe = |(index, position): &(usize, usize)| {
        let catalogue = &server.sources[*index].view.catalogue;
        let tool = catalogue.tool_set().tools().get(*position)?;
        Some(json!({
            "name": catalogue.name(*position),
            "source": catalogue.source(),
            "summary": excerpt(tool.summary(), 200),
            "endpoint": tool.endpoint.as_ref().map(ToString::to_string),
            "is_read_only": tool.is_read_only(),
        }))
    };
    let caller = caller.map(|it| json!({"issuer": it.issuer, "subject": it.subject, "scopes": it.scopes}));
    let page: Value = found.iter().skip(query.offset).take(query.limit()).filter_map(describe).collect();
    Ok(json!({"caller": caller, "total": total, "matching": found.len(), "tools": page}))
}

/// A tool's definition, as a client gets it.
pub async fn tool(exchange: Exchange, query: &Query) -> Result<String, RpcError> {
    let caller = query.admit(&exchange.gateway, &exchange.server).await.and_then(Result::ok).flatten();
    let server = query.server_for(exchange, caller).await;
    let (_, target) =
        server.find(&query.tool).ok_or_else(|| RpcError::http(StatusCode::NOT_FOUND, "There is no such tool"))?;
    Ok(target.view.catalogue.definitions([target.position].into_iter(), OutputForm::Any))
}

pub async fn explain(exchange: Exchange, entry: &Entry, query: Query) -> Result<Value, RpcError> {
    let invalid = |why: String| RpcError::http(StatusCode::UNPROCESSABLE_ENTITY, why);
    let admitted = query
        .admit(&exchange.gateway, &exchange.server)
        .await
        .ok_or_else(|| invalid("This server needs a token or claims".into()))?;
    let (origin, max_depth) = (entry.origin.clone(), exchange.settings.limits.json_depth);
    let server = query.server_for(exchange, admitted.clone().ok().flatten()).await;
    let arguments = query.arguments.as_ref().map_or("{}", |text| text.get()).to_owned();
    let arguments = Arguments::parse(&arguments.into(), max_depth)
        .map_err(|why| invalid(format!("The arguments must be a JSON object: {why}")))?;
    // Finding a rule's line reads the whole configuration.
    let explain = move || {
        json!(
            Question { server: &server, admitted: &admitted, tool: &query.tool, max_depth }
                .explain(arguments, Some(&origin))
        )
    };
    tokio::task::spawn_blocking(explain)
        .await
        .map_err(|error| RpcError::http(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
