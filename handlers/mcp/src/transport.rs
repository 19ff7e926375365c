//! Getting a message to the server, over HTTP or to a child process.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, Method, StatusCode};
use serde_json::Value;
use tokio::time::Instant;
use toolgate_core::memory::{Reservation, Share};
use toolgate_core::settings::{HttpUrl, Size};
use toolgate_core::tool::Location;
use toolgate_core::{Call, TraceContext};
use toolgate_upstream::credential::Identity;
use toolgate_upstream::{Challenge, Effect, Failure, NotSent, Outgoing, Streaming, Upstream, media};

use crate::accounts::Accounts;
use crate::child::ChildServer;
use crate::demux::{Demux, RequestTag};
use crate::error::McpError;
use crate::events::Framing;
use crate::inbox::{EventStream, Inbox};
use crate::message::Message;
use crate::pace::read_aside;
use crate::process::Command;
use crate::session::SessionState;

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
/// This is room for the usual headers of a request, so that the map need not grow.
const HEADER_CAPACITY: usize = 10;
const MAX_ENDPOINT_BYTES: usize = 8 << 10;

/// How the server is reached.
pub enum Address {
    /// With the accounts, where each person has their own.
    Url(HttpUrl, Box<Upstream>, Option<Accounts>),
    Command(Command),
}

pub(crate) enum Transport {
    Http(HttpTransport),
    Child(ChildServer),
}

pub(crate) struct HttpTransport {
    url: HttpUrl,
    upstream: Box<Upstream>,
    accounts: Option<Accounts>,
    limit: Size,
}

/// A message for the server. A child process gets only its body.
pub(crate) struct Outbound<'a> {
    /// This is set if the message is a request.
    pub request: Option<RequestTag>,
    /// Its reply stays open, whatever type it is said to have.
    pub is_subscription: bool,
    pub effect: Effect,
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
            Address::Url(url, upstream, accounts) => Self::Http(HttpTransport { url, upstream, accounts, limit }),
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

    pub fn accounts(&self) -> Option<&Accounts> {
        match self {
            Self::Http(http) => http.accounts.as_ref(),
            Self::Child(_) => None,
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
                let input = child.input(session.generation, demux, outbound.identity.server)?;
                let generation = Some(input.generation);
                let routed = outbound.request.map(|request| demux.register(request, generation, outbound.reservation));
                input.send(outbound.body).await?;
                let session = SessionState { generation, ..SessionState::default() };
                Ok(Inbox { session, routed, ..Inbox::default() })
            }
            Self::Http(http) => {
                let url = match &session.sse {
                    Some(channel) if channel.closed.is_cancelled() => return Err(McpError::SessionLost),
                    Some(channel) => {
                        *channel.used_at.lock() = Instant::now();
                        &channel.endpoint
                    }
                    None => http.url.0.as_str(),
                };
                let mut request = http_request(url, outbound.method, outbound.body);
                for (name, value) in outbound.headers {
                    request.headers.insert(name, value);
                }
                add_session_headers(&mut request, session);
                let note_secrets = |secrets: &[Arc<str>]| match outbound.request {
                    Some(request) if session.is_http_session() => demux.mask_for(request.id, secrets),
                    _ => {}
                };
                let reply = http
                    .upstream
                    .open(request, outbound.effect, outbound.identity, outbound.trace, note_secrets)
                    .await?;

                let status = reply.status();
                if status == StatusCode::FORBIDDEN {
                    http.note_missing_scopes(&reply, outbound.identity);
                }
                let is_sse = session.sse.is_some();
                let session = if is_sse {
                    session.clone()
                } else {
                    SessionState { id: session_id(&reply), ..SessionState::default() }
                };
                if status.is_success()
                    && !is_sse
                    && let Some(framing) = framing(&reply, outbound.is_subscription)?
                {
                    let stream = Some(EventStream::new(reply, framing, http.limit, outbound.reservation.part()));
                    return Ok(Inbox { session, stream, ..Inbox::default() });
                }
                let body = Reservation::scope(Some(outbound.reservation.clone()), reply.whole(http.limit)).await?;
                let mut buffered = read_aside(body, Message::parse_body).await?;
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
            Self::Http(http) => http
                .upstream
                .describe(http_request(http.url.0.as_str(), Method::POST, request.to_string().into()), call),
            Self::Child(child) => Ok(format!("To {}:\n{request}", child.program())),
        }
    }
}

impl HttpTransport {
    fn note_missing_scopes(&self, reply: &Streaming, identity: Identity<'_>) {
        let (Some(accounts), Some(caller)) = (&self.accounts, identity.caller) else { return };
        let challenge = Challenge::in_headers(reply.headers());
        if challenge.is_insufficient_scope {
            accounts.tokens.lacks_scopes(caller, &challenge.scopes);
        }
    }

    /// The URL that the `endpoint` event of HTTP+SSE names. The credential goes there, so it must be of the same origin.
    pub fn resolve_endpoint(&self, data: &[u8]) -> Result<String, McpError> {
        let text = str::from_utf8(data).ok().filter(|text| text.len() <= MAX_ENDPOINT_BYTES);
        let Some(mut url) = text.and_then(|text| self.url.0.join(text).ok()) else {
            return Err(McpError::Malformed("an HTTP+SSE endpoint that is not a URL"));
        };
        if url.scheme() != self.url.0.scheme() || url.authority() != self.url.0.authority() {
            return Err(McpError::Malformed("an HTTP+SSE endpoint outside its own origin"));
        }
        url.set_fragment(None);
        // A server may repeat a key that came in the query, and each request gets the current one anyway.
        let preset = self.upstream.preset_parameters();
        let is_key = |name: &str| preset.iter().any(|(place, key)| *place == Location::Query && key == name);
        if url.query_pairs().any(|(name, _)| is_key(&name)) {
            let others: Vec<_> = url.query_pairs().into_owned().filter(|(name, _)| !is_key(name)).collect();
            url.query_pairs_mut().clear().extend_pairs(others);
        }
        Ok(url.into())
    }
}

fn http_request(url: &str, method: Method, body: Bytes) -> Outgoing {
    let mut request = Outgoing::new(method, url);
    request.headers.reserve(HEADER_CAPACITY);
    request.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    // Without this any coding is allowed, and a compressor would hold events back.
    request.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    if !body.is_empty() {
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    request.body = body;
    request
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

/// How the reply is cut into messages as it arrives. Returns `None` if it is to be read whole.
fn framing(reply: &Streaming, is_subscription: bool) -> Result<Option<Framing>, Failure> {
    if !media::is_event_stream(reply.headers()) {
        return Ok(if is_subscription { Some(Framing::Lines) } else { None });
    }
    match reply.headers().get(CONTENT_ENCODING).and_then(|coding| coding.to_str().ok()) {
        Some(coding @ ("gzip" | "deflate" | "br" | "zstd")) => Err(Failure::Undecodable(coding.to_owned())),
        _ => Ok(Some(Framing::Events)),
    }
}

fn rpc_error(message: Message) -> Option<Value> {
    match message {
        Message::Response { outcome: Err(McpError::Rpc(error)), .. } => Some(error),
        _ => None,
    }
}
