//! Reading a request's body, within the limits on its size and time.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::StatusCode;
use http::header::CONNECTION;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};

use crate::config::Limits;
use crate::mcp::RpcError;

/// How long the body of a refused request is still read.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn read(mut body: Incoming, limits: &Limits) -> Result<Bytes, RpcError> {
    let max_bytes = limits.request_body.0;
    let content_length = body.size_hint().exact();
    if content_length.is_some_and(|length| length > max_bytes as u64) {
        discard(body, limits);
        return Err(too_large(limits));
    }
    let mut collect = pin!(async {
        // Nothing is reserved, so memory grows with what arrives and not with what the client announces.
        let mut received = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| incomplete())?;
            let Ok(chunk) = frame.into_data() else { continue };
            // A body that arrives in one chunk needs no copy.
            if content_length == Some(chunk.len() as u64) {
                return Ok(chunk);
            }
            if received.len() + chunk.len() > max_bytes {
                discard(body, limits);
                return Err(too_large(limits));
            }
            received.extend_from_slice(&chunk);
        }
        Ok(received.into())
    });
    // Most bodies arrive with the head, and so need no timer.
    if let Some(outcome) = collect.as_mut().now_or_never() {
        return outcome;
    }
    match tokio::time::timeout(limits.request_body_time.0, collect).await {
        Ok(outcome) => outcome,
        Err(_) => Err(too_slow(limits)),
    }
}

/// Reads and drops a bounded part of a refused request's body, in the background.
///
/// Closing a socket with unread data resets it, and the client may then lose the refusal.
pub fn discard(mut body: Incoming, limits: &Limits) {
    if body.is_end_stream() {
        return;
    }
    let mut bytes_left = 2 * limits.request_body.0;
    tokio::spawn(tokio::time::timeout(DISCARD_TIMEOUT, async move {
        while let Some(Ok(frame)) = body.frame().await {
            let length = frame.data_ref().map_or(0, Bytes::len);
            if length > bytes_left {
                break;
            }
            bytes_left -= length;
        }
    }));
}

fn too_large(limits: &Limits) -> RpcError {
    let message = format!("The request's body is over the limit of {}", limits.request_body);
    refuse_and_close(StatusCode::PAYLOAD_TOO_LARGE, message)
}

fn too_slow(limits: &Limits) -> RpcError {
    let message = format!("The request's body took over {}", limits.request_body_time);
    refuse_and_close(StatusCode::REQUEST_TIMEOUT, message)
}

fn incomplete() -> RpcError {
    refuse_and_close(StatusCode::BAD_REQUEST, "The request's body is incomplete".to_owned())
}

/// A connection cannot carry another request after one that was not read to its end.
fn refuse_and_close(status: StatusCode, message: String) -> RpcError {
    RpcError::http(status, message).with_header(CONNECTION, "close")
}
