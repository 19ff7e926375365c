//! The name that `Content-Disposition` gives to a download, by RFC 6266 and RFC 8187.

use encoding_rs::{Encoding, WINDOWS_1252};
use http::HeaderMap;
use http::header::CONTENT_DISPOSITION;
use percent_encoding::percent_decode_str;
use toolgate_core::json::is_invisible;

use crate::media_parameters::parameter;

/// The longest name that file systems take.
const MAX_BYTES: usize = 255;

/// A name without folders or control characters, so that a client may save a file under it.
pub(crate) fn file_name(headers: &HeaderMap) -> Option<String> {
    let bytes = headers.get(CONTENT_DISPOSITION)?.as_bytes();
    // The standard has Latin-1 here, and many servers send UTF-8.
    let header = match std::str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => WINDOWS_1252.decode_without_bom_handling(bytes).0,
    };
    let extended = parameter(&header, "filename*").and_then(|value| last_segment(&decode_extended(&value)?));
    extended.or_else(|| {
        let plain = &parameter(&header, "filename")?;
        // Browsers decode percent signs here too, and servers rely on it.
        last_segment(percent_decode_str(plain).decode_utf8().as_deref().unwrap_or(plain))
    })
}

/// Reads `charset'language'percent-encoded`.
fn decode_extended(value: &str) -> Option<String> {
    let (charset, rest) = value.split_once('\'')?;
    let (_, encoded) = rest.split_once('\'')?;
    let bytes: Vec<u8> = percent_decode_str(encoded).collect();
    let encoding = Encoding::for_label(charset.as_bytes())?;
    Some(encoding.decode_without_bom_handling_and_without_replacement(&bytes)?.into_owned())
}

pub(crate) fn last_segment(path: &str) -> Option<String> {
    let mut name = path.rsplit(['/', '\\']).next()?.to_owned();
    // A change of direction can disguise the extension.
    name.retain(|character| !character.is_control() && !is_invisible(character));
    // The end is kept, since it has the extension.
    let name = name[name.ceil_char_boundary(name.len().saturating_sub(MAX_BYTES))..].trim();
    if name.trim_matches('.').is_empty() { None } else { Some(name.to_owned()) }
}
