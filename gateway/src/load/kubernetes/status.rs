//! What the status of an `McpServer` says.

use serde_json::{Value, json};
use toolgate_core::json::excerpt;

use crate::state::{Entry, ResourceName};

const MAX_LIST_ITEMS: usize = 20;
const MAX_ITEM_BYTES: usize = 500;
const MAX_ERROR_BYTES: usize = 2000;

/// Returns the status without its conditions, as a merge patch, in which null removes a field.
pub(super) fn status_of(entry: &Entry, name: &ResourceName) -> Value {
    let server = entry.server.as_deref();
    let generation = if entry.is_pending { None } else { Some(name.generation) };
    json!({
        "observedGeneration": generation,
        "url": server.map(|server| server.profile.url()),
        "tools": server.map(|server| server.tool_count()),
        "skipped": server.map(|server| server.skipped().count()),
        "skippedOperations": server.and_then(|server| short_list(server.skipped())),
        "warnings": server.and_then(|server| short_list(server.warnings.iter())),
        "error": entry.problem.as_deref().map(|problem| excerpt(problem, MAX_ERROR_BYTES)),
    })
}

/// Cuts a list down to what a status can hold. An empty list is left out.
fn short_list(items: impl Iterator<Item = impl ToString>) -> Option<Vec<String>> {
    let texts: Vec<String> =
        items.take(MAX_LIST_ITEMS).map(|item| excerpt(&item.to_string(), MAX_ITEM_BYTES).into_owned()).collect();
    if texts.is_empty() { None } else { Some(texts) }
}

/// Adds the `Ready` condition to `status`. `previous` is the status that the resource has now.
pub(super) fn with_conditions(mut status: Value, previous: &Value) -> Value {
    let readiness = Readiness::of(&status);
    let ready = if readiness == Readiness::Serving { "True" } else { "False" };
    let previous_condition = &previous["conditions"][0];
    let since = if previous_condition["status"] == ready {
        previous_condition["lastTransitionTime"].clone()
    } else {
        format!("{:.0}", jiff::Timestamp::now()).into()
    };
    status["conditions"] = json!([{
        "type": "Ready",
        "status": ready,
        "reason": readiness.reason(),
        "message": status["error"].as_str().unwrap_or_default(),
        "lastTransitionTime": since,
    }]);
    status
}

#[derive(Clone, Copy, PartialEq)]
enum Readiness {
    Loading,
    Serving,
    ServingLastGood,
    NotServing,
}

impl Readiness {
    fn of(status: &Value) -> Self {
        let has = |field: &str| !status[field].is_null();
        if has("error") {
            if has("url") { Self::ServingLastGood } else { Self::NotServing }
        } else if has("observedGeneration") {
            Self::Serving
        } else {
            Self::Loading
        }
    }

    fn reason(self) -> &'static str {
        match self {
            Self::Loading => "Loading",
            Self::Serving => "Serving",
            Self::ServingLastGood => "ServingLastGood",
            Self::NotServing => "NotServing",
        }
    }
}
