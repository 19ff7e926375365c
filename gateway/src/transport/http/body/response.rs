//! Responses, whose body is either one payload or a stream of server-sent events.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode};
use hyper::body::{Frame, SizeHint};
use tokio::sync::mpsc;
use tokio::time::{Instant, Sleep};
use toolgate_core::json::as_line;

use crate::mcp::{Answer, Payload, RpcError};

pub type Response = http::Response<Body>;

/// Proxies close a stream that stays silent, so it gets a comment this often.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);
/// A comment in an event stream, which clients ignore.
const EMPTY_COMMENT: &[u8] = b":\n\n";
/// hyper reuses a response's header map for the next request, so the map has room for a request's headers.
const HEADER_CAPACITY: usize = 12;

#[derive(Default)]
pub struct Body {
    payload: Payload,
    /// These are sent after the payload.
    events: Option<EventStream>,
    /// Whether this is a long-lived stream, to which the client only listens, perhaps for hours.
    pub(in crate::transport::http) is_long_stream: bool,
}

impl Body {
    /// Whether this goes to a caller whom a server has admitted.
    pub fn is_for_caller(&self) -> bool {
        self.payload.has_reservation() || self.events.is_some()
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        let mut body = Self::default();
        body.payload.shared(&bytes);
        body
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let mut chunk = self.payload.next_chunk();
        if chunk.is_none()
            && let Some(events) = &mut self.events
        {
            chunk = ready!(events.poll_chunk(context));
        }
        Poll::Ready(chunk.map(|chunk| Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.payload.is_empty() && self.events.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        if self.events.is_some() { SizeHint::new() } else { SizeHint::with_exact(self.payload.len() as u64) }
    }
}

struct EventStream {
    messages: mpsc::Receiver<Bytes>,
    keep_alive: Pin<Box<Sleep>>,
}

impl EventStream {
    /// Gives the next message as an event, or a comment if there is no message and one is due.
    fn poll_chunk(&mut self, context: &mut Context<'_>) -> Poll<Option<Bytes>> {
        if let Poll::Ready(message) = self.messages.poll_recv(context) {
            return Poll::Ready(message.map(|message| event("message", message)));
        }
        ready!(self.keep_alive.as_mut().poll(context));
        self.keep_alive.as_mut().reset(Instant::now() + KEEP_ALIVE_INTERVAL);
        Poll::Ready(Some(Bytes::from_static(EMPTY_COMMENT)))
    }
}

/// A large message may hold a reservation, which must last until its event has been written.
fn event(name: &str, message: Bytes) -> Bytes {
    let event = encode_event(name, &message);
    if message.len() < Payload::MIN_SHARED_BYTES {
        return event.into();
    }
    Bytes::from_owner(EventWithMessage { event, _message: message })
}

struct EventWithMessage {
    event: Vec<u8>,
    _message: Bytes,
}

impl AsRef<[u8]> for EventWithMessage {
    fn as_ref(&self) -> &[u8] {
        &self.event
    }
}

fn encode_event(name: &str, data: &[u8]) -> Vec<u8> {
    [b"event: ", name.as_bytes(), b"\ndata: ", &as_line(data), b"\n"].concat()
}

/// A stream of server-sent events: `first`, by its name and data, and then each of `messages`.
pub fn events(first: Option<(&str, Bytes)>, messages: mpsc::Receiver<Bytes>) -> Response {
    let mut opening = Payload::default();
    match first {
        Some((name, data)) => opening.shared(&event(name, data)),
        // Some proxies hold the head back until there is something after it.
        None => opening.raw(EMPTY_COMMENT),
    };
    let mut response = respond(StatusCode::OK, "text/event-stream", opening);
    let keep_alive = Box::pin(tokio::time::sleep(KEEP_ALIVE_INTERVAL));
    response.body_mut().events = Some(EventStream { messages, keep_alive });
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

pub fn respond(status: StatusCode, content_type: &'static str, payload: impl Into<Payload>) -> Response {
    let mut response = Response::new(Body { payload: payload.into(), ..Body::default() });
    *response.status_mut() = status;
    *response.headers_mut() = HeaderMap::with_capacity(HEADER_CAPACITY);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

impl From<Answer> for Response {
    fn from(answer: Answer) -> Self {
        let mut response = respond(answer.status, "application/json", answer.payload);
        response.headers_mut().extend(answer.header);
        response
    }
}

impl From<RpcError> for Response {
    fn from(error: RpcError) -> Self {
        Answer::error(None, error).into()
    }
}
