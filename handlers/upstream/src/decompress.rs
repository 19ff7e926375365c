//! Undoing a reply's `Content-Encoding`.
//!
//! The gateway asks for no compression, which would cost both sides CPU, but some APIs compress anyway.

use std::io::{self, ErrorKind, Read};

use brotli_decompressor::BrotliDecoderParameter::BROTLI_DECODER_PARAM_LARGE_WINDOW;
use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};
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

/// Whether all of a body has arrived.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Whole,
    /// It is decoded as far as it goes.
    Start,
}

/// Decodes `body` on a blocking thread. `limit` holds for the output of each coding.
pub(crate) async fn decompress(
    body: Bytes,
    extent: Extent,
    headers: &HeaderMap,
    limit: Size,
) -> Result<Bytes, Failure> {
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
        let decoding = run_blocking(move || decode_all(&codings, body, extent, Size(max_bytes)));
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

fn decode_all(codings: &[String], mut body: Bytes, extent: Extent, limit: Size) -> Result<Bytes, Failure> {
    for coding in codings.iter().rev() {
        body = decode(coding, body, extent, limit)?;
    }
    Ok(body)
}

fn decode(coding: &str, body: Bytes, extent: Extent, limit: Size) -> Result<Bytes, Failure> {
    let undecodable = || Failure::Undecodable(excerpt(coding, 32).into_owned());
    let mut decoded = Vec::new();
    let outcome = match coding {
        // Some servers put a charset here.
        "" | "identity" | "none" | "utf-8" => return Ok(body),
        "gzip" | "x-gzip" => append(flate2::read::MultiGzDecoder::new(&body[..]), &mut decoded, limit),
        "deflate" if has_zlib_header(&body) => append(flate2::read::ZlibDecoder::new(&body[..]), &mut decoded, limit),
        // Some servers leave out zlib's wrapper (RFC 9110, section 8.4.1.2).
        "deflate" => append(flate2::read::DeflateDecoder::new(&body[..]), &mut decoded, limit),
        "br" => {
            let mut decoder = brotli_decompressor::Decompressor::new(&body[..], BROTLI_BUFFER_BYTES);
            // Large windows, of up to 1 GiB, are no part of the `br` coding.
            decoder.set_parameter(BROTLI_DECODER_PARAM_LARGE_WINDOW, 0);
            append(decoder, &mut decoded, limit)
        }
        "zstd" => append_zstd_frames(&body, &mut decoded, limit),
        _ => return Err(undecodable()),
    };
    if decoded.len() > limit.0 {
        return Err(Failure::TooLarge(limit));
    }
    if outcome.is_err() && extent == Extent::Whole {
        return Err(undecodable());
    }
    Ok(decoded.into())
}

/// Stops one byte after `limit`, which shows that the limit is passed.
fn append(decoder: impl Read, decoded: &mut Vec<u8>, limit: Size) -> io::Result<()> {
    let room = limit.0.saturating_sub(decoded.len()) as u64;
    decoder.take(room + 1).read_to_end(decoded)?;
    Ok(())
}

/// The two bytes name the method and the window, and are a multiple of 31 (RFC 1950, section 2.2).
fn has_zlib_header(body: &[u8]) -> bool {
    let &[method, flags, ..] = body else { return false };
    method & 0x8f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31)
}

fn append_zstd_frames(mut rest: &[u8], decoded: &mut Vec<u8>, limit: Size) -> io::Result<()> {
    // The frames share one window buffer.
    let mut decoder = FrameDecoder::new();
    decoder.set_max_window_size(MAX_ZSTD_WINDOW_BYTES);
    while !rest.is_empty() && decoded.len() <= limit.0 {
        // A skippable frame is a magic number, a length and that many bytes (RFC 8878, section 3.1.2).
        if let [0x50..=0x5f, 0x2a, 0x4d, 0x18, after_magic @ ..] = rest {
            let (length, content) = after_magic.split_first_chunk().ok_or(ErrorKind::UnexpectedEof)?;
            rest = content.get(u32::from_le_bytes(*length) as usize..).ok_or(ErrorKind::UnexpectedEof)?;
        } else {
            let frame = StreamingDecoder::new_with_decoder(&mut rest, &mut decoder).map_err(io::Error::other)?;
            append(frame, decoded, limit)?;
        }
    }
    Ok(())
}
