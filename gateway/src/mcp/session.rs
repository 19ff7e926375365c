//! The session of an older client: what it declared, and the means to reach it from any replica.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use serde_json::{Value, json};
use toolgate_core::crypto::{hex, random};
use toolgate_core::requester::log_rank;
use toolgate_core::{Caller, Revision, json};

use crate::config::SessionsConfig;
use crate::mcp::RpcError;
use crate::store;
use crate::store::{Fields, Lease, Mailbox, Store, Unavailable};

const MOST_SUBSCRIPTIONS: usize = 100;
const LONGEST_URI: usize = 2048;
const LONGEST_RENEWAL_INTERVAL: Duration = Duration::from_secs(15);

/// A session as it was when a request began. Its key is made from the server and the caller, so no other finds it.
#[derive(Clone)]
pub struct Session {
    lease: Lease,
    fields: Fields,
}

/// What a message to a session is.
pub enum Topic<'a> {
    /// The client's answer to the request of this id.
    Answer(&'a [u8]),
    /// The end of the client's request of this id.
    Cancellation(&'a [u8]),
    /// The session has changed or ended, which its listening stream must know.
    Change,
    /// A message for the client's HTTP+SSE stream.
    Outbound,
}

impl From<Unavailable> for RpcError {
    fn from(_: Unavailable) -> Self {
        Self::http(StatusCode::SERVICE_UNAVAILABLE, "Sessions cannot be looked up just now").retry_after(1)
    }
}

fn lease(server: &str, caller: Option<&Caller>, id: &[u8], config: &SessionsConfig) -> Lease {
    let (issuer, subject) = caller.map_or(("", ""), |caller| (&caller.issuer, &caller.subject));
    Lease {
        group: store::key(&[b"sessions", server.as_bytes()]),
        key: store::key(&[b"session", server.as_bytes(), issuer.as_bytes(), subject.as_bytes(), id]),
        idle: config.idle_timeout.0,
        is_local: false,
    }
}

impl Session {
    /// Returns it with the id that the client is to use.
    pub async fn create(
        store: &Store,
        server: &str,
        caller: Option<&Caller>,
        config: &SessionsConfig,
    ) -> Result<(Self, String), RpcError> {
        let id = hex(&random::<24>());
        let lease = lease(server, caller, id.as_bytes(), config);
        match store.create(&lease, config.max).await? {
            true => Ok((Self { lease, fields: Fields::new() }, id)),
            false => Err(RpcError::http(StatusCode::TOO_MANY_REQUESTS, "This server has as many sessions as it may")
                .retry_after(30)),
        }
    }

    /// One that stays in this process, for a client that has the process to itself.
    pub async fn local(store: &Store) -> Result<Self, RpcError> {
        let lease =
            Lease { group: random(), key: random(), idle: Duration::from_secs(10 * 365 * 24 * 3600), is_local: true };
        store.create(&lease, 1).await?;
        Ok(Self { lease, fields: Fields::new() })
    }

    pub async fn find(
        store: &Store,
        server: &str,
        caller: Option<&Caller>,
        id: &[u8],
        config: &SessionsConfig,
    ) -> Result<Self, RpcError> {
        Self { lease: lease(server, caller, id, config), fields: Fields::new() }.renewed(store).await
    }

    /// The session as it is now. This counts as activity.
    pub async fn renewed(&self, store: &Store) -> Result<Self, RpcError> {
        self.changed(store, None).await
    }

    async fn changed(&self, store: &Store, change: Option<(&str, Option<&str>)>) -> Result<Self, RpcError> {
        let fields = store.renew(&self.lease, change).await?;
        let ended = || RpcError::http(StatusCode::NOT_FOUND, "This session has ended; initialize a new one");
        Ok(Self { lease: self.lease, fields: fields.ok_or_else(ended)? })
    }

    pub async fn end(&self, store: &Store) -> Result<(), RpcError> {
        store.remove(&self.lease).await?;
        self.post(store, Topic::Change, Bytes::new()).await;
        Ok(())
    }

    pub async fn initialize(&self, store: &Store, revision: Revision, capabilities: &Value) -> Result<(), RpcError> {
        // Only the names of what can be asked of it are kept, so that a client cannot make its record large.
        let modes = |declared: &Value| -> Value {
            json::members(declared)
                .filter(|(mode, _)| ["form", "url", "tools"].contains(&mode.as_str()))
                .map(|(mode, _)| (mode, json!({})))
                .collect()
        };
        let kept = ["elicitation", "sampling", "roots"]
            .into_iter()
            .filter_map(|name| Some((name, modes(capabilities.get(name)?))));
        self.changed(store, Some(("capabilities", Some(&kept.collect::<Value>().to_string())))).await?;
        self.changed(store, Some(("revision", Some(revision.as_str())))).await?;
        self.post(store, Topic::Change, Bytes::new()).await;
        Ok(())
    }

    /// `None` before `initialize`.
    pub fn revision(&self) -> Option<Revision> {
        Revision::parse(self.fields.get("revision")?.as_bytes())
    }

    pub fn capabilities(&self) -> Value {
        self.fields.get("capabilities").and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    pub fn log_rank(&self) -> Option<usize> {
        log_rank(self.fields.get("level")?)
    }

    pub async fn set_log_level(&self, store: &Store, level: &str) -> Result<(), RpcError> {
        self.changed(store, Some(("level", Some(level)))).await.map(drop)
    }

    pub fn subscriptions(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().filter_map(|name| name.strip_prefix("uri "))
    }

    pub async fn set_subscribed(&self, store: &Store, uri: &str, is_subscribed: bool) -> Result<(), RpcError> {
        if is_subscribed {
            check_subscriptions(self.subscriptions().chain([uri]))?;
        }
        self.changed(store, Some((&format!("uri {uri}"), is_subscribed.then_some("")))).await?;
        self.post(store, Topic::Change, Bytes::new()).await;
        Ok(())
    }

    /// How often a stream must renew the session to keep it.
    pub fn renewal_interval(&self) -> Duration {
        (self.lease.idle / 3).min(LONGEST_RENEWAL_INTERVAL)
    }

    /// Keeps the session from lapsing while its client is waited for. It returns if the session is ended.
    pub async fn keep(&self, store: &Store) {
        loop {
            tokio::time::sleep(self.renewal_interval()).await;
            if let Ok(None) = store.renew(&self.lease, None).await {
                return;
            }
        }
    }

    /// Makes a new stream the session's only one, on whichever replica the last one is.
    pub async fn with_new_stream(&self, store: &Store) -> Result<Self, RpcError> {
        let session = self.changed(store, Some(("stream", Some(&hex(&random::<8>()))))).await?;
        self.post(store, Topic::Change, Bytes::new()).await;
        Ok(session)
    }

    /// Differs for each stream that the session has had.
    pub fn stream(&self) -> Option<&str> {
        self.fields.get("stream").map(String::as_str)
    }

    /// Whether it is one that a server's `sessions` brought about.
    pub fn is_configured(&self) -> bool {
        !self.lease.is_local
    }

    /// Whether other replicas know it.
    pub fn is_shared(&self, store: &Store) -> bool {
        !self.lease.is_local && store.redis_is_up().is_some()
    }

    fn key(&self, topic: Topic<'_>) -> store::Key {
        let (name, id): (&[u8], &[u8]) = match topic {
            Topic::Answer(id) => (b"answer", id),
            Topic::Cancellation(id) => (b"cancellation", id),
            Topic::Change => (b"change", b""),
            Topic::Outbound => (b"outbound", b""),
        };
        store::key(&[&self.lease.key, name, id])
    }

    pub fn mailbox(&self, store: &Store, topic: Topic<'_>) -> Mailbox {
        store.mailbox(self.key(topic))
    }

    pub async fn post(&self, store: &Store, topic: Topic<'_>, message: Bytes) {
        store.post(self.key(topic), message, self.lease.is_local).await;
    }
}

pub fn check_subscriptions<'a>(uris: impl Iterator<Item = &'a str>) -> Result<(), RpcError> {
    match uris.enumerate().all(|(position, uri)| position < MOST_SUBSCRIPTIONS && uri.len() <= LONGEST_URI) {
        true => Ok(()),
        false => Err(RpcError::invalid_params(format!(
            "A client may subscribe to {MOST_SUBSCRIPTIONS} URIs of up to {LONGEST_URI} bytes"
        ))),
    }
}
