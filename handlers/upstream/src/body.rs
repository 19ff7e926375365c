//! Reading a reply's body within a limit that also holds after decompression.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_ENCODING;
use http::{HeaderMap, Response, StatusCode};
use http_body_util::{BodyExt, Either};
use hyper::body::Body;
use toolgate_core::settings::Size;

use super::pool::PooledBody;
use super::{Failure, Reply};

/// Of a direct connection, or of one through a proxy.
pub(super) type ReplyBody = Either<PooledBody, reqwest::Body>;

/// A reply whose body has yet to be read.
pub struct Streaming {
    response: Response<ReplyBody>,
    secrets: Vec<Arc<str>>,
}

impl Streaming {
    pub(super) fn new(response: Response<ReplyBody>) -> Self {
        Self { response, secrets: Vec::new() }
    }

    pub(super) fn hiding(self, secrets: Vec<Arc<str>>) -> Self {
        Self { secrets, ..self }
    }

    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    /// Nothing is lost if the future is dropped.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        next_chunk(self.response.body_mut()).await
    }

    /// A whole message from this reply, without the request's secrets.
    pub fn masked(&self, message: Bytes) -> Bytes {
        super::mask(message, &self.secrets)
    }

    /// The body, without the request's secrets.
    pub async fn whole(self, limit: Size) -> Result<Bytes, Failure> {
        Ok(super::mask(read(self.response, limit).await?.body, &self.secrets))
    }
}

async fn next_chunk(body: &mut ReplyBody) -> Result<Option<Bytes>, Failure> {
    while let Some(frame) = body.frame().await {
        if let Ok(chunk) = frame.map_err(|error| Failure::Broken(Failure::cause(&*error)))?.into_data() {
            return Ok(Some(chunk));
        }
    }
    Ok(None)
}

pub(super) async fn read(mut response: Response<ReplyBody>, limit: Size) -> Result<Reply, Failure> {
    let mut body = collect(response.body_mut(), limit).await?;
    if !body.is_empty() && response.headers().contains_key(CONTENT_ENCODING) {
        body = decompress(body, response.headers(), limit).await?;
    }
    Ok(Reply { status: response.status(), headers: std::mem::take(response.headers_mut()), body })
}

async fn collect(body: &mut ReplyBody, limit: Size) -> Result<Bytes, Failure> {
    let announced = body.size_hint().exact().unwrap_or_default();
    if announced > limit.0 as u64 {
        return Err(Failure::TooLarge(limit));
    }
    let (mut whole, mut all) = (None, Vec::new());
    while let Some(chunk) = next_chunk(body).await? {
        if announced > 0 && chunk.len() as u64 == announced {
            whole = Some(chunk);
        } else if all.len() + chunk.len() > limit.0 {
            return Err(Failure::TooLarge(limit));
        } else {
            all.reserve((announced as usize).saturating_sub(all.len()));
            all.extend_from_slice(&chunk);
        }
    }
    Ok(whole.unwrap_or_else(|| all.into()))
}

/// The gateway asks for no compression, which would cost both sides CPU, but some APIs compress anyway.
async fn decompress(body: Bytes, headers: &HeaderMap, limit: Size) -> Result<Bytes, Failure> {
    let listed = headers.get_all(CONTENT_ENCODING).iter().flat_map(|value| value.to_str().unwrap_or("?").split(','));
    let codings: Vec<String> = listed.map(|coding| coding.trim().to_ascii_lowercase()).take(4).collect();
    let undo_all = move || codings.iter().rev().try_fold(body, |body, coding| undo(coding, body, limit));
    tokio::task::spawn_blocking(undo_all).await.map_err(|error| Failure::Broken(error.to_string()))?
}

fn undo(coding: &str, body: Bytes, limit: Size) -> Result<Bytes, Failure> {
    let unreadable = || Failure::Undecodable(toolgate_core::json::excerpt(coding, 32).into_owned());
    let decoder: Box<dyn Read> = match coding {
        // Some servers put a charset here.
        "" | "identity" | "none" | "utf-8" => return Ok(body),
        "gzip" | "x-gzip" => Box::new(flate2::read::MultiGzDecoder::new(&body[..])),
        "deflate" => Box::new(flate2::read::ZlibDecoder::new(&body[..])),
        "br" => Box::new(brotli_decompressor::Decompressor::new(&body[..], 8192)),
        "zstd" => Box::new(ruzstd::decoding::StreamingDecoder::new(&body[..]).map_err(|_| unreadable())?),
        _ => return Err(unreadable()),
    };
    let mut plain = Vec::new();
    decoder.take(limit.0 as u64 + 1).read_to_end(&mut plain).map_err(|_| unreadable())?;
    if plain.len() > limit.0 { Err(Failure::TooLarge(limit)) } else { Ok(plain.into()) }
}
