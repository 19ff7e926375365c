//! Writing each resource's status.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use kube::Client;
use kube::api::{Api, DynamicObject, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::time::Instant;
use toolgate_handlers::json::excerpt;

use super::cluster::{Scope, api_resource};
use crate::dispatch::Gateway;
use crate::snapshot::{Entry, Origin, ResourceName};

const MOST_LISTED: usize = 20;
const RETRY: Duration = Duration::from_secs(2);
/// Replicas may disagree, as when one cannot reach a spec. Each insists this seldom, so that they do not fight.
const INSIST_AFTER: Duration = Duration::from_secs(60);

pub(super) async fn keep_current(client: Client, scopes: Arc<[Scope]>, gateway: Arc<Gateway>) {
    let mut published = gateway.published.subscribe();
    // By uid, what this replica last found to be so, and when.
    let mut stated = HashMap::<String, (Value, Instant)>::default();
    loop {
        // With jitter, so that mostly one replica writes and the others find it done.
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..200))).await;
        let (snapshot, mut before, mut has_failed) = (gateway.snapshot.load_full(), std::mem::take(&mut stated), false);
        for entry in snapshot.servers.values().chain(&snapshot.turned_away) {
            let Origin::Resource(name) = &entry.origin else { continue };
            tokio::task::consume_budget().await;
            let (Some(observed), status) = (observed(&scopes, name), status_of(entry, name)) else { continue };
            let recent = before.remove(&name.uid).filter(|(own, when)| *own == status && when.elapsed() < INSIST_AFTER);
            let is_written = || toolgate_handlers::json::members(&status).all(|(key, value)| observed[key] == *value);
            if recent.is_none()
                && !is_written()
                && let Err(error) = write(&client, name, status.clone(), &observed).await
            {
                if !std::mem::replace(&mut has_failed, true) {
                    tracing::warn!(%error, namespace = name.namespace, name = name.name, "cannot write a resource's status");
                }
                continue;
            }
            stated.insert(name.uid.clone(), recent.unwrap_or((status, Instant::now())));
        }
        drop(snapshot);
        let _ = tokio::time::timeout(if has_failed { RETRY } else { INSIST_AFTER }, published.changed()).await;
    }
}

/// `None` if the resource has gone or moved on, so that there is nothing to say of this generation.
fn observed(scopes: &[Scope], name: &ResourceName) -> Option<Value> {
    let key = (name.namespace.clone(), name.name.clone());
    scopes.iter().find_map(|scope| {
        scope.servers.lock().as_ref()?.get(&key).filter(|it| *it.name == *name).map(|it| it.status.clone())
    })
}

/// Null takes a field out.
fn status_of(entry: &Entry, name: &ResourceName) -> Value {
    let server = entry.server.as_deref();
    let listed = |texts: Vec<String>| {
        (!texts.is_empty())
            .then(|| texts.iter().take(MOST_LISTED).map(|text| excerpt(text, 500).into_owned()).collect::<Vec<_>>())
    };
    json!({
        "observedGeneration": (!entry.is_pending).then_some(name.generation),
        "url": server.map(|server| server.profile.url()),
        "tools": server.map(|server| server.tool_count()),
        "skipped": server.map(|server| server.skipped().count()),
        "skippedOperations": listed(server.iter().flat_map(|server| server.skipped()).take(MOST_LISTED).cloned().collect()),
        "warnings": listed(server.iter().flat_map(|server| &server.warnings).map(ToString::to_string).collect()),
        "error": entry.problem.as_deref().map(|problem| excerpt(problem, 2000)),
    })
}

async fn write(client: &Client, name: &ResourceName, mut status: Value, observed: &Value) -> Result<(), kube::Error> {
    let (ready, reason) = match (status["error"].is_null(), status["url"].is_null()) {
        (true, _) if status["observedGeneration"].is_null() => ("False", "Loading"),
        (true, _) => ("True", "Serving"),
        (false, false) => ("False", "ServingLastGood"),
        (false, true) => ("False", "NotServing"),
    };
    let before = &observed["conditions"][0];
    let since = if before["status"] == ready {
        before["lastTransitionTime"].clone()
    } else {
        format!("{:.0}", jiff::Timestamp::now()).into()
    };
    let message = status["error"].as_str().unwrap_or_default();
    status["conditions"] =
        json!([{"type": "Ready", "status": ready, "reason": reason, "message": message, "lastTransitionTime": since}]);
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), &name.namespace, &api_resource());
    api.patch_status(&name.name, &PatchParams::default(), &Patch::Merge(json!({"status": status}))).await.map(drop)
}
