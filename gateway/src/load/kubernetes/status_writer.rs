//! Keeping each resource's status current, although every replica writes it and they may disagree.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use kube::Client;
use kube::api::{Api, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::time::Instant;
use toolgate_core::json;

use super::mirror::Scope;
use super::object::{Object, server_kind};
use super::spec::ObjectKey;
use super::status::{status_of, with_transition_times};
use crate::state::{Entry, Gateway, Origin, ResourceName, Snapshot, server_url};

const MAX_JITTER_MILLISECONDS: u64 = 200;
const RETRY_INTERVAL: Duration = Duration::from_secs(2);
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// Replicas may disagree, as when one cannot reach a spec. Each rewrites this seldom, so that they do not fight.
const REWRITE_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct StatusWriter {
    client: Client,
    scopes: Arc<[Scope]>,
    /// What the previous pass settled, by the uid of the resource.
    settled: HashMap<String, SettledStatus>,
    /// A write failed in the previous pass, so the outage has been logged.
    was_failing: bool,
}

/// A status that this replica wrote, or found already written.
struct SettledStatus {
    status: Value,
    settled_at: Instant,
    /// The version that it wrote over, which the mirror goes on showing for a moment.
    replaced_version: Option<String>,
}

/// A resource as the mirror has it.
struct Observed {
    status: Value,
    resource_version: String,
}

/// The outcome of one pass over all resources.
#[derive(Default)]
struct Pass {
    settled: HashMap<String, SettledStatus>,
    /// Some status is still to be written.
    needs_retry: bool,
    /// A write failed for another reason than that its resource had changed or gone.
    is_failing: bool,
}

/// Whether a resource got the server id that it asks for.
#[derive(Clone, Copy, PartialEq)]
enum Admission {
    Admitted,
    TurnedAway,
}

impl StatusWriter {
    pub fn new(client: Client, scopes: Arc<[Scope]>) -> Self {
        Self { client, scopes, settled: HashMap::default(), was_failing: false }
    }

    /// Makes a pass whenever a snapshot is published, and at intervals in between.
    pub async fn run(mut self, gateway: Arc<Gateway>) {
        let mut published = gateway.published.subscribe();
        loop {
            // With jitter, usually one replica writes and the others find it done.
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..MAX_JITTER_MILLISECONDS))).await;
            let pass = self.update_all(&gateway.snapshot.load_full()).await;
            self.settled = pass.settled;
            self.was_failing = pass.is_failing;
            let interval = if pass.needs_retry { RETRY_INTERVAL } else { REWRITE_INTERVAL };
            let _ = tokio::time::timeout(interval, published.changed()).await;
        }
    }

    async fn update_all(&mut self, snapshot: &Snapshot) -> Pass {
        let mut pass = Pass::default();
        for (_, entry) in snapshot.servers.built_at_load() {
            self.update(entry, Admission::Admitted, snapshot, &mut pass).await;
        }
        for entry in snapshot.turned_away.iter() {
            self.update(entry, Admission::TurnedAway, snapshot, &mut pass).await;
        }
        pass
    }

    async fn update(&mut self, entry: &Entry, admission: Admission, snapshot: &Snapshot, pass: &mut Pass) {
        let Origin::Resource(name) = entry.origin.home() else { return };
        // Most resources need no write, and thousands of them in a row must not hold up the worker.
        tokio::task::consume_budget().await;
        let Some(observed) = self.observe(name) else { return };
        // A replica that is starting must not call unready what the others serve.
        if entry.is_pending && observed.status["observedGeneration"] == name.generation {
            return;
        }
        let own_url_prefix = server_url(&snapshot.settings.public_url, "");
        // Another gateway in the cluster may serve a resource that this one turns away.
        let is_served_elsewhere = observed.status["url"].as_str().is_some_and(|url| !url.starts_with(&own_url_prefix));
        if admission == Admission::TurnedAway && is_served_elsewhere {
            return;
        }
        match self.settle(name, status_of(entry, name, snapshot), observed).await {
            Ok(settled) => {
                pass.settled.insert(name.uid.clone(), settled);
            }
            Err(error) if is_outdated(&error) => pass.needs_retry = true,
            Err(error) => {
                if !pass.is_failing && !self.was_failing {
                    let ResourceName { namespace, name, .. } = &**name;
                    tracing::warn!(%error, namespace, name, "cannot write a resource's status");
                }
                pass.is_failing = true;
                pass.needs_retry = true;
            }
        }
    }

    /// Returns `None` if the resource has gone or changed, so that there is nothing to say of this generation.
    fn observe(&self, name: &ResourceName) -> Option<Observed> {
        let key = ObjectKey::new(&name.namespace, &name.name);
        self.scopes.iter().find_map(|scope| {
            let servers = scope.servers.lock();
            let server = servers.as_ref()?.get(&key)?;
            if *server.spec.name != *name {
                return None;
            }
            Some(Observed { status: server.status.clone(), resource_version: server.resource_version.clone() })
        })
    }

    /// Writes `status`, unless the resource has it already or this replica settled the same one recently.
    async fn settle(
        &mut self,
        name: &ResourceName,
        status: Value,
        observed: Observed,
    ) -> Result<SettledStatus, kube::Error> {
        let mut is_mirror_behind = false;
        if let Some(last) = self.settled.remove(&name.uid) {
            if last.status == status && last.settled_at.elapsed() < REWRITE_INTERVAL {
                return Ok(last);
            }
            is_mirror_behind = last.replaced_version.as_ref() == Some(&observed.resource_version);
        }
        let timed = with_transition_times(status.clone(), &observed.status);
        if !is_mirror_behind && json::members(&timed).all(|(field, value)| observed.status[field] == *value) {
            return Ok(SettledStatus { status, settled_at: Instant::now(), replaced_version: None });
        }
        self.write(name, timed, &observed).await?;
        Ok(SettledStatus { status, settled_at: Instant::now(), replaced_version: Some(observed.resource_version) })
    }

    async fn write(&self, name: &ResourceName, status: Value, observed: &Observed) -> Result<(), kube::Error> {
        // The version keeps a replica that is behind from writing over a later status, or on a recreated resource.
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": observed.resource_version}, "status": status}));
        let api = Api::<Object>::namespaced_with(self.client.clone(), &name.namespace, &server_kind());
        let parameters = PatchParams::default();
        let request = api.patch_status(&name.name, &parameters, &patch);
        let answer = tokio::time::timeout(WRITE_TIMEOUT, request)
            .await
            .map_err(|elapsed| kube::Error::Service(elapsed.into()))?;
        answer?;
        Ok(())
    }
}

/// Whether a write failed only because its resource has since gone or changed.
fn is_outdated(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if matches!(status.code, 404 | 409))
}
