//! What the console's API says about servers.

use std::borrow::Cow;
use std::cmp::Reverse;

use serde_json::{Map, Value, json};

use super::query::{Filter, Query};
use crate::state::{Entry, Fault, Health, Origin, ServedSource, Server, Snapshot, Status, Warning, server_url};

/// A server, or a resource that was turned away.
struct Row<'a> {
    id: Cow<'a, str>,
    is_turned_away: bool,
    health: Health<'a>,
    held_back: usize,
    skipped: usize,
    warnings: usize,
}

impl<'a> Row<'a> {
    fn of_server(id: &'a str, entry: &'a Entry, snapshot: &Snapshot) -> Self {
        let health = Health::of(entry, snapshot);
        let server = health.server.as_deref();
        Self {
            id: id.into(),
            is_turned_away: false,
            held_back: server.map_or(0, Server::held_count),
            skipped: server.map_or(0, |server| server.skipped().count()),
            warnings: server.map_or(0, |server| Warning::besides_held(server).count()),
            health,
        }
    }

    /// It has no server id, and goes by its namespace and name.
    fn of_turned_away(entry: &'a Entry, snapshot: &Snapshot) -> Option<Self> {
        let Origin::Resource(resource) = &entry.origin else { return None };
        let id = format!("{}/{}", resource.namespace, resource.name).into();
        Some(Self { id, is_turned_away: true, ..Self::of_server("", entry, snapshot) })
    }

    fn passes(&self, filter: Filter) -> bool {
        let is_unhealthy = self.health.status != Status::Ok;
        match filter {
            Filter::Attention => is_unhealthy || self.held_back + self.skipped + self.warnings > 0,
            Filter::Unhealthy => is_unhealthy,
            Filter::TurnedAway => self.is_turned_away,
            Filter::HeldBack => self.held_back > 0,
            Filter::Skipped => self.skipped > 0,
            Filter::Warnings => self.warnings > 0,
        }
    }

    fn urgency(&self) -> impl Ord + use<> {
        (self.health.status, self.held_back > 0, self.skipped > 0, self.warnings > 0)
    }

    fn to_json(&self, snapshot: &Snapshot) -> Value {
        let server = self.health.server.as_deref();
        json!({
            "id": self.id,
            "url": (!self.is_turned_away).then(|| server_url(&snapshot.settings.public_url, &self.id)),
            "is_turned_away": self.is_turned_away,
            "health": self.health.status.as_str(),
            "faults": self.health.faults.iter().map(describe_fault).collect::<Value>(),
            "problem": self.health.load_problem(),
            "tools": server.map(Server::tool_count),
            "skipped": server.map(|_| self.skipped),
            "held_back": server.map(|_| self.held_back),
            "warning_count": server.map(|_| self.warnings),
            "calls": server.map(|server| server.profile.stats.ended_calls()),
            "in_flight": server.map(|server| server.profile.stats.in_flight()),
        })
    }
}

/// Those that need attention come first, and of those the worst.
pub fn list(snapshot: &Snapshot, query: &Query) -> Value {
    let servers = snapshot.servers.iter().map(|(id, entry)| Row::of_server(id, entry, snapshot));
    let turned_away = snapshot.turned_away.iter().filter_map(|entry| Row::of_turned_away(entry, snapshot));
    let mut rows: Vec<Row<'_>> = servers.chain(turned_away).collect();
    let count = |filter| rows.iter().filter(|row| row.passes(filter)).count();
    let needing_attention = count(Filter::Attention);
    let counts: Map<_, _> = Filter::ALL.into_iter().map(|(name, filter)| (name.into(), count(filter).into())).collect();

    let wanted = query.query.trim().to_lowercase();
    if !wanted.is_empty() {
        rows.retain(|row| row.id.to_lowercase().contains(&wanted));
    }
    if let Some(filter) = query.filter {
        rows.retain(|row| row.passes(filter));
    }
    rows.sort_unstable_by(|one, other| (Reverse(one.urgency()), &one.id).cmp(&(Reverse(other.urgency()), &other.id)));
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "problem": snapshot.problem,
        "is_main_file_refused": snapshot.is_main_file_refused,
        "total": snapshot.servers.len(),
        "needing_attention": needing_attention,
        "counts": counts,
        "matching": rows.len(),
        "servers": query.page(&rows).map(|row| row.to_json(snapshot)).collect::<Value>(),
    })
}

pub fn details(snapshot: &Snapshot, id: &str, entry: &Entry) -> Value {
    let row = Row::of_server(id, entry, snapshot);
    let mut details = row.to_json(snapshot);
    details["main_file_problem"] = json!(snapshot.problem);
    details["config_file"] =
        json!(snapshot.settings.main_file.as_ref().map(|file| file.absolute_path().display().to_string()));
    if let Some(server) = &row.health.server {
        let warnings = Warning::besides_held(server).map(|warning| warning.describe(server, &entry.origin));
        details["is_anonymous"] = server.profile.guard.is_none().into();
        details["instructions"] = json!(server.profile.instructions);
        details["sources"] = server.sources.iter().map(describe_source).collect();
        details["skipped_operations"] = server.skipped().collect();
        details["held_back_tools"] = server.held_names().collect();
        details["warnings"] = warnings.collect();
    }
    details
}

fn describe_fault(fault: &Fault<'_>) -> Value {
    json!({"kind": fault.kind(), "health": fault.status().as_str(), "message": fault.to_string()})
}

fn describe_source(source: &ServedSource) -> Value {
    let catalogue = &source.view.catalogue;
    let tools = source.view.served().count_ones(..);
    json!({
        // It changes with the tools that are served, which tells the page to list them again.
        "revision": format!("{}-{tools}", catalogue.id()),
        "name": catalogue.source(),
        "kind": source.handler.kind(),
        "prefix": catalogue.prefix(),
        "tools": tools,
    })
}
