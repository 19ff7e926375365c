//! Connecting to the cluster, and starting the tasks that watch it, tell the loader and write statuses.

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::client::ClientBuilder;
use tokio::sync::Notify;
use toolgate_core::settings::ConfigError;
use tower::limit::RateLimitLayer;

use super::mirror::{self, Scope};
use super::status_writer::StatusWriter;
use super::watch::watch_scope;
use crate::config::KubernetesConfig;
use crate::load::{Event, Events};
use crate::state::Gateway;

/// Changes come in bursts, as from one `kubectl apply`, so the rest of a burst is waited for.
const DEBOUNCE: Duration = Duration::from_millis(50);
/// This ends a list that hangs. It exceeds a quiet watch plus the 90 s that its connection may have spent in the pool.
const READ_TIMEOUT: Duration = Duration::from_secs(180);
/// This is the limit for each scope. Kube reopens a watch that ended without an error at once, however soon it ended.
const MAX_REQUESTS_PER_SECOND: u64 = 20;

struct ClusterClients {
    /// Only this one is rate limited.
    for_watching: Client,
    for_writing: Client,
}

/// Starts watching the namespaces of `config`. The loader hears of their resources through `events`.
pub async fn start(config: &KubernetesConfig, gateway: &Arc<Gateway>, events: Events) -> Result<(), ConfigError> {
    // `None` stands for all namespaces.
    let namespaces: Vec<Option<String>> = match config.watched_namespaces() {
        Some(names) => names.into_iter().map(Some).collect(),
        None => vec![None],
    };
    let clients = connect(namespaces.len())
        .await
        .map_err(|error| ConfigError::new(format!("cannot find the cluster: {error}")))?;
    let changed = Arc::new(Notify::new());
    let scopes: Arc<[Scope]> =
        namespaces.iter().map(|namespace| watch_scope(&clients.for_watching, namespace.as_deref(), &changed)).collect();
    // The loader waits for a first report, even if there is no namespace to watch.
    changed.notify_one();
    tokio::spawn(StatusWriter::new(clients.for_writing, scopes.clone()).run(gateway.clone()));
    tokio::spawn(report_changes(scopes, changed, events));
    Ok(())
}

async fn connect(scope_count: usize) -> Result<ClusterClients, kube::Error> {
    let mut config = kube::Config::infer().await.map_err(kube::Error::InferConfig)?;
    config.read_timeout = Some(READ_TIMEOUT);
    let rate_limit = RateLimitLayer::new(MAX_REQUESTS_PER_SECOND * scope_count.max(1) as u64, Duration::from_secs(1));
    Ok(ClusterClients {
        for_watching: ClientBuilder::try_from(config.clone())?.with_layer(&rate_limit).build(),
        for_writing: Client::try_from(config)?,
    })
}

/// Sends the loader all resources whenever they differ from those that it was last sent.
async fn report_changes(scopes: Arc<[Scope]>, changed: Arc<Notify>, events: Events) {
    let mut last_sent = None;
    loop {
        changed.notified().await;
        tokio::time::sleep(DEBOUNCE).await;
        let Some(resources) = mirror::resources(&scopes) else { continue };
        // Most changes are of a status, which the loader need not hear of.
        if last_sent.as_ref() != Some(&resources) {
            events.send(Event::Resources(resources.clone()));
            last_sent = Some(resources);
        }
    }
}
