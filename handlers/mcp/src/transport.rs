//! Getting a message to the server, over HTTP or to a child process.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, Method};
use serde_json::Value;
use toolgate_core::memory::{Reservation, Share};
use toolgate_core::settings::{HttpUrl, Size};
use toolgate_core::{Call, TraceContext};
use toolgate_upstream::credential::Identity;
use toolgate_upstream::{NotSent, Outgoing, Streaming, Upstream, media};

use crate::child::ChildServer;
use crate::demux::{Demux, RequestTag};
use crate::error::McpError;
use crate::inbox::{EventStream, Inbox};
use crate::message::Message;
use crate::pace::read_aside;
use crate::process::Command;
use crate::session::SessionState;

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
/// This is room for the usual headers of a request, so that the map need not grow.
const HEADER_CAPACITY: usize = 8;

/// How the server is reached.
pub enum Address {
    Url(HttpUrl, Box<Upstream>),
    Command(Command),
}

pub(crate) enum Transport {
    Http(HttpTransport),
    Child(ChildServer),
}

pub(crate) struct HttpTransport {
    url: String,
    upstream: Box<Upstream>,
    limit: Size,
}

/// A message for the server. A child process gets only its body.
pub(crate) struct Outbound<'a> {
    /// This is set if the message is a request.
    pub request: Option<RequestTag>,
    pub method: Method,
    pub body: Bytes,
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub identity: Identity<'a>,
    pub trace: Option<&'a TraceContext>,
    /// What the replies count against.
    pub reservation: Reservation,
}

impl Transport {
    /// `limit` holds for each reply, event or line from the server.
    pub fn new(address: Address, limit: Size, memory: &Share) -> Self {
        match address {
            Address::Url(url, upstream) => Self::Http(HttpTransport { url: url.into(), upstream, limit }),
            Address::Command(command) => Self::Child(ChildServer::new(command, limit, memory.clone())),
        }
    }

    pub fn is_child(&self) -> bool {
        matches!(self, Self::Child(_))
    }

    /// Whether the credential differs from caller to caller.
    pub fn carries_caller(&self) -> bool {
        match self {
            Self::Http(http) => http.upstream.carries_caller(),
            Self::Child(_) => false,
        }
    }

    /// Both kinds of transport are in this one function, as each level of future would hold `outbound` again.
    pub async fn send(
        &self,
        outbound: Outbound<'_>,
        session: &SessionState,
        demux: &Arc<Demux>,
    ) -> Result<Inbox, McpError> {
        match self {
            Self::Child(child) => {
                let input = child.input(session.process_generation, demux, outbound.identity.server)?;
                let process_generation = Some(input.generation);
                let routed =
                    outbound.request.map(|request| demux.register(request, process_generation, outbound.reservation));
                input.send(outbound.body).await?;
                let session = SessionState { process_generation, ..SessionState::default() };
                Ok(Inbox { session, routed, ..Inbox::default() })
            }
            Self::Http(http) => {
                // A legacy server may send what belongs to this request on the session's own stream.
                let routed = match outbound.request {
                    Some(request) if session.has_id() => {
                        Some(demux.register(request, None, outbound.reservation.clone()))
                    }
                    _ => None,
                };
                let mut request = http.request(outbound.method, outbound.body);
                request.headers.extend(outbound.headers);
                add_session_headers(&mut request, session);
                let reply = http.upstream.open(request, outbound.identity, outbound.trace).await?;

                let session = SessionState { id: session_id(&reply), ..SessionState::default() };
                let status = reply.status();
                if status.is_success() && is_event_stream(&reply) {
                    let stream = Some(EventStream::new(reply, http.limit, outbound.reservation.part()));
                    return Ok(Inbox { session, stream, routed, ..Inbox::default() });
                }
                let body = Reservation::scope(Some(outbound.reservation.clone()), reply.whole(http.limit)).await?;
                let mut buffered = read_aside(body, Message::parse_all).await?;
                drop(routed);
                if !status.is_success() {
                    return Err(McpError::Http { status, error: buffered.pop_front().and_then(rpc_error) });
                }
                Ok(Inbox { session, buffered, ..Inbox::default() })
            }
        }
    }

    /// Shows `request` as it would be sent, with secrets masked.
    pub fn describe(&self, request: &Value, call: Call<'_>) -> Result<String, NotSent> {
        match self {
            Self::Http(http) => http.upstream.describe(http.request(Method::POST, request.to_string().into()), call),
            Self::Child(child) => Ok(format!("To {}:\n{request}", child.program())),
        }
    }
}

impl HttpTransport {
    fn request(&self, method: Method, body: Bytes) -> Outgoing {
        let mut request = Outgoing::new(method, &self.url);
        request.headers.reserve(HEADER_CAPACITY);
        request.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        if !body.is_empty() {
            request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        request.body = body;
        request
    }
}

fn add_session_headers(request: &mut Outgoing, session: &SessionState) {
    if let Some(id) = &session.id {
        request.headers.insert(SESSION_ID, id.clone());
    }
    if let Some(revision) = session.revision {
        request.headers.insert(PROTOCOL_VERSION, HeaderValue::from_static(revision.as_str()));
    }
}

fn session_id(reply: &Streaming) -> Option<HeaderValue> {
    // The value is copied, because a clone would keep the connection's whole buffer alive.
    HeaderValue::from_bytes(reply.headers().get(SESSION_ID)?.as_bytes()).ok()
}

fn is_event_stream(reply: &Streaming) -> bool {
    let content_type = reply.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    content_type.is_some_and(|content_type| media::essence(content_type) == "text/event-stream")
}

fn rpc_error(message: Message) -> Option<Value> {
    match message {
        Message::Response { outcome: Err(McpError::Rpc(error)), .. } => Some(error),
        _ => None,
    }
}
