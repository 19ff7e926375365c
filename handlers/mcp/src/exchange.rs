//! One request and its response, with the progress, log messages and requests that the server sends in between.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use toolgate_core::backoff::Backoff;
use toolgate_core::settings::Period;
use toolgate_core::{Requester, unique_id};
use toolgate_upstream::{Effect, Failure};

use crate::connection::McpConnection;
use crate::demux::RequestTag;
use crate::error::McpError;
use crate::events::ResumePoint;
use crate::inbox::{EventStream, Inbox};
use crate::message::{Message, notification, response};
use crate::request::RpcRequest;
use crate::session::SessionState;
use crate::transport::Outbound;

/// How long to wait before a stream is resumed, unless the server asks for more.
const RESUME_BACKOFF: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));

pub(crate) struct RpcResponse {
    /// The result, as JSON.
    pub result: Bytes,
    /// The session id or process that came with it.
    pub session: SessionState,
}

/// Sends `request` once and waits for its response. Time spent waiting for the client does not count for `timeout`.
pub(crate) async fn exchange(
    connection: &Arc<McpConnection>,
    request: &RpcRequest<'_>,
    session: &SessionState,
    timeout: Period,
) -> Result<RpcResponse, McpError> {
    let mut wait =
        Wait { connection, requester: request.requester, session, timeout, deadline: Instant::now() + timeout.0 };
    let mut backoff = RESUME_BACKOFF;
    let mut pending = if session.is_http_session() {
        // This future is boxed, or that of every call would have room for a question beside its request.
        Box::pin(PendingRequest::send_in_session(request, &mut wait)).await?
    } else {
        let sending = PendingRequest::send(connection, request, session);
        timeout_at(wait.deadline, sending).await.map_err(|_| wait.timed_out())??
    };
    loop {
        match timeout_at(wait.deadline, pending.next_message(session, &mut backoff))
            .await
            .map_err(|_| wait.timed_out())??
        {
            // A server that could not read the request answers without an id.
            Message::Response { id, outcome } if id == pending.id || id.is_null() => {
                let session = pending.finish();
                return Ok(RpcResponse { result: outcome?, session });
            }
            other => wait.deal_with(other).await?,
        }
    }
}

/// The wait for a response.
struct Wait<'a> {
    connection: &'a Arc<McpConnection>,
    requester: &'a Requester,
    session: &'a SessionState,
    timeout: Period,
    deadline: Instant,
}

impl Wait<'_> {
    /// Deals with a message that comes before the response.
    async fn deal_with(&mut self, message: Message) -> Result<(), McpError> {
        let Self { connection, requester, session, .. } = *self;
        let in_time = match message {
            Message::Notification { method, params } if method == "notifications/progress" => {
                let Value::Object(params) = params.to_value() else { return Ok(()) };
                timeout_at(self.deadline, requester.progress(params)).await
            }
            Message::Notification { method, params } if method == "notifications/message" => {
                timeout_at(self.deadline, requester.log(params.to_value())).await
            }
            Message::Request { id, method, params } if method != "ping" => {
                let asked_at = Instant::now();
                let answer = response(id, requester.ask(&method, params.to_value()).await);
                self.deadline += asked_at.elapsed();
                timeout_at(self.deadline, connection.send_one_way(answer, session)).await
            }
            other => timeout_at(self.deadline, connection.route(other, session)).await,
        };
        // A timeout does not fire while its future is ready, as it is in a flood of messages.
        if in_time.is_err() || Instant::now() > self.deadline { Err(self.timed_out()) } else { Ok(()) }
    }

    fn timed_out(&self) -> McpError {
        Failure::TimedOut(self.timeout).into()
    }
}

/// A request that has been sent. Dropping it before it is answered cancels it.
pub(crate) struct PendingRequest {
    connection: Arc<McpConnection>,
    id: u64,
    /// This is set while cancelling would take a notification. Over HTTP without a session, closing the stream does it.
    cancel_in: Option<SessionState>,
    pub inbox: Inbox,
}

impl PendingRequest {
    /// It exists before the request is sent, so that dropping the future in mid-send cancels the request too.
    fn new(connection: &Arc<McpConnection>, session: &SessionState) -> Self {
        let cancel_in = if session.generation.is_some() || session.has_id() { Some(session.clone()) } else { None };
        Self { connection: connection.clone(), id: unique_id(), cancel_in, inbox: Inbox::default() }
    }

    pub async fn send(
        connection: &Arc<McpConnection>,
        request: &RpcRequest<'_>,
        session: &SessionState,
    ) -> Result<Self, McpError> {
        let mut pending = Self::new(connection, session);
        let outbound = outbound(connection, request, pending.id, session);
        let sent = connection.source.transport.send(outbound, session, &connection.demux).await;
        pending.inbox = sent.inspect_err(|_| pending.cancel_in = None)?;
        Ok(pending)
    }

    /// A legacy server may send what belongs to a request on the session's own stream, and may even wait for the answer
    /// to a question there before it replies to the POST.
    async fn send_in_session(request: &RpcRequest<'_>, wait: &mut Wait<'_>) -> Result<Self, McpError> {
        let Wait { connection, session, .. } = *wait;
        let mut pending = Self::new(connection, session);
        let outbound = outbound(connection, request, pending.id, session);
        let tag = RequestTag { id: pending.id, caller: request.caller_id() };
        let mut routed = connection.demux.register(tag, session.generation, outbound.reservation.clone());
        let mut sending = pin!(connection.source.transport.send(outbound, session, &connection.demux));
        let mut early_response = None;
        let sent = loop {
            tokio::select! {
                biased;
                sent = &mut sending => break sent,
                () = tokio::time::sleep_until(wait.deadline) => return Err(wait.timed_out()),
                Some(message) = routed.next(), if early_response.is_none() => match message {
                    Message::Response { .. } => early_response = Some(message),
                    other => wait.deal_with(other).await?,
                },
            }
        };
        pending.inbox = sent.inspect_err(|_| pending.cancel_in = None)?;
        // Over HTTP+SSE, the reply only says that the request has arrived.
        if pending.inbox.is_stream() || session.sse.is_some() || early_response.is_some() {
            pending.inbox.routed = Some(routed);
        }
        pending.inbox.buffered.extend(early_response);
        Ok(pending)
    }

    async fn next_message(&mut self, session: &SessionState, backoff: &mut Backoff) -> Result<Message, McpError> {
        loop {
            match self.inbox.next().await {
                Ok(Some(message)) => return Ok(message),
                ended @ (Ok(None) | Err(McpError::Transport(Failure::Broken(_)))) => {
                    // This future is boxed, or that of every call would have room for a second request.
                    let Some(stream) = Box::pin(self.resume(session, backoff.next_delay())).await else {
                        return match ended {
                            Ok(_) => Err(Failure::Broken("it ended without an answer".into()).into()),
                            Err(error) => Err(error),
                        };
                    };
                    self.inbox.continue_with(stream);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// A legacy server may close a request's stream, and leave the rest to be fetched from its last event. Returns
    /// `None` if the rest cannot be had.
    async fn resume(&mut self, session: &SessionState, pause: Duration) -> Option<EventStream> {
        if session.is_modern() {
            return None;
        }
        let ResumePoint { last_event_id, retry } = self.inbox.resume_point();
        let last_event_id = HeaderValue::from_bytes(&last_event_id?).ok()?;
        tokio::time::sleep(retry.unwrap_or_default().max(pause)).await;

        let mut session = session.clone();
        if !session.has_id() {
            // The stream of `initialize` belongs to the session that its own reply began.
            session.id.clone_from(&self.inbox.session.id);
        }
        let connection = &self.connection;
        let mut outbound = connection.outbound(Method::GET, Bytes::new());
        outbound.headers.push((HeaderName::from_static("last-event-id"), last_event_id));
        connection.source.transport.send(outbound, &session, &connection.demux).await.ok()?.stream
    }

    /// Marks the request as answered, and returns the session that its reply came with.
    fn finish(&mut self) -> SessionState {
        self.cancel_in = None;
        std::mem::take(&mut self.inbox).finish()
    }
}

fn outbound<'a>(
    connection: &'a McpConnection,
    request: &RpcRequest<'a>,
    id: u64,
    session: &SessionState,
) -> Outbound<'a> {
    let mut identity = connection.identity(request.tool);
    // A shared credential ignores the caller, but the request counts against the caller's share of connections.
    identity.caller = identity.caller.or(request.requester.caller.as_deref());
    Outbound {
        // A server's word that a tool only reads proves nothing.
        effect: if request.method == "tools/call" { Effect::Write } else { Effect::Read },
        request: Some(RequestTag { id, caller: request.caller_id() }),
        is_subscription: request.method == "subscriptions/listen",
        method: Method::POST,
        body: request.body(id, session),
        headers: request.headers(session),
        identity,
        trace: request.trace,
        reservation: connection.reservation(),
    }
}

impl Drop for PendingRequest {
    fn drop(&mut self) {
        if let Some(session) = self.cancel_in.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let connection = self.connection.clone();
            let cancellation = notification("notifications/cancelled", json!({"requestId": self.id}));
            runtime.spawn(async move { connection.send_one_way(cancellation, &session).await });
        }
    }
}
