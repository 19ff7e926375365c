//! A copy of the resources, Secrets and ConfigMaps that matter, kept by watching. It outlives the API server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event as Change};
use kube::{Client, ResourceExt};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;
use toolgate_handlers::json;

use super::{GROUP, KIND, PLURAL, VERSION, status};
use crate::config::{KubernetesConfig, ServerConfig, YamlFile};
use crate::dispatch::Gateway;
use crate::load::{Attachments, Event, Events, READABLE_LABEL, Resource};
use crate::snapshot::ResourceName;

/// Changes come in bursts, as from one `kubectl apply`.
const GATHERING: Duration = Duration::from_millis(50);

/// A namespace and a name.
pub(super) type Key = (String, String);
/// `None` until the first list is complete.
type Mirror<T> = Arc<Mutex<Option<BTreeMap<Key, T>>>>;
type Data = Arc<BTreeMap<String, Bytes>>;

pub(super) struct Watched {
    pub name: Arc<ResourceName>,
    pub status: Value,
    created: i64,
    config: Result<Arc<ServerConfig>, Arc<str>>,
    secret_names: Vec<String>,
    config_map_names: Vec<String>,
}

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
    let client = Client::try_default().await.map_err(|error| format!("cannot find the cluster: {error}"))?;
    let changed = Arc::new(Notify::new());
    let namespaces = config.watched_namespaces().map_or_else(|| vec![None], |all| all.into_iter().map(Some).collect());
    let scope = |namespace: Option<String>| {
        let (readable, kind, own) =
            (watcher::Config::default().labels(READABLE_LABEL), api_resource(), || client.clone());
        let (servers, secrets, config_maps) = match &namespace {
            Some(name) => {
                (Api::namespaced_with(own(), name, &kind), Api::namespaced(own(), name), Api::namespaced(own(), name))
            }
            None => (Api::all_with(own(), &kind), Api::all(own()), Api::all(own())),
        };
        Scope {
            servers: mirror(servers, watcher::Config::default(), read_server, &changed),
            secrets: mirror(secrets, readable.clone(), read_secret, &changed),
            config_maps: mirror(config_maps, readable, read_config_map, &changed),
        }
    };
    let scopes: Arc<[Scope]> = namespaces.into_iter().map(scope).collect();
    changed.notify_one();
    tokio::spawn(status::keep_current(client.clone(), scopes.clone(), gateway.clone()));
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

fn mirror<K, T>(api: Api<K>, config: watcher::Config, read: fn(K) -> T, changed: &Arc<Notify>) -> Mirror<T>
where
    K: kube::Resource + Clone + serde::de::DeserializeOwned + std::fmt::Debug + Send + 'static,
    T: Send + 'static,
{
    let (mirror, changed) = (Mirror::default(), changed.clone());
    let kept = mirror.clone();
    tokio::spawn(async move {
        let path = api.resource_url().to_owned();
        let mut changes = std::pin::pin!(watcher::watcher(api, config).default_backoff());
        let key = |object: &K| (object.namespace().unwrap_or_default(), object.name_any());
        // A new list takes the place of the old only when it is whole.
        let (mut listed, mut is_failing) = (BTreeMap::new(), false);
        while let Some(change) = changes.next().await {
            if let Some(error) = change.as_ref().err().filter(|_| !is_failing) {
                tracing::warn!(%error, path, "cannot watch the cluster; what is known of it stays in force");
            }
            is_failing = change.is_err() || (is_failing && matches!(change, Ok(Change::Init)));
            match change {
                Ok(Change::Init) => listed.clear(),
                Ok(Change::InitApply(object)) => _ = listed.insert(key(&object), read(object)),
                Ok(Change::InitDone) => *kept.lock() = Some(std::mem::take(&mut listed)),
                Ok(Change::Apply(object)) => _ = kept.lock().get_or_insert_default().insert(key(&object), read(object)),
                Ok(Change::Delete(object)) => _ = kept.lock().get_or_insert_default().remove(&key(&object)),
                Err(_) => continue,
            }
            changed.notify_one();
        }
    });
    mirror
}

/// Each is parsed by itself, so that a bad one cannot stop the watch.
fn read_server(mut object: DynamicObject) -> Watched {
    let name = ResourceName {
        namespace: object.namespace().unwrap_or_default(),
        name: object.name_any(),
        uid: object.uid().unwrap_or_default(),
        generation: object.metadata.generation.unwrap_or_default(),
    };
    let spec = &object.data["spec"];
    let config = YamlFile::from_text("spec".as_ref(), spec.to_string()).parse().map(Arc::new);
    let (mut secret_names, mut config_map_names) = (Vec::new(), Vec::new());
    names_under(spec, "secret", &mut secret_names);
    names_under(spec, "config_map", &mut config_map_names);
    Watched {
        name: name.into(),
        created: object.creation_timestamp().map_or(0, |time| time.0.as_second()),
        config: config.map_err(|why| why.replacen("spec:1:", "spec:", 1).into()),
        status: object.data.get_mut("status").map(Value::take).unwrap_or_default(),
        secret_names,
        config_map_names,
    }
}

fn names_under(value: &Value, key: &str, names: &mut Vec<String>) {
    names.extend(value[key]["name"].as_str().map(str::to_owned));
    json::members(value)
        .map(|(_, member)| member)
        .chain(json::items(value))
        .for_each(|inner| names_under(inner, key, names));
}

fn read_secret(secret: Secret) -> Data {
    Arc::new(secret.data.into_iter().flatten().map(|(key, value)| (key, value.0.into())).collect())
}

fn read_config_map(map: ConfigMap) -> Data {
    let binary = map.binary_data.into_iter().flatten().map(|(key, value)| (key, value.0.into()));
    Arc::new(map.data.into_iter().flatten().map(|(key, text)| (key, text.into())).chain(binary).collect())
}

/// Oldest first, which settles who has a contested server id. `None` until everything has been listed.
fn resources(scopes: &[Scope]) -> Option<Vec<Resource>> {
    let mut all = Vec::new();
    for scope in scopes {
        let (servers, secrets, config_maps) = (scope.servers.lock(), scope.secrets.lock(), scope.config_maps.lock());
        let (secrets, config_maps) = (secrets.as_ref()?, config_maps.as_ref()?);
        for ((namespace, _), watched) in servers.as_ref()? {
            let attach = |names: &[String], from: &BTreeMap<Key, Data>| -> Attachments {
                names
                    .iter()
                    .filter_map(|name| Some((name.clone(), from.get(&(namespace.clone(), name.clone()))?.clone())))
                    .collect()
            };
            let (secrets, config_maps) =
                (attach(&watched.secret_names, secrets), attach(&watched.config_map_names, config_maps));
            all.push((
                watched.created,
                Resource { name: watched.name.clone(), config: watched.config.clone(), secrets, config_maps },
            ));
        }
    }
    all.sort_by_key(|(created, _)| *created);
    Some(all.into_iter().map(|(_, resource)| resource).collect())
}
