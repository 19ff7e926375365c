//! Reading a reply's body within a limit that also holds after decompression.

use std::mem::take;
use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_ENCODING;
use http::{HeaderMap, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Body;
use toolgate_core::settings::{Period, Size};

use crate::decompress::{Extent, decompress};
use crate::failure::Failure;
use crate::masking::mask;
use crate::media;
use crate::message::Reply;
use crate::pool::PooledBody;
use crate::room::Room;

/// A reply whose body has yet to be read.
pub struct Streaming {
    response: Response<PooledBody>,
    /// The secrets that the request carried.
    secrets: Vec<Arc<str>>,
}

impl Streaming {
    pub(crate) fn new(response: Response<PooledBody>, secrets: Vec<Arc<str>>) -> Self {
        Self { response, secrets }
    }

    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    /// Reads the next piece of the body, which is not masked. Nothing is lost if the future is dropped.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        next_chunk(self.response.body_mut()).await
    }

    /// Masks the request's secrets in a whole message from this reply.
    pub fn masked(&self, message: Bytes) -> Bytes {
        mask(message, &self.secrets)
    }

    /// Reads the whole body, and masks the request's secrets in it.
    pub async fn whole(self, limit: Size) -> Result<Bytes, Failure> {
        let reply = read_reply(self.response, limit, &mut Arrived::default()).await?;
        Ok(mask(reply.body, &self.secrets))
    }
}

/// What has been read of a reply. It outlives the future that reads it, which a timeout drops.
#[derive(Default)]
pub(crate) struct Arrived {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
    /// Whether a body without a stated length is still being read.
    is_open_stream: bool,
}

impl Arrived {
    /// The start of the stream that `timeout` has ended, or else the timeout as a failure.
    pub async fn into_cut_reply(self, limit: Size, timeout: Period) -> Result<Reply, Failure> {
        let Self { status, headers, body, is_open_stream } = self;
        if !is_open_stream {
            return Err(Failure::TimedOut(timeout));
        }
        let mut body = Bytes::from(body);
        // A stream of events may well have none to tell of.
        let is_quiet = body.is_empty() && media::is_event_stream(&headers);
        if !body.is_empty() && headers.contains_key(CONTENT_ENCODING) {
            body = decompress(body, Extent::Start, &headers, limit).await?;
        }
        if body.is_empty() && !is_quiet {
            return Err(Failure::TimedOut(timeout));
        }
        Ok(Reply { status, headers, body, cut_after: Some(timeout) })
    }
}

pub(crate) async fn read_reply(
    mut response: Response<PooledBody>,
    limit: Size,
    arrived: &mut Arrived,
) -> Result<Reply, Failure> {
    *arrived = Arrived {
        status: response.status(),
        headers: take(response.headers_mut()),
        body: Vec::new(),
        is_open_stream: response.body().size_hint().exact().is_none(),
    };
    let collected = collect(response.body_mut(), &mut arrived.body, limit).await;
    arrived.is_open_stream = false;
    let mut body = collected?;
    if !body.is_empty() && arrived.headers.contains_key(CONTENT_ENCODING) {
        // Boxed, so that a plain call's future stays small.
        body = Box::pin(decompress(body, Extent::Whole, &arrived.headers, limit)).await?;
    }
    Ok(Reply { status: arrived.status, headers: take(&mut arrived.headers), body, cut_after: None })
}

async fn collect(body: &mut PooledBody, joined: &mut Vec<u8>, limit: Size) -> Result<Bytes, Failure> {
    let content_length = body.size_hint().exact().unwrap_or_default();
    if content_length > limit.0 as u64 {
        return Err(Failure::TooLarge(limit));
    }
    let mut room = Room::default();
    room.make(content_length as usize).await?;
    // A body that arrives in one chunk is not copied. It is still read to its end, which frees its connection.
    let mut only_chunk = None;
    while let Some(chunk) = next_chunk(body).await? {
        if content_length > 0 && chunk.len() as u64 == content_length {
            only_chunk = Some(chunk);
        } else if joined.len() + chunk.len() > limit.0 {
            return Err(Failure::TooLarge(limit));
        } else {
            if content_length == 0 {
                // The buffer grows by doubling too.
                room.make((joined.len() + chunk.len()).next_power_of_two().min(limit.0)).await?;
            }
            joined.reserve((content_length as usize).saturating_sub(joined.len()));
            joined.extend_from_slice(&chunk);
        }
    }
    Ok(only_chunk.unwrap_or_else(|| take(joined).into()))
}

/// Reads the next data frame, and skips trailers.
async fn next_chunk(body: &mut PooledBody) -> Result<Option<Bytes>, Failure> {
    loop {
        // One read from a socket can hold many thousand chunks, and other tasks and timeouts must get their turn.
        tokio::task::coop::consume_budget().await;
        let Some(frame) = body.frame().await else { return Ok(None) };
        let frame = frame.map_err(|error| Failure::broken(&*error))?;
        if let Ok(chunk) = frame.into_data() {
            return Ok(Some(chunk));
        }
    }
}
