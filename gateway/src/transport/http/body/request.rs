//! Reading a request's body, within the limits on its size and time.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::StatusCode;
use http::header::CONNECTION;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use toolgate_core::memory::{NoRoom, Reservation};

use crate::config::Limits;
use crate::mcp::{Outline, RpcError};

/// How long the body of a refused request is still read.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);
/// The most that a request takes for each byte of its body, until it has been sent on.
const MEMORY_PER_BODY_BYTE: usize = 8;

pub enum ReadError {
    Refused(RpcError),
    /// With the outline of what has been read, and the rest.
    NoRoom(Box<(Outline, Incoming)>),
}

impl ReadError {
    pub fn no_room(received: &[&[u8]], rest: Incoming) -> Self {
        let mut outline = Outline::default();
        received.iter().for_each(|part| outline.push(part));
        Self::NoRoom(Box::new((outline, rest)))
    }

    /// Gives up on the rest of the body.
    pub fn into_refusal(self, limits: &Limits) -> RpcError {
        match self {
            Self::Refused(error) => error,
            Self::NoRoom(unread) => {
                discard(unread.1, limits);
                NoRoom.into()
            }
        }
    }
}

impl From<RpcError> for ReadError {
    fn from(error: RpcError) -> Self {
        Self::Refused(error)
    }
}

pub async fn read_unreserved(body: Incoming, limits: &Limits) -> Result<Bytes, RpcError> {
    read(body, limits, None).await.map_err(|error| error.into_refusal(limits))
}

/// Reserves memory for the body, and for all that is made of it, before reading it.
pub async fn read(mut body: Incoming, limits: &Limits, reservation: Option<&Reservation>) -> Result<Bytes, ReadError> {
    let max_bytes = limits.request_body.0;
    let content_length = body.size_hint().exact();
    if content_length.is_some_and(|length| length > max_bytes as u64) {
        discard(body, limits);
        return Err(too_large(limits).into());
    }
    let mut reserved_bytes = content_length.unwrap_or_default() as usize;
    if reserve(reservation, reserved_bytes).await.is_err() {
        return Err(ReadError::no_room(&[], body));
    }
    let mut collect = pin!(async {
        // Memory grows with what arrives and not with what the client announces.
        let mut received = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| incomplete())?;
            let Ok(chunk) = frame.into_data() else { continue };
            // A body that arrives in one chunk needs no copy.
            if content_length == Some(chunk.len() as u64) {
                return Ok(chunk);
            }
            let length = received.len() + chunk.len();
            if length > max_bytes {
                discard(body, limits);
                return Err(too_large(limits).into());
            }
            if length > reserved_bytes {
                let next = length.next_power_of_two().min(max_bytes);
                if reserve(reservation, next - reserved_bytes).await.is_err() {
                    return Err(ReadError::no_room(&[&received, &chunk], body));
                }
                reserved_bytes = next;
            }
            received.extend_from_slice(&chunk);
            // One read from a socket can hold many thousand chunks, and other tasks must get their turn.
            tokio::task::coop::consume_budget().await;
        }
        Ok(received.into())
    });
    // Most bodies arrive with the head, and so need no timer.
    if let Some(outcome) = collect.as_mut().now_or_never() {
        return outcome;
    }
    match tokio::time::timeout(limits.request_body_time.0, collect).await {
        Ok(outcome) => outcome,
        Err(_) => Err(too_slow(limits).into()),
    }
}

async fn reserve(reservation: Option<&Reservation>, body_bytes: usize) -> Result<(), NoRoom> {
    if let Some(reservation) = reservation {
        reservation.grow(body_bytes.saturating_mul(MEMORY_PER_BODY_BYTE)).await?;
    }
    Ok(())
}

/// Reads and drops a bounded part of a refused request's body, in the background.
///
/// Closing a socket with unread data resets it, and the client may then lose the refusal.
pub fn discard(body: Incoming, limits: &Limits) {
    if body.is_end_stream() {
        return;
    }
    let max_bytes = 2 * limits.request_body.0;
    tokio::spawn(skim(body, max_bytes, |_| {}));
}

/// Like [`discard`], but waits for the outline of the message.
pub async fn finish_outline(mut outline: Outline, rest: Incoming, limits: &Limits) -> Outline {
    skim(rest, 2 * limits.request_body.0, |chunk| outline.push(chunk)).await;
    outline
}

async fn skim(mut body: Incoming, mut bytes_left: usize, mut visit: impl FnMut(&[u8])) {
    let reading = async {
        while let Some(Ok(frame)) = body.frame().await {
            let Ok(chunk) = frame.into_data() else { continue };
            if chunk.len() > bytes_left {
                break;
            }
            bytes_left -= chunk.len();
            visit(&chunk);
            tokio::task::coop::consume_budget().await;
        }
    };
    let _ = tokio::time::timeout(DISCARD_TIMEOUT, reading).await;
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
