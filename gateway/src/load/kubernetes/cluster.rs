//! A copy of the resources, Secrets and ConfigMaps that matter, kept by watching. It outlives the API server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{Api, ApiResource, GroupVersionKind};
use kube::client::ClientBuilder;
use kube::runtime::watcher::{self, Event as Change};
use kube::{Client, ResourceExt};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use toolgate_core::backoff::{Backoff, with_jitter};
use tower::limit::RateLimitLayer;

use super::object::{Object, Watched};
use super::spec::{Data, Key};
use super::{GROUP, KIND, PLURAL, VERSION, status};
use crate::config::KubernetesConfig;
use crate::load::{Event, Events, READABLE_LABEL, Resource};
use crate::state::Gateway;

/// Changes come in bursts, as from one `kubectl apply`.
const GATHERING: Duration = Duration::from_millis(50);
/// A watch is renewed this often, which is how a connection that died in silence is noticed.
const WATCH_SECONDS: u32 = 60;
/// Ends a list that hangs. It is over a quiet watch plus the 90 s that its connection may have spent in the pool.
const LONGEST_SILENCE: Duration = Duration::from_secs(180);
/// For each scope. Kube opens a watch that has ended without an error again at once, however soon it ended.
const REQUESTS_A_SECOND: u64 = 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const RETRIES: Backoff = Backoff::new(Duration::from_millis(500), LONGEST_PAUSE);
/// An API server that is starting refuses everyone for a moment, so one refusal settles nothing.
const MOST_REFUSALS: u32 = 4;

/// `None` until the first list is complete.
type Mirror<T> = Arc<Mutex<Option<BTreeMap<Key, T>>>>;

/// What is watched in one namespace, or in all.
pub(super) struct Scope {
    pub servers: Mirror<Watched>,
    secrets: Mirror<Data>,
    config_maps: Mirror<Data>,
}

pub(super) fn api_resource() -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, VERSION, KIND), PLURAL)
}

pub async fn start(config: &KubernetesConfig, gateway: &Arc<Gateway>, events: Events) -> Result<(), String> {
    let changed = Arc::new(Notify::new());
    let namespaces = config.watched_namespaces().map_or_else(|| vec![None], |all| all.into_iter().map(Some).collect());
    let (client, writer) =
        connect(namespaces.len()).await.map_err(|error| format!("cannot find the cluster: {error}"))?;
    let scope = |namespace: Option<String>| {
        let watch = |kind: ApiResource, label: Option<&str>| Watch {
            api: match &namespace {
                Some(name) => Api::namespaced_with(client.clone(), name, &kind),
                None => Api::all_with(client.clone(), &kind),
            },
            config: watcher::Config { label_selector: label.map(str::to_owned), ..watcher::Config::default() }
                .timeout(WATCH_SECONDS),
            is_of_one_namespace: namespace.is_some(),
            changed: changed.clone(),
        };
        Scope {
            servers: watch(api_resource(), None).mirror(Object::into_server),
            secrets: watch(ApiResource::erase::<Secret>(&()), Some(READABLE_LABEL)).mirror(Object::into_secret),
            config_maps: watch(ApiResource::erase::<ConfigMap>(&()), Some(READABLE_LABEL))
                .mirror(Object::into_config_map),
        }
    };
    let scopes: Arc<[Scope]> = namespaces.into_iter().map(scope).collect();
    changed.notify_one();
    tokio::spawn(status::keep_current(writer, scopes.clone(), gateway.clone()));
    tokio::spawn(async move {
        let mut sent = None;
        loop {
            changed.notified().await;
            tokio::time::sleep(GATHERING).await;
            // Most changes are of a status, which the loader need not hear of.
            let Some(resources) = resources(&scopes).filter(|now| sent.as_ref() != Some(now)) else { continue };
            events.send(Event::Resources(resources.clone()));
            sent = Some(resources);
        }
    });
    Ok(())
}

/// A client for watching, and one for writing.
async fn connect(scopes: usize) -> Result<(Client, Client), kube::Error> {
    let mut config = kube::Config::infer().await.map_err(kube::Error::InferConfig)?;
    config.read_timeout = Some(LONGEST_SILENCE);
    let pace = RateLimitLayer::new(REQUESTS_A_SECOND * scopes.max(1) as u64, Duration::from_secs(1));
    Ok((ClientBuilder::try_from(config.clone())?.with_layer(&pace).build(), Client::try_from(config)?))
}

/// Of one kind of object.
struct Watch {
    api: Api<Object>,
    config: watcher::Config,
    is_of_one_namespace: bool,
    changed: Arc<Notify>,
}

impl Watch {
    fn mirror<T: Send + 'static>(self, read: fn(Object) -> T) -> Mirror<T> {
        let mirror = Mirror::default();
        tokio::spawn(self.keep(mirror.clone(), read));
        mirror
    }

    /// Lists afresh after every failure. Kube would go on from its last version, which a restored cluster never reaches.
    async fn keep<T>(self, mirror: Mirror<T>, read: fn(Object) -> T) {
        let (path, mut retries, mut refusals) = (self.api.resource_url(), RETRIES, 0);
        let mut logged = None;
        loop {
            let began = Instant::now();
            let Err(error) = self.follow(&mirror, read).await else { continue };
            if began.elapsed() > LONGEST_PAUSE {
                (retries, logged) = (RETRIES, None);
            }
            let why = error.to_string();
            if logged.as_ref() != Some(&why) {
                tracing::warn!(error = why, path, "cannot watch the cluster; what is known of it stays in force");
                logged = Some(why);
            }
            let is_refusal =
                matches!(&error, watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 403);
            refusals = if is_refusal { refusals + 1 } else { 0 };
            // A tenant can delete its namespace, or the gateway's role in it. That must not keep new replicas unready.
            if self.is_of_one_namespace && refusals == MOST_REFUSALS && mirror.lock().is_none() {
                tracing::error!(path, "the gateway may not read this, and goes on without it until it may");
                *mirror.lock() = Some(BTreeMap::new());
                self.changed.notify_one();
            }
            tokio::time::sleep(with_jitter(retries.pause())).await;
        }
    }

    async fn follow<T>(&self, mirror: &Mirror<T>, read: fn(Object) -> T) -> Result<(), watcher::Error> {
        let mut changes = std::pin::pin!(watcher::watcher(self.api.clone(), self.config.clone()));
        let key = |object: &Object| (object.namespace().unwrap_or_default(), object.name_any());
        // A new list takes the place of the old only when it is whole.
        let mut listed = BTreeMap::new();
        while let Some(change) = changes.try_next().await? {
            match change {
                Change::Init => listed.clear(),
                Change::InitApply(object) => _ = listed.insert(key(&object), read(object)),
                Change::InitDone => *mirror.lock() = Some(std::mem::take(&mut listed)),
                Change::Apply(object) => _ = mirror.lock().get_or_insert_default().insert(key(&object), read(object)),
                Change::Delete(object) => _ = mirror.lock().get_or_insert_default().remove(&key(&object)),
            }
            self.changed.notify_one();
        }
        Ok(())
    }
}

/// Oldest first, which settles who has a contested server id. `None` until everything has been listed.
fn resources(scopes: &[Scope]) -> Option<Vec<Resource>> {
    let mut all = Vec::new();
    for scope in scopes {
        let (servers, secrets, config_maps) = (scope.servers.lock(), scope.secrets.lock(), scope.config_maps.lock());
        let (secrets, config_maps) = (secrets.as_ref()?, config_maps.as_ref()?);
        all.extend(servers.as_ref()?.values().map(|it| (it.created, it.spec.resource(secrets, config_maps))));
    }
    all.sort_by_key(|(created, _)| *created);
    Some(all.into_iter().map(|(_, resource)| resource).collect())
}
