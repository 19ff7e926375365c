//! Reading a reply's body within a limit that also holds after decompression.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_ENCODING;
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Body;

use super::{Failure, Reply};
use crate::settings::Size;

/// A reply whose body has yet to be read.
pub struct Streaming {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: reqwest::Response,
    secrets: Vec<Arc<str>>,
}

impl From<reqwest::Response> for Streaming {
    fn from(mut response: reqwest::Response) -> Self {
        Self {
            status: response.status(),
            headers: std::mem::take(response.headers_mut()),
            body: response,
            secrets: Vec::new(),
        }
    }
}

impl Streaming {
    pub(super) fn hiding(self, secrets: Vec<Arc<str>>) -> Self {
        Self { secrets, ..self }
    }

    /// Nothing is lost if the future is dropped.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        self.body.chunk().await.map_err(|error| Failure::Broken(Failure::cause(&error)))
    }

    /// A whole message from this reply, without the request's secrets.
    pub fn masked(&self, message: Bytes) -> Bytes {
        super::mask(message, &self.secrets)
    }

    /// The body, without the request's secrets.
    pub async fn whole(mut self, limit: Size) -> Result<Bytes, Failure> {
        let secrets = std::mem::take(&mut self.secrets);
        let mut reply = self.into_reply(limit).await?;
        decompress(&mut reply, limit).await.map(|()| super::mask(reply.body, &secrets))
    }

    /// The body is as it came.
    pub(super) async fn into_reply(self, limit: Size) -> Result<Reply, Failure> {
        Ok(Reply {
            status: self.status,
            headers: self.headers,
            body: collect(reqwest::Body::from(self.body), limit).await?,
        })
    }
}

pub(super) async fn collect<B>(mut body: B, limit: Size) -> Result<Bytes, Failure>
where
    B: Body<Data = Bytes, Error: std::error::Error + 'static> + Unpin,
{
    let announced = body.size_hint().exact().unwrap_or_default();
    if announced > limit.0 as u64 {
        return Err(Failure::TooLarge(limit));
    }
    let mut all = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame.map_err(|error| Failure::Broken(Failure::cause(&error)))?.into_data() else { continue };
        if all.is_empty() && chunk.len() as u64 == announced {
            return Ok(chunk);
        }
        if all.len() + chunk.len() > limit.0 {
            return Err(Failure::TooLarge(limit));
        }
        all.reserve((announced as usize).saturating_sub(all.len()));
        all.extend_from_slice(&chunk);
    }
    Ok(all.into())
}

/// The gateway asks for no compression, which would cost both sides CPU, but some APIs compress anyway.
pub(super) async fn decompress(reply: &mut Reply, limit: Size) -> Result<(), Failure> {
    if reply.body.is_empty() || !reply.headers.contains_key(CONTENT_ENCODING) {
        return Ok(());
    }
    let listed =
        reply.headers.get_all(CONTENT_ENCODING).iter().flat_map(|value| value.to_str().unwrap_or("?").split(','));
    let codings: Vec<String> = listed.map(|coding| coding.trim().to_ascii_lowercase()).take(4).collect();
    let body = std::mem::take(&mut reply.body);
    let undo_all = move || codings.iter().rev().try_fold(body, |body, coding| undo(coding, body, limit));
    reply.body = tokio::task::spawn_blocking(undo_all).await.map_err(|error| Failure::Broken(error.to_string()))??;
    Ok(())
}

fn undo(coding: &str, body: Bytes, limit: Size) -> Result<Bytes, Failure> {
    let unreadable = || Failure::Undecodable(crate::json::excerpt(coding, 32).into_owned());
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
