//! Bodies, in and out.

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{CACHE_CONTROL, CONNECTION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Frame, Incoming, SizeHint};
use tokio::sync::mpsc;
use tokio::time::{Instant, Sleep};
use toolgate_core::json::as_line;

use super::watchdog::Busy;
use crate::config::Limits;
use crate::mcp::{Answer, Payload, RpcError};

pub type Response = http::Response<Body>;

/// Proxies close a stream that stays silent.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// Hyper reads the next request's headers into a reply's map.
const ROOM_FOR_HEADERS: usize = 12;

#[derive(Default)]
pub struct Body {
    payload: Payload,
    /// Messages to send as events after the payload, and when to send a comment if there is none.
    events: Option<(mpsc::Receiver<Bytes>, Pin<Box<Sleep>>)>,
    /// The client is only listening, and may be for hours.
    pub(super) is_lasting: bool,
    /// Keeps the connection from counting as idle until the body has been handed over.
    pub(super) busy: Option<Busy>,
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let chunk = match (self.payload.next_chunk(), &mut self.events) {
            (None, Some((messages, silence))) => match messages.poll_recv(context) {
                Poll::Ready(message) => message.map(|message| event("message", &message).into()),
                Poll::Pending => {
                    ready!(silence.as_mut().poll(context));
                    silence.as_mut().reset(Instant::now() + KEEP_ALIVE);
                    Some(Bytes::from_static(b":\n\n"))
                }
            },
            (chunk, _) => chunk,
        };
        Poll::Ready(chunk.map(|chunk| Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.payload.is_empty() && self.events.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        if self.events.is_some() { SizeHint::new() } else { SizeHint::with_exact(self.payload.len() as u64) }
    }
}

fn event(name: &str, data: &[u8]) -> Vec<u8> {
    [b"event: ", name.as_bytes(), b"\ndata: ", &as_line(data), b"\n"].concat()
}

/// A stream of server-sent events: `first`, by its name and data, and then each of `messages`.
pub fn events(first: Option<(&str, &[u8])>, messages: mpsc::Receiver<Bytes>) -> Response {
    let mut opening = Payload::default();
    // Some proxies hold the head back until there is something after it.
    opening.raw(first.map_or_else(|| b":\n\n".to_vec(), |(name, data)| event(name, data)));
    let mut response = respond(StatusCode::OK, "text/event-stream", opening);
    response.body_mut().events = Some((messages, Box::pin(tokio::time::sleep(KEEP_ALIVE))));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

pub fn respond(status: StatusCode, content_type: &'static str, payload: impl Into<Payload>) -> Response {
    let mut response = Response::new(Body { payload: payload.into(), ..Body::default() });
    (*response.status_mut(), *response.headers_mut()) = (status, HeaderMap::with_capacity(ROOM_FOR_HEADERS));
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

pub async fn read(mut body: Incoming, limits: &Limits) -> Result<Bytes, RpcError> {
    let limit = limits.request_body;
    let refuse = |status, message: String| RpcError::http(status, message).with_header(CONNECTION, "close");
    let too_large =
        || refuse(StatusCode::PAYLOAD_TOO_LARGE, format!("The request's body is over the limit of {limit}"));
    let announced = body.size_hint().exact();
    if announced.is_some_and(|length| length > limit.0 as u64) {
        discard(body, limits);
        return Err(too_large());
    }
    let mut collect = pin!(async {
        // Memory grows with what arrives, not with what is announced.
        let mut all = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|_| refuse(StatusCode::BAD_REQUEST, "The request's body is incomplete".into()))?;
            let Ok(chunk) = frame.into_data() else { continue };
            if announced == Some(chunk.len() as u64) {
                return Ok(chunk);
            }
            if all.len() + chunk.len() > limit.0 {
                discard(body, limits);
                return Err(too_large());
            }
            all.extend_from_slice(&chunk);
        }
        Ok(all.into())
    });
    // Mostly it came with the head, and needs no timer.
    if let Some(outcome) = collect.as_mut().now_or_never() {
        return outcome;
    }
    let too_slow =
        |_| refuse(StatusCode::REQUEST_TIMEOUT, format!("The request's body took over {}", limits.request_body_time));
    tokio::time::timeout(limits.request_body_time.0, collect).await.map_err(too_slow)?
}

/// Closing a socket with unread data resets it, and the client may lose the refusal. So a little more is read.
pub fn discard(mut body: Incoming, limits: &Limits) {
    const LONGEST: Duration = Duration::from_secs(2);
    let mut left = 2 * limits.request_body.0;
    if !body.is_end_stream() {
        tokio::spawn(tokio::time::timeout(LONGEST, async move {
            while let Some(Ok(frame)) = body.frame().await
                && let Some(rest) = left.checked_sub(frame.data_ref().map_or(0, Bytes::len))
            {
                left = rest;
            }
        }));
    }
}
