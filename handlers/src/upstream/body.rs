//! Reading a reply's body within a limit that also holds after decompression.

use std::io::Read;

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

use super::Failure;
use crate::settings::Size;

pub(super) async fn collect(response: &mut reqwest::Response, limit: Size) -> Result<Bytes, Failure> {
    let announced = response.content_length().unwrap_or_default();
    if announced > limit.0 as u64 {
        return Err(Failure::TooLarge(limit));
    }
    let mut all = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| Failure::Broken(Failure::cause(&error)))? {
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
pub(super) async fn decompress(headers: &HeaderMap, body: Bytes, limit: Size) -> Result<Bytes, Failure> {
    if body.is_empty() || !headers.contains_key(CONTENT_ENCODING) {
        return Ok(body);
    }
    let listed = headers.get_all(CONTENT_ENCODING).iter().flat_map(|value| value.to_str().unwrap_or("?").split(','));
    let codings: Vec<String> = listed.map(|coding| coding.trim().to_ascii_lowercase()).take(4).collect();
    let undo_all = move || codings.iter().rev().try_fold(body, |body, coding| undo(coding, body, limit));
    tokio::task::spawn_blocking(undo_all).await.map_err(|error| Failure::Broken(error.to_string()))?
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
