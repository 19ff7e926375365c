//! Percent-encoding of text that may be partly encoded already.

use percent_encoding::{AsciiSet, utf8_percent_encode};

/// Percent-encodes `text` by `set`, but not a `%` that already begins an escape.
pub(crate) fn encode_keeping_escapes(text: &str, set: &'static AsciiSet) -> String {
    let mut pieces = text.split('%');
    let first = pieces.next().unwrap_or_default();
    let mut encoded: String = utf8_percent_encode(first, set).collect();
    for piece in pieces {
        let is_escape = piece.as_bytes().get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
        encoded.push_str(if is_escape { "%" } else { "%25" });
        encoded.extend(utf8_percent_encode(piece, set));
    }
    encoded
}
