//! The state of one credential's connection to the server, and sending the messages that are not requests.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use http::Method;
use tokio::sync::RwLock;
use toolgate_core::interner::Interner;
use toolgate_core::json::weight::NodeLimits;
use toolgate_core::memory::Reservation;
use toolgate_core::settings::Period;
use toolgate_core::{Caller, Revision};
use toolgate_upstream::Effect;
use toolgate_upstream::credential::Identity;

use crate::demux::Demux;
use crate::endpoints::Endpoints;
use crate::error::McpError;
use crate::inbox::Inbox;
use crate::listeners::Listeners;
use crate::message::Message;
use crate::opening::Opening;
use crate::room::{Shares, for_own_request};
use crate::schemas::SchemaForm;
use crate::session::{Handshake, SessionState};
use crate::single_flight::SingleFlight;
use crate::tools::CachedTools;
use crate::transport::{Outbound, Transport};

const END_SESSION_TIMEOUT: Duration = Duration::from_secs(3);

/// What all connections to one server share.
pub(crate) struct McpSource {
    pub transport: Transport,
    /// The id of the gateway's server that this is a source of.
    pub server: String,
    pub timeout: Period,
    /// The only revision to speak, if it is pinned.
    pub revision: Option<Revision>,
    /// Whether a legacy server's own requests, such as for elicitation, can reach callers.
    pub relays_server_requests: bool,
    /// The server gives a caller no session beside the one that it has.
    pub has_one_session: AtomicBool,
    pub endpoints: Endpoints,
    /// Changes are heard of only while a client listens, so no list is kept for longer than this.
    pub max_list_ttl: Duration,
    /// What the schemas of one listing may compile to.
    pub node_limits: NodeLimits,
    pub schema_form: SchemaForm,
    /// The sets are found by their content, so that callers who are shown the same tools share what is built from them.
    pub tool_sets: Interner<[u8; 32], CachedTools>,
    pub memory: Shares,
}

/// A connection in MCP's sense, which outlasts sockets, sessions and child processes.
pub(crate) struct McpConnection {
    pub source: Arc<McpSource>,
    /// This is set where the connection is one caller's own.
    pub caller: Option<Arc<Caller>>,
    pub opening: Opening,
    pub demux: Arc<Demux>,
    /// This is empty until a handshake succeeds, and again once the server has lost the session.
    pub handshake: ArcSwapOption<Handshake>,
    pub handshaking: SingleFlight<McpError>,
    pub listeners: Listeners,
    /// Calls with more time than the source's `timeout` hold it for reading, so that the watchdog can wait for them.
    pub long_calls: RwLock<()>,
}

impl McpConnection {
    pub fn new(source: Arc<McpSource>, caller: Option<Arc<Caller>>, opening: Opening) -> Arc<Self> {
        Arc::new(Self {
            source,
            caller,
            opening,
            demux: Demux::new(),
            handshake: ArcSwapOption::empty(),
            handshaking: SingleFlight::default(),
            listeners: Listeners::default(),
            long_calls: RwLock::new(()),
        })
    }

    /// Drops `handshake`, unless another task has replaced it already.
    pub fn discard_handshake(&self, handshake: &Arc<Handshake>) {
        self.handshake.compare_and_swap(handshake, None);
    }

    pub fn identity<'a>(&'a self, tool: &'a str) -> Identity<'a> {
        Identity { caller: self.caller.as_deref(), server: &self.source.server, tool }
    }

    /// Deals with a message that is not about the request whose stream it came on.
    pub async fn route(&self, message: Message, session: &SessionState) {
        if let Some(reply) = self.demux.route(message) {
            self.send_one_way(reply, session).await;
        }
    }

    /// Sends a notification or a response. Neither has an answer, so a failure is ignored.
    pub async fn send_one_way(&self, body: Bytes, session: &SessionState) {
        let sending = self.source.transport.send(self.outbound(Method::POST, body), session, &self.demux);
        let _ = tokio::time::timeout(self.source.timeout.0, sending).await;
    }

    /// Sends an HTTP request without a body: a GET for the session's stream, or a DELETE that ends the session.
    pub async fn send_empty(&self, method: Method, session: &SessionState) -> Result<Inbox, McpError> {
        self.source.transport.send(self.outbound(method, Bytes::new()), session, &self.demux).await
    }

    /// A message that is not a JSON-RPC request.
    pub fn outbound(&self, method: Method, body: Bytes) -> Outbound<'_> {
        let (identity, reservation) = (self.identity(""), self.reservation());
        let headers = Vec::new();
        Outbound {
            request: None,
            is_subscription: false,
            effect: Effect::Read,
            method,
            body,
            headers,
            identity,
            trace: None,
            reservation,
        }
    }

    /// That of the request that this task is working for, or else a new one in the share of this connection's owner.
    pub fn reservation(&self) -> Reservation {
        Reservation::current().unwrap_or_else(|| for_own_request(&self.source.memory.messages, self.caller.as_deref()))
    }

    /// Closes the stream of changes, and ends a legacy server's session. A later request begins another.
    pub fn close(&self) {
        self.listeners.abort_task();
        if let Some(handshake) = self.handshake.swap(None) {
            self.end_session(handshake.session.clone());
        }
    }

    /// Tells the server in the background.
    pub fn end_session(&self, session: SessionState) {
        if session.has_id()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            // The task cannot have `self`, so it gets a connection with the same credential and no handshake.
            let connection = Self::new(self.source.clone(), self.caller.clone(), self.opening);
            runtime.spawn(async move {
                let ending = connection.send_empty(Method::DELETE, &session);
                let _ = tokio::time::timeout(END_SESSION_TIMEOUT, ending).await;
            });
        }
    }
}

impl Drop for McpConnection {
    fn drop(&mut self) {
        self.close();
    }
}
