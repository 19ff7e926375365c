//! The session of an older client: what it declared, and the means to reach it from any replica.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Map, Value, json};
use toolgate_core::crypto::{hex, random};
use toolgate_core::failure::{Blame, Classify, Retry};
use toolgate_core::requester::log_rank;
use toolgate_core::{Revision, apps, json};

use crate::call::CallContext;
use crate::config::SessionsConfig;
use crate::limits::max_for_one_caller;
use crate::store::{self, Change, Fields, Lease, Store, Subscriber, Unavailable};

const MAX_SUBSCRIPTIONS: usize = 100;
const MAX_URI_BYTES: usize = 2048;
const MAX_RENEWAL_INTERVAL: Duration = Duration::from_secs(15);
const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
/// Each subscription is a field of the record, named by this and its URI.
const SUBSCRIPTION_FIELD: &str = "uri ";

/// A session as it was when a request began. Its key is made from the server and the caller, so no other finds it.
#[derive(Clone)]
pub struct Session {
    store: Arc<Store>,
    kind: SessionKind,
    lease: Lease,
    fields: Fields,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SessionKind {
    /// It exists because the server has `sessions`.
    Configured,
    /// Its client has the process to itself, as over stdio.
    WholeProcess,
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

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("Sessions cannot be looked up just now")]
    StoreDown(#[from] Unavailable),
    #[error("This server has as many sessions as it may, in all or for this caller")]
    TooManySessions,
    #[error("This session has ended; initialize a new one")]
    Ended,
    #[error("A client may subscribe to {MAX_SUBSCRIPTIONS} URIs of up to {MAX_URI_BYTES} bytes")]
    TooManySubscriptions,
}

impl Classify for SessionError {
    fn blame(&self) -> Blame {
        match self {
            Self::StoreDown(_) => Blame::Upstream,
            Self::TooManySessions => Blame::Gateway,
            Self::Ended | Self::TooManySubscriptions => Blame::Caller,
        }
    }

    fn retry(&self) -> Retry {
        match self {
            Self::StoreDown(_) => Retry::After(Duration::from_secs(1)),
            Self::TooManySessions => Retry::After(Duration::from_secs(30)),
            Self::Ended | Self::TooManySubscriptions => Retry::Useless,
        }
    }
}

impl Session {
    /// Returns it with the id that the client is to use.
    pub async fn create(context: &CallContext, config: &SessionsConfig) -> Result<(Self, String), SessionError> {
        let id = hex(&random::<24>());
        let session = Self::with_id(context, id.as_bytes(), config);
        if !session.store.sessions.create(&session.lease, config.max, max_for_one_caller(config.max)).await? {
            return Err(SessionError::TooManySessions);
        }
        Ok((session, id))
    }

    /// It has a store of its own, since no other replica needs it.
    pub async fn for_whole_process() -> Result<Self, SessionError> {
        let store = Arc::new(Store::new(None));
        let lease = Lease { group: random(), owner: None, key: random(), idle_timeout: TEN_YEARS };
        store.sessions.create(&lease, 1, 1).await?;
        Ok(Self { store, kind: SessionKind::WholeProcess, lease, fields: Fields::new() })
    }

    pub async fn find(context: &CallContext, id: &[u8], config: &SessionsConfig) -> Result<Self, SessionError> {
        Self::with_id(context, id, config).renewed().await
    }

    fn with_id(context: &CallContext, id: &[u8], config: &SessionsConfig) -> Self {
        let server = context.server.profile.server_ref();
        let server = server.state_name().as_bytes();
        let issuer = context.caller().map_or("", |caller| &caller.issuer);
        let subject = context.caller().map_or("", |caller| &caller.subject);
        let lease = Lease {
            group: store::key(&[b"sessions", server]),
            owner: context.caller().map(|_| store::key(&[b"sessions", server, issuer.as_bytes(), subject.as_bytes()])),
            key: store::key(&[b"session", server, issuer.as_bytes(), subject.as_bytes(), id]),
            idle_timeout: config.idle_timeout.0,
        };
        Self { store: context.gateway.store.clone(), kind: SessionKind::Configured, lease, fields: Fields::new() }
    }

    /// The session as it is now. This counts as activity.
    pub async fn renewed(&self) -> Result<Self, SessionError> {
        self.changed(Change::Nothing).await
    }

    async fn changed(&self, change: Change<'_>) -> Result<Self, SessionError> {
        let fields = self.store.sessions.renew(&self.lease, change).await?.ok_or(SessionError::Ended)?;
        Ok(Self { store: self.store.clone(), kind: self.kind, lease: self.lease, fields })
    }

    /// Also tells the session's listening stream.
    async fn changed_and_announced(&self, change: Change<'_>) -> Result<Self, SessionError> {
        let session = self.changed(change).await?;
        self.publish(Topic::Change, Bytes::new()).await;
        Ok(session)
    }

    pub async fn end(&self) -> Result<(), SessionError> {
        self.store.sessions.remove(&self.lease).await?;
        self.publish(Topic::Change, Bytes::new()).await;
        Ok(())
    }

    pub async fn initialize(&self, revision: Revision, capabilities: &Value) -> Result<(), SessionError> {
        let mut kept = askable(capabilities);
        if apps::is_declared_in(capabilities) {
            kept["extensions"] = apps::client_extensions();
        }
        self.changed(Change::Set { name: "capabilities", value: &kept.to_string() }).await?;
        self.changed_and_announced(Change::Set { name: "revision", value: revision.as_str() }).await?;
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

    pub async fn set_log_level(&self, level: &str) -> Result<(), SessionError> {
        self.changed(Change::Set { name: "level", value: level }).await?;
        Ok(())
    }

    /// The URIs of the resources that the client has subscribed to.
    pub fn subscriptions(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().filter_map(|name| name.strip_prefix(SUBSCRIPTION_FIELD))
    }

    pub async fn add_subscription(&self, uri: &str) -> Result<(), SessionError> {
        check_subscriptions(self.subscriptions().filter(|other| *other != uri).chain([uri]))?;
        self.changed_and_announced(Change::Set { name: &format!("{SUBSCRIPTION_FIELD}{uri}"), value: "" }).await?;
        Ok(())
    }

    pub async fn remove_subscription(&self, uri: &str) -> Result<(), SessionError> {
        self.changed_and_announced(Change::Remove { name: &format!("{SUBSCRIPTION_FIELD}{uri}") }).await?;
        Ok(())
    }

    /// How often a stream must renew the session to keep it.
    pub fn renewal_interval(&self) -> Duration {
        (self.lease.idle_timeout / 3).min(MAX_RENEWAL_INTERVAL)
    }

    /// Keeps the session from expiring while its client is waited for. It returns if the session is ended.
    pub async fn keep_alive(&self) {
        loop {
            tokio::time::sleep(self.renewal_interval()).await;
            if let Err(SessionError::Ended) = self.renewed().await {
                return;
            }
        }
    }

    /// Makes a new stream the session's only one, on whichever replica the last one is.
    pub async fn with_new_stream(&self) -> Result<Self, SessionError> {
        self.changed_and_announced(Change::Set { name: "stream", value: &hex(&random::<8>()) }).await
    }

    /// Differs for each stream that the session has had.
    pub fn stream_id(&self) -> Option<&str> {
        self.fields.get("stream").map(String::as_str)
    }

    pub fn kind(&self) -> SessionKind {
        self.kind
    }

    /// Whether other replicas know it.
    pub fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    pub fn subscribe(&self, topic: Topic<'_>) -> Subscriber {
        self.store.pubsub.subscribe(self.key_of(topic))
    }

    pub async fn publish(&self, topic: Topic<'_>, message: Bytes) {
        self.store.pubsub.publish(self.key_of(topic), message).await;
    }

    fn key_of(&self, topic: Topic<'_>) -> store::Key {
        let session = &self.lease.key;
        match topic {
            Topic::Answer(id) => store::key(&[session, b"answer", id]),
            Topic::Cancellation(id) => store::key(&[session, b"cancellation", id]),
            Topic::Change => store::key(&[session, b"change", b""]),
            Topic::Outbound => store::key(&[session, b"outbound", b""]),
        }
    }
}

/// Only the names of what can be asked of a client are kept, so that it cannot make its record large.
fn askable(capabilities: &Value) -> Value {
    let mut kept = Map::new();
    for name in ["elicitation", "sampling", "roots"] {
        let Some(declared) = capabilities.get(name) else { continue };
        let modes = json::members(declared).filter(|(mode, _)| ["form", "url", "tools"].contains(&mode.as_str()));
        kept.insert(name.to_owned(), modes.map(|(mode, _)| (mode, json!({}))).collect());
    }
    kept.into()
}

pub fn check_subscriptions<'a>(uris: impl Iterator<Item = &'a str>) -> Result<(), SessionError> {
    for (position, uri) in uris.enumerate() {
        if position >= MAX_SUBSCRIPTIONS || uri.len() > MAX_URI_BYTES {
            return Err(SessionError::TooManySubscriptions);
        }
    }
    Ok(())
}
