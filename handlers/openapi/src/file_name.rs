//! The name that `Content-Disposition` gives to a download, by RFC 6266 and RFC 8187.

use encoding_rs::{Encoding, WINDOWS_1252};
use http::HeaderMap;
use http::header::CONTENT_DISPOSITION;
use percent_encoding::percent_decode_str;
use toolgate_core::json::is_invisible;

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
    let parameters = parameters(&header);
    let find = |wanted: &str| parameters.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
    let extended = find("filename*").and_then(|(_, value)| last_segment(&decode_extended(value)?));
    extended.or_else(|| {
        let (_, plain) = find("filename")?;
        // Browsers decode percent signs here too, and servers rely on it.
        last_segment(percent_decode_str(plain).decode_utf8().as_deref().unwrap_or(plain))
    })
}

/// Each name with its value, unquoted.
fn parameters(header: &str) -> Vec<(&str, String)> {
    let mut parameters = Vec::new();
    let mut rest = header;
    while let Some((before, after)) = rest.split_once('=') {
        let name = before.rsplit(';').next().unwrap_or_default().trim();
        let value;
        (value, rest) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => unquote(quoted),
            None => {
                let (token, rest) = after.split_once(';').unwrap_or((after, ""));
                (token.to_owned(), rest)
            }
        };
        parameters.push((name, value));
    }
    parameters
}

/// The text up to the closing quote, and what follows that. Any other backslash is taken for that of a Windows path.
fn unquote(text: &str) -> (String, &str) {
    let mut value = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' if characters.as_str().starts_with(['"', '\\']) => value.extend(characters.next()),
            other => value.push(other),
        }
    }
    (value, characters.as_str())
}

/// Reads `charset'language'percent-encoded`.
fn decode_extended(value: &str) -> Option<String> {
    let (charset, rest) = value.split_once('\'')?;
    let (_, encoded) = rest.split_once('\'')?;
    let bytes: Vec<u8> = percent_decode_str(encoded).collect();
    let encoding = Encoding::for_label(charset.as_bytes())?;
    Some(encoding.decode_without_bom_handling_and_without_replacement(&bytes)?.into_owned())
}

fn last_segment(path: &str) -> Option<String> {
    let mut name = path.rsplit(['/', '\\']).next()?.to_owned();
    // A change of direction can disguise the extension.
    name.retain(|character| !character.is_control() && !is_invisible(character));
    // The end is kept, since it has the extension.
    let name = name[name.ceil_char_boundary(name.len().saturating_sub(MAX_BYTES))..].trim();
    if name.trim_matches('.').is_empty() { None } else { Some(name.to_owned()) }
}
