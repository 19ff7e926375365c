//! What the status of an `McpServer` says.

use serde_json::{Value, json};
use toolgate_core::json::excerpt;

use crate::state::{Entry, Health, ResourceName, Snapshot, Status, Warning};

const MAX_LIST_ITEMS: usize = 20;
const MAX_ITEM_BYTES: usize = 500;
const MAX_ERROR_BYTES: usize = 2000;

/// Returns the status without its conditions' times, as a merge patch, in which null removes a field.
pub(super) fn status_of(entry: &Entry, name: &ResourceName, snapshot: &Snapshot) -> Value {
    let health = Health::of(entry, snapshot);
    let server = health.server.as_deref();
    let warnings = |server| Warning::all_of(server).map(move |warning| warning.describe(server, &entry.origin));
    let generation = if entry.is_pending { None } else { Some(name.generation) };
    json!({
        "observedGeneration": generation,
        "url": server.map(|server| server.profile.url()),
        "tools": server.map(|server| server.tool_count()),
        "skipped": server.map(|server| server.skipped().count()),
        "skippedOperations": server.and_then(|server| short_list(server.skipped())),
        "warnings": server.and_then(|server| short_list(warnings(server))),
        "error": health.load_problem().map(|problem| excerpt(problem, MAX_ERROR_BYTES)),
        "conditions": [ready(entry, &health), healthy(&health)],
    })
}

/// Cuts a list down to what a status can hold. An empty list is left out.
fn short_list(items: impl Iterator<Item = impl ToString>) -> Option<Vec<String>> {
    let texts: Vec<String> =
        items.take(MAX_LIST_ITEMS).map(|item| excerpt(&item.to_string(), MAX_ITEM_BYTES).into_owned()).collect();
    if texts.is_empty() { None } else { Some(texts) }
}

/// Whether the latest definition is served. A rollout waits for this, so no issuer's or API's outage counts.
fn ready(entry: &Entry, health: &Health<'_>) -> Value {
    let (holds, reason) = match (health.load_problem(), &health.server) {
        (Some(_), Some(_)) => (false, "ServingLastGood"),
        (Some(_), None) => (false, "NotServing"),
        (None, _) if entry.is_pending => (false, "Loading"),
        (None, _) => (true, "Serving"),
    };
    condition("Ready", holds, reason, health.load_problem().unwrap_or_default())
}

fn healthy(health: &Health<'_>) -> Value {
    let reason = match health.status {
        Status::Ok => "Healthy",
        Status::Loading => "Loading",
        Status::Stale => "Stale",
        Status::Degraded => "Degraded",
        Status::Down => "Down",
    };
    let faults: Vec<String> = health.faults.iter().map(ToString::to_string).collect();
    condition("Healthy", health.status == Status::Ok, reason, &faults.join("; "))
}

fn condition(kind: &str, holds: bool, reason: &str, message: &str) -> Value {
    let status = if holds { "True" } else { "False" };
    json!({"type": kind, "status": status, "reason": reason, "message": excerpt(message, MAX_ERROR_BYTES)})
}

/// Says since when each condition of `status` has been so. `previous` is the status that the resource has now.
pub(super) fn with_transition_times(mut status: Value, previous: &Value) -> Value {
    for (position, condition) in status["conditions"].as_array_mut().into_iter().flatten().enumerate() {
        let before = &previous["conditions"][position];
        condition["lastTransitionTime"] = if before["status"] == condition["status"] {
            before["lastTransitionTime"].clone()
        } else {
            format!("{:.0}", jiff::Timestamp::now()).into()
        };
    }
    status
}
