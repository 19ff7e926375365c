//! Listening for the server's changes. However many clients listen, a connection has one stream for it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use serde_json::json;
use tokio::sync::broadcast;
use tokio::time::timeout;
use toolgate_core::BoxFuture;
use toolgate_core::backoff::with_jitter;
use toolgate_core::lists::{ListKind, Notice, Subscription};

use crate::connection::McpConnection;
use crate::error::McpError;
use crate::exchange::{PendingRequest, exchange};
use crate::handshake::ensure_handshake;
use crate::inbox::Inbox;
use crate::listeners::{InterestChange, WantedResources};
use crate::message::Message;
use crate::request::RpcRequest;
use crate::resend::own_request;
use crate::session::{Handshake, SessionState};

/// How long a new listener waits for the stream to open.
const OPEN_TIMEOUT: Duration = Duration::from_secs(3);
const REOPEN_DELAY: Duration = Duration::from_secs(1);
/// Each attempt with a person's token that is refused costs a refresh.
const REFUSED_ACCOUNT_DELAY: Duration = Duration::from_secs(60);

/// One listener's interest, which ends when it is dropped.
pub(crate) struct ChangeListener {
    connection: Arc<McpConnection>,
    uris: Vec<String>,
    notices: broadcast::Receiver<Notice>,
}

impl ChangeListener {
    /// Returns once the server is sending changes to its lists and to `uris`, or has been given time to.
    pub async fn start(connection: &Arc<McpConnection>, uris: Vec<String>) -> Self {
        let notices = connection.demux.notices.subscribe();
        let added = connection.listeners.add(&uris);
        let listener = Self { connection: connection.clone(), uris, notices };
        if added.must_start_task {
            connection.listeners.set_task(tokio::spawn(keep_stream_open(connection.clone())).abort_handle());
        }
        if timeout(OPEN_TIMEOUT, connection.listeners.wait_until_settled(added.generation)).await.is_err() {
            // Some servers send no headers until they have an event. That is to delay one listener, and not each.
            connection.listeners.settle(added.generation);
        }
        listener
    }
}

impl Subscription for ChangeListener {
    fn next(&mut self) -> BoxFuture<'_, Notice> {
        Box::pin(async { self.notices.recv().await.unwrap_or(Notice::Missed) })
    }
}

impl Drop for ChangeListener {
    fn drop(&mut self) {
        self.connection.listeners.remove(&self.uris);
    }
}

/// Opens the stream, keeps it in step with what listeners want, and opens it again when it ends, until nobody listens.
async fn keep_stream_open(connection: Arc<McpConnection>) {
    let listeners = &connection.listeners;
    let mut resets = connection.demux.resets.subscribe();
    let mut stream = ChangeStream::default();
    let mut may_have_missed_changes = false;
    loop {
        listeners.mark_stream_opening();
        let WantedResources { generation, uris } = listeners.wanted();
        let opened = timeout(connection.source.timeout.0, stream.open(&connection, uris)).await;
        listeners.settle(generation);
        let is_open = matches!(opened, Ok(Ok(())));
        if is_open && may_have_missed_changes {
            may_have_missed_changes = false;
            for kind in ListKind::ALL {
                connection.demux.announce_change(kind);
            }
        }

        let stream_ended = async {
            if is_open {
                stream.route_messages(&connection).await;
            }
        };
        tokio::select! {
            () = stream_ended => {}
            _ = resets.changed() => {}
            change = listeners.wait_for_change_or_end(generation) => match change {
                InterestChange::Changed => continue,
                InterestChange::Ended => return,
            },
        }

        let is_refused = matches!(&opened, Ok(Err(error)) if error.refuses_account())
            && connection.source.transport.accounts().is_some();
        let delay =
            with_jitter(if is_refused { REFUSED_ACCOUNT_DELAY } else { REOPEN_DELAY }).max(stream.requested_delay());
        stream = ChangeStream::default();
        may_have_missed_changes = true;
        listeners.mark_stream_lost();
        // A new listener cuts the delay short.
        let _ = timeout(delay, listeners.wait_for_change(generation)).await;
        if listeners.end_task_if_unused() {
            return;
        }
    }
}

/// What is open with the server for hearing of changes.
#[derive(Default)]
struct ChangeStream {
    /// The handshake that the rest belongs to.
    handshake: Option<Arc<Handshake>>,
    /// A modern server's `subscriptions/listen`.
    listen_request: Option<PendingRequest>,
    /// A legacy server's GET stream.
    session_stream: Option<Inbox>,
    /// The resources that a legacy server has been asked to report on.
    subscribed: BTreeSet<String>,
}

impl ChangeStream {
    /// Opens what is not open yet, and tells the server of `uris`.
    async fn open(&mut self, connection: &Arc<McpConnection>, uris: BTreeSet<String>) -> Result<(), McpError> {
        let handshake = ensure_handshake(connection).await?;
        let is_current = self.handshake.as_ref().is_some_and(|earlier| Arc::ptr_eq(earlier, &handshake));
        if !is_current {
            *self = Self { handshake: Some(handshake.clone()), ..Self::default() };
        }
        let opened = if handshake.session.is_modern() {
            self.open_modern(connection, &handshake.session, uris).await
        } else {
            self.open_legacy(connection, &handshake.session, uris).await
        };
        match opened.map_err(|error| handshake.interpret(error)) {
            // A server that refuses has no changes to report.
            Ok(()) | Err(McpError::Rpc(_)) => Ok(()),
            Err(error) => {
                if error.calls_for_handshake() {
                    connection.discard_handshake(&handshake);
                }
                Err(error)
            }
        }
    }

    /// The old request is cancelled only once the new one is acknowledged, so that no change falls between them.
    async fn open_modern(
        &mut self,
        connection: &Arc<McpConnection>,
        session: &SessionState,
        uris: BTreeSet<String>,
    ) -> Result<(), McpError> {
        let wanted = json!({
            "toolsListChanged": true,
            "promptsListChanged": true,
            "resourcesListChanged": true,
            "resourceSubscriptions": uris,
        });
        let params = format!(r#""notifications":{wanted},"#);
        let request = RpcRequest::new("subscriptions/listen", params.as_bytes());
        let mut pending = PendingRequest::send(connection, &request, session).await?;
        if matches!(pending.inbox.next().await?, Some(Message::Notification { .. })) {
            self.listen_request = Some(pending);
        }
        Ok(())
    }

    async fn open_legacy(
        &mut self,
        connection: &Arc<McpConnection>,
        session: &SessionState,
        uris: BTreeSet<String>,
    ) -> Result<(), McpError> {
        if self.session_stream.is_none() && session.has_id() {
            self.session_stream = open_session_stream(connection, session).await?;
        }
        for uri in uris.difference(&self.subscribed) {
            request_for_resource(connection, "resources/subscribe", uri).await?;
        }
        for uri in self.subscribed.difference(&uris) {
            request_for_resource(connection, "resources/unsubscribe", uri).await?;
        }
        self.subscribed = uris;
        Ok(())
    }

    /// Returns when the stream ends. With no stream to read, as for a legacy child process, it never returns.
    async fn route_messages(&mut self, connection: &McpConnection) {
        let inbox = match &mut self.listen_request {
            Some(request) => Some(&mut request.inbox),
            None => self.session_stream.as_mut(),
        };
        let (Some(inbox), Some(handshake)) = (inbox, &self.handshake) else { return std::future::pending().await };
        while let Ok(Some(message)) = inbox.next().await {
            if matches!(message, Message::Response { .. }) {
                return;
            }
            connection.route(message, &handshake.session).await;
        }
    }

    /// How long the server has asked its clients to wait before they open the stream again.
    fn requested_delay(&self) -> Duration {
        self.session_stream.as_ref().and_then(|stream| stream.resume_point().retry).unwrap_or_default()
    }
}

/// Returns `None` if the server offers no stream.
async fn open_session_stream(
    connection: &Arc<McpConnection>,
    session: &SessionState,
) -> Result<Option<Inbox>, McpError> {
    match connection.send_empty(Method::GET, session).await {
        Ok(inbox) if inbox.is_stream() => Ok(Some(inbox)),
        Ok(_) | Err(McpError::Http { status: StatusCode::METHOD_NOT_ALLOWED, .. }) => Ok(None),
        // A server without a route for GET says the same as one that has lost the session. A ping tells them apart.
        Err(McpError::Http { status: StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND, .. }) => {
            let ping = RpcRequest::new("ping", b"");
            ignore_refusal(exchange(connection, &ping, session, connection.source.timeout).await)?;
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

async fn request_for_resource(connection: &Arc<McpConnection>, method: &str, uri: &str) -> Result<(), McpError> {
    let params = format!(r#""uri":{},"#, json!(uri));
    ignore_refusal(own_request(connection, method, &params).await)
}

/// Counts a JSON-RPC error as success, since it too shows that the server and the session are alive.
fn ignore_refusal<T>(outcome: Result<T, McpError>) -> Result<(), McpError> {
    match outcome {
        Ok(_) | Err(McpError::Rpc(_)) => Ok(()),
        Err(error) => Err(error),
    }
}
