//! Undoing a reply's `Content-Encoding`.
//!
//! The gateway asks for no compression, which would cost both sides CPU, but some APIs compress anyway.

use std::io::Read;

use brotli_decompressor::BrotliDecoderParameter::BROTLI_DECODER_PARAM_LARGE_WINDOW;
use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use ruzstd::decoding::StreamingDecoder;
use toolgate_core::json::excerpt;
use toolgate_core::memory::{Reservation, run_blocking};
use toolgate_core::settings::Size;

use crate::failure::Failure;
use crate::room::Room;

const MAX_CODINGS: usize = 4;
const TYPICAL_RATIO: usize = 12;
const MIN_GUESS_BYTES: usize = 64 * 1024;
const BROTLI_BUFFER_BYTES: usize = 8192;
/// The most that RFC 9659 allows. A decoder fills its window before it gives any output, so no other limit bounds it.
const MAX_ZSTD_WINDOW_BYTES: u64 = 8 << 20;
/// What a decoder of Brotli or Zstandard can hold besides its output.
const WINDOW_BUFFER_BYTES: usize = 16 << 20;

/// Decodes `body` on a blocking thread. `limit` holds for the output of each coding.
pub(crate) async fn decompress(body: Bytes, headers: &HeaderMap, limit: Size) -> Result<Bytes, Failure> {
    let codings = content_codings(headers);
    if codings.iter().any(|coding| coding == "br" || coding == "zstd")
        && let Some(reservation) = Reservation::current()
    {
        reservation.grow(WINDOW_BUFFER_BYTES).await.map_err(|_| Failure::NoRoom)?;
    }
    let mut room = Room::default();
    // The decoded size is not known, so it is guessed. The tries that are too small cost a third of the last at most.
    let mut guess = body.len().saturating_mul(TYPICAL_RATIO).max(MIN_GUESS_BYTES);
    loop {
        let max_bytes = guess.min(limit.0);
        room.make(max_bytes).await?;
        let codings = codings.clone();
        let body = body.clone();
        let decoding = run_blocking(move || decode_all(&codings, body, Size(max_bytes)));
        match decoding.await.map_err(|error| Failure::Broken(error.to_string()))? {
            Err(Failure::TooLarge(_)) if max_bytes < limit.0 => guess = guess.saturating_mul(4),
            outcome => return outcome,
        }
    }
}

/// The codings in the order in which the service applied them.
fn content_codings(headers: &HeaderMap) -> Vec<String> {
    headers
        .get_all(CONTENT_ENCODING)
        .iter()
        .flat_map(|value| value.to_str().unwrap_or("?").split(','))
        .map(|coding| coding.trim().to_ascii_lowercase())
        .take(MAX_CODINGS)
        .collect()
}

fn decode_all(codings: &[String], mut body: Bytes, limit: Size) -> Result<Bytes, Failure> {
    for coding in codings.iter().rev() {
        body = decode(coding, body, limit)?;
    }
    Ok(body)
}

fn decode(coding: &str, body: Bytes, limit: Size) -> Result<Bytes, Failure> {
    let undecodable = || Failure::Undecodable(excerpt(coding, 32).into_owned());
    let decoder: Box<dyn Read> = match coding {
        // Some servers put a charset here.
        "" | "identity" | "none" | "utf-8" => return Ok(body),
        "gzip" | "x-gzip" => Box::new(flate2::read::MultiGzDecoder::new(&body[..])),
        "deflate" => Box::new(flate2::read::ZlibDecoder::new(&body[..])),
        "br" => {
            let mut decoder = brotli_decompressor::Decompressor::new(&body[..], BROTLI_BUFFER_BYTES);
            // Large windows, of up to 1 GiB, are no part of the `br` coding.
            decoder.set_parameter(BROTLI_DECODER_PARAM_LARGE_WINDOW, 0);
            Box::new(decoder)
        }
        "zstd" => Box::new(
            StreamingDecoder::new_with_max_window_size(&body[..], MAX_ZSTD_WINDOW_BYTES).map_err(|_| undecodable())?,
        ),
        _ => return Err(undecodable()),
    };
    let mut decoded = Vec::new();
    // One byte more than the limit shows that the limit is passed.
    decoder.take(limit.0 as u64 + 1).read_to_end(&mut decoded).map_err(|_| undecodable())?;
    if decoded.len() > limit.0 {
        return Err(Failure::TooLarge(limit));
    }
    Ok(decoded.into())
}
