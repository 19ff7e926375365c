//! Keeping a mirror current by listing and watching, through any failure of the API server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use http::StatusCode;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Client;
use kube::api::{Api, ApiResource};
use kube::runtime::watcher::{self, Event};
use tokio::sync::Notify;
use tokio::time::Instant;
use toolgate_core::backoff::{Backoff, with_jitter};

use super::mirror::{Mirror, Scope};
use super::object::{Object, server_kind};
use crate::load::READABLE_LABEL;

/// A watch is renewed this often, which is how a lost role, or a connection that died in silence, is noticed.
const WATCH_TIMEOUT_SECONDS: u32 = 20;
const MAX_BACKOFF: Duration = Duration::from_secs(8);
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(500), MAX_BACKOFF);
/// An API server that is starting refuses everyone for a moment, so one refusal settles nothing.
const MAX_REFUSALS: u32 = 4;
/// What is being served is given up only after refusals for this long.
const MAX_REFUSED_TIME: Duration = Duration::from_secs(15);

/// Starts watching one namespace, or all for `None`. `changed` is notified of every change.
pub(super) fn watch_scope(client: &Client, namespace: Option<&str>, changed: &Arc<Notify>) -> Scope {
    let watches = ScopeWatches { client, namespace, changed };
    Scope {
        servers: watches.start(&server_kind(), None, Object::into_server),
        secrets: watches.start(&ApiResource::erase::<Secret>(&()), Some(READABLE_LABEL), Object::into_secret),
        config_maps: watches.start(
            &ApiResource::erase::<ConfigMap>(&()),
            Some(READABLE_LABEL),
            Object::into_config_map,
        ),
    }
}

/// What the watches of one scope have in common.
struct ScopeWatches<'a> {
    client: &'a Client,
    namespace: Option<&'a str>,
    changed: &'a Arc<Notify>,
}

impl ScopeWatches<'_> {
    fn start<T: Send + 'static>(&self, kind: &ApiResource, label: Option<&str>, convert: fn(Object) -> T) -> Mirror<T> {
        let api = match self.namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, kind),
            None => Api::all_with(self.client.clone(), kind),
        };
        let config = watcher::Config { label_selector: label.map(str::to_owned), ..watcher::Config::default() };
        let mirror = Mirror::default();
        let watch = KindWatch {
            api,
            config: config.timeout(WATCH_TIMEOUT_SECONDS),
            is_of_one_namespace: self.namespace.is_some(),
            convert,
            mirror: mirror.clone(),
            changed: self.changed.clone(),
        };
        tokio::spawn(watch.run());
        mirror
    }
}

/// The watch of one kind of object.
struct KindWatch<T> {
    api: Api<Object>,
    config: watcher::Config,
    is_of_one_namespace: bool,
    /// Turns an object into what the mirror keeps of it.
    convert: fn(Object) -> T,
    mirror: Mirror<T>,
    changed: Arc<Notify>,
}

impl<T> KindWatch<T> {
    /// Lists anew after each failure. Kube would resume at its last version, which a restored cluster never reaches.
    async fn run(self) {
        let path = self.api.resource_url();
        let mut backoff = BACKOFF;
        let mut refusals = 0;
        let mut refused_since = None;
        let mut last_logged = None;
        loop {
            let began = Instant::now();
            let Err(error) = self.list_and_watch().await else { continue };
            // A failure after a watch that worked for a while is the start of a new outage.
            if began.elapsed() > MAX_BACKOFF {
                backoff = BACKOFF;
                last_logged = None;
            }
            let message = error.to_string();
            if last_logged.as_ref() != Some(&message) {
                tracing::warn!(error = message, path, "cannot watch the cluster; what is known of it stays in force");
                last_logged = Some(message);
            }
            refusals = if refusal(&error) == Some(StatusCode::FORBIDDEN) { refusals + 1 } else { 0 };
            // A tenant can delete its namespace, or the gateway's role in it. That must not keep new replicas unready.
            if self.is_of_one_namespace && refusals == MAX_REFUSALS && self.mirror.lock().is_none() {
                tracing::error!(path, "the gateway may not read this, and goes on without it until it may");
                *self.mirror.lock() = Some(BTreeMap::new());
                self.changed.notify_one();
            }
            if refusal(&error).is_none() {
                refused_since = None;
            } else if refused_since.get_or_insert_with(Instant::now).elapsed() >= MAX_REFUSED_TIME {
                self.forget();
            }
            tokio::time::sleep(with_jitter(backoff.next_delay())).await;
        }
    }

    /// Unlike in an outage, the objects may be changing, and the gateway would never hear of it.
    fn forget(&self) {
        if let Some(objects) = &mut *self.mirror.lock()
            && !objects.is_empty()
        {
            let path = self.api.resource_url();
            tracing::error!(path, "the gateway may no longer read this, and goes on without it until it may");
            objects.clear();
            self.changed.notify_one();
        }
    }

    async fn list_and_watch(&self) -> Result<(), watcher::Error> {
        let mut events = std::pin::pin!(watcher::watcher(self.api.clone(), self.config.clone()));
        // A new list takes the place of the old only when it is whole.
        let mut listed = BTreeMap::new();
        while let Some(event) = events.try_next().await? {
            match event {
                Event::Init => listed.clear(),
                Event::InitApply(object) => {
                    listed.insert(object.key(), (self.convert)(object));
                }
                Event::InitDone => *self.mirror.lock() = Some(std::mem::take(&mut listed)),
                Event::Apply(object) => {
                    self.mirror.lock().get_or_insert_default().insert(object.key(), (self.convert)(object));
                }
                Event::Delete(object) => {
                    self.mirror.lock().get_or_insert_default().remove(&object.key());
                }
            }
            self.changed.notify_one();
        }
        Ok(())
    }
}

/// The status with which the API server refused the gateway's account a list. A refused watch is followed by a list.
fn refusal(error: &watcher::Error) -> Option<StatusCode> {
    let watcher::Error::InitialListFailed(kube::Error::Api(status)) = error else { return None };
    [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].into_iter().find(|refusal| *refusal == status.code)
}
