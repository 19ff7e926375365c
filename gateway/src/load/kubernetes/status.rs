//! Writing each resource's status.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use kube::Client;
use kube::api::{Api, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::time::Instant;
use toolgate_core::json;
use toolgate_core::json::excerpt;

use super::cluster::{Scope, api_resource};
use super::object::Object;
use crate::state::{Entry, Gateway, Origin, ResourceName, server_url};

const MOST_LISTED: usize = 20;
const RETRY: Duration = Duration::from_secs(2);
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// Replicas may disagree, as when one cannot reach a spec. Each insists this seldom, so that they do not fight.
const INSIST_AFTER: Duration = Duration::from_secs(60);

/// What this replica last found to be so of a resource.
struct Stated {
    status: Value,
    when: Instant,
    /// The version that it wrote over, which the mirror goes on showing for a moment.
    replaced: Option<String>,
}

/// A resource as the mirror has it.
struct Observed {
    status: Value,
    resource_version: String,
}

pub(super) async fn keep_current(client: Client, scopes: Arc<[Scope]>, gateway: Arc<Gateway>) {
    let mut published = gateway.published.subscribe();
    let (mut stated_by_uid, mut was_failing) = (HashMap::<String, Stated>::default(), false);
    loop {
        // With jitter, so that mostly one replica writes and the others find it done.
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..200))).await;
        let (snapshot, mut before) = (gateway.snapshot.load_full(), std::mem::take(&mut stated_by_uid));
        let own_urls = server_url(&snapshot.settings.public_url, "");
        let (mut is_unfinished, mut is_failing) = (false, false);
        let turned_away = snapshot.turned_away.iter().map(|entry| (entry, true));
        for (entry, is_turned_away) in snapshot.servers.values().map(|entry| (entry, false)).chain(turned_away) {
            let Origin::Resource(name) = &entry.origin else { continue };
            tokio::task::consume_budget().await;
            let Some(observed) = observed(&scopes, name) else { continue };
            // A replica that is starting must not call unready what the others serve.
            let is_known_better = entry.is_pending && observed.status["observedGeneration"] == name.generation;
            let is_served_elsewhere = observed.status["url"].as_str().is_some_and(|url| !url.starts_with(&own_urls));
            if is_known_better || (is_turned_away && is_served_elsewhere) {
                continue;
            }
            let (status, last) = (status_of(entry, name), before.remove(&name.uid));
            let is_behind = last.as_ref().is_some_and(|it| it.replaced.as_ref() == Some(&observed.resource_version));
            let is_written = !is_behind && json::members(&status).all(|(key, value)| observed.status[key] == *value);
            let stated = match last {
                Some(last) if last.status == status && last.when.elapsed() < INSIST_AFTER => last,
                _ if is_written => Stated { status, when: Instant::now(), replaced: None },
                _ => match write(&client, name, status.clone(), &observed).await {
                    Ok(()) => Stated { status, when: Instant::now(), replaced: Some(observed.resource_version) },
                    Err(error) => {
                        let is_overtaken = matches!(&error, kube::Error::Api(it) if matches!(it.code, 404 | 409));
                        if !is_overtaken && !std::mem::replace(&mut is_failing, true) && !was_failing {
                            tracing::warn!(%error, namespace = name.namespace, name = name.name, "cannot write a resource's status");
                        }
                        is_unfinished = true;
                        continue;
                    }
                },
            };
            stated_by_uid.insert(name.uid.clone(), stated);
        }
        drop(snapshot);
        was_failing = is_failing;
        let _ = tokio::time::timeout(if is_unfinished { RETRY } else { INSIST_AFTER }, published.changed()).await;
    }
}

/// `None` if the resource has gone or moved on, so that there is nothing to say of this generation.
fn observed(scopes: &[Scope], name: &ResourceName) -> Option<Observed> {
    let key = (name.namespace.clone(), name.name.clone());
    scopes.iter().find_map(|scope| {
        let servers = scope.servers.lock();
        let watched = servers.as_ref()?.get(&key).filter(|it| *it.spec.name == *name)?;
        Some(Observed { status: watched.status.clone(), resource_version: watched.resource_version.clone() })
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

async fn write(
    client: &Client,
    name: &ResourceName,
    mut status: Value,
    observed: &Observed,
) -> Result<(), kube::Error> {
    let (ready, reason) = match (status["error"].is_null(), status["url"].is_null()) {
        (true, _) if status["observedGeneration"].is_null() => ("False", "Loading"),
        (true, _) => ("True", "Serving"),
        (false, false) => ("False", "ServingLastGood"),
        (false, true) => ("False", "NotServing"),
    };
    let before = &observed.status["conditions"][0];
    let since = if before["status"] == ready {
        before["lastTransitionTime"].clone()
    } else {
        format!("{:.0}", jiff::Timestamp::now()).into()
    };
    let message = status["error"].as_str().unwrap_or_default();
    status["conditions"] =
        json!([{"type": "Ready", "status": ready, "reason": reason, "message": message, "lastTransitionTime": since}]);
    // With the version, a replica that is behind cannot write over a later status, or on a successor of the same name.
    let patch = Patch::Merge(json!({"metadata": {"resourceVersion": observed.resource_version}, "status": status}));
    let api = Api::<Object>::namespaced_with(client.clone(), &name.namespace, &api_resource());
    let written =
        tokio::time::timeout(WRITE_TIMEOUT, api.patch_status(&name.name, &PatchParams::default(), &patch)).await;
    written.map_err(|late| kube::Error::Service(late.into()))?.map(drop)
}
