//! One request and its response, with the progress, log messages and requests that the server sends in between.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use toolgate_core::backoff::Backoff;
use toolgate_core::settings::Period;
use toolgate_core::{Requester, unique_id};
use toolgate_upstream::Failure;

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
    let timed_out = |_| Failure::TimedOut(timeout);
    let mut deadline = Instant::now() + timeout.0;
    let mut backoff = RESUME_BACKOFF;
    let mut pending =
        timeout_at(deadline, PendingRequest::send(connection, request, session)).await.map_err(timed_out)??;
    loop {
        let next = pending.next_message(request.requester, session, &mut backoff);
        match timeout_at(deadline, next).await.map_err(timed_out)?? {
            // A server that could not read the request answers without an id.
            Message::Response { id, outcome } if id == pending.id || id.is_null() => {
                let session = pending.finish();
                return Ok(RpcResponse { result: outcome?, session });
            }
            Message::Request { id, method, params } if method != "ping" => {
                let asked_at = Instant::now();
                let answer = response(id, request.requester.ask(&method, params.to_value()).await);
                deadline += asked_at.elapsed();
                timeout_at(deadline, connection.send_one_way(answer, session)).await.map_err(timed_out)?;
            }
            other => timeout_at(deadline, connection.route(other, session)).await.map_err(timed_out)?,
        }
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
    pub async fn send(
        connection: &Arc<McpConnection>,
        request: &RpcRequest<'_>,
        session: &SessionState,
    ) -> Result<Self, McpError> {
        let id = unique_id();
        // This exists before the request is sent, so that dropping the future in mid-send cancels it too.
        let mut pending = Self { connection: connection.clone(), id, cancel_in: None, inbox: Inbox::default() };
        if session.process_generation.is_some() || session.has_id() {
            pending.cancel_in = Some(session.clone());
        }
        let mut identity = connection.identity(request.tool);
        // A shared credential ignores the caller, but the request counts against the caller's share of connections.
        identity.caller = identity.caller.or(request.requester.caller.as_deref());
        let outbound = Outbound {
            request: Some(RequestTag { id, caller: request.caller_id() }),
            method: Method::POST,
            body: request.body(id, session),
            headers: request.headers(session),
            identity,
            trace: request.trace,
            reservation: connection.reservation(),
        };
        match connection.source.transport.send(outbound, session, &connection.demux).await {
            Ok(inbox) => {
                pending.inbox = inbox;
                Ok(pending)
            }
            Err(error) => {
                pending.cancel_in = None;
                Err(error)
            }
        }
    }

    /// The next message that is not progress or a log message. Those go to `requester` meanwhile.
    async fn next_message(
        &mut self,
        requester: &Requester,
        session: &SessionState,
        backoff: &mut Backoff,
    ) -> Result<Message, McpError> {
        loop {
            match self.inbox.next().await {
                Ok(Some(Message::Notification { method, params })) if method == "notifications/progress" => {
                    if let Value::Object(params) = params.to_value() {
                        requester.progress(params).await;
                    }
                }
                Ok(Some(Message::Notification { method, params })) if method == "notifications/message" => {
                    requester.log(params.to_value()).await;
                }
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
