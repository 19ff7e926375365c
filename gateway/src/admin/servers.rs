//! What the console's API says about servers.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::query::Query;
use crate::state::{Entry, ServedSource, Server, Snapshot, server_url};

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Health {
    Ok,
    /// It serves its last good state.
    Stale,
    Loading,
    Down,
}

fn health(entry: &Entry) -> Health {
    match (&entry.server, &entry.problem) {
        (Some(_), None) => Health::Ok,
        (Some(_), Some(_)) => Health::Stale,
        (None, None) => Health::Loading,
        (None, Some(_)) => Health::Down,
    }
}

/// With the tools that its sources have listed since it was loaded.
fn current(entry: &Entry) -> Option<Arc<Server>> {
    entry.server.as_ref().map(|server| server.for_caller(None))
}

struct Row<'a> {
    id: &'a str,
    entry: &'a Entry,
    needs_attention: bool,
}

/// Those that need attention come first.
pub fn list(snapshot: &Snapshot, query: &Query) -> Value {
    let mut rows = Vec::with_capacity(snapshot.servers.len());
    for (id, entry) in &snapshot.servers {
        let needs_attention =
            health(entry) != Health::Ok || current(entry).is_some_and(|server| server.held_count() > 0);
        rows.push(Row { id, entry, needs_attention });
    }
    let needing_attention = rows.iter().filter(|row| row.needs_attention).count();
    let wanted = query.query.trim().to_lowercase();
    if !wanted.is_empty() {
        rows.retain(|row| row.id.to_lowercase().contains(&wanted));
    }
    rows.sort_unstable_by_key(|row| (!row.needs_attention, row.id));
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "problem": snapshot.problem,
        "total": snapshot.servers.len(),
        "needing_attention": needing_attention,
        "matching": rows.len(),
        "servers": query.page(&rows).map(|row| summary(snapshot, row.id, row.entry)).collect::<Value>(),
    })
}

pub fn details(snapshot: &Snapshot, id: &str, entry: &Entry) -> Value {
    let mut details = summary(snapshot, id, entry);
    if let Some(server) = current(entry) {
        details["is_anonymous"] = server.profile.guard.is_none().into();
        details["instructions"] = json!(server.profile.instructions);
        details["sources"] = server.sources.iter().map(describe_source).collect();
        details["skipped_operations"] = server.skipped().collect();
        details["held_back_tools"] = server.held_names().collect();
        details["warnings"] = server.warnings_besides_held().iter().map(ToString::to_string).collect();
    }
    details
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

fn describe_source(source: &ServedSource) -> Value {
    let catalogue = &source.view.catalogue;
    json!({
        "name": catalogue.source(),
        "kind": source.handler.kind(),
        "prefix": catalogue.prefix(),
        "tools": source.view.served().count_ones(..),
    })
}
