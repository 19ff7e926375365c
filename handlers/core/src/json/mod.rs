//! JSON as the gateway reads and passes it: strictly from callers, unchanged from upstreams.

mod quote;
mod reader;
mod text;
pub mod yaml;

use std::borrow::Cow;

pub use reader::{JsonError, Kind, Reader};
use serde_json::Value;
pub use text::JsonText;

/// The escaper reserves six bytes for each that it is given, so long text is given to it in pieces.
const ESCAPED_AT_ONCE: usize = 8 * 1024;

/// Appends `text` as a quoted JSON string.
pub fn push_string(out: &mut Vec<u8>, text: &str) {
    let (first, mut rest) = text.split_at(text.floor_char_boundary(ESCAPED_AT_ONCE));
    json_escape_simd::escape_into(first, out);
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(ESCAPED_AT_ONCE));
        // The piece's opening quote lands on the last byte before the previous closing one, which is then put back.
        let seam = out.len() - 2;
        let covered = out[seam];
        out.truncate(seam);
        json_escape_simd::escape_into(piece, out);
        out[seam] = covered;
        rest = after;
    }
}

/// Appends `value` as compact JSON.
pub fn push_value(out: &mut Vec<u8>, value: &Value) {
    // Neither a `Value` nor a `Vec` can fail here.
    let _ = serde_json::to_writer(out, value);
}

/// JSON text as one line, with its end. In JSON, a raw line break can only be white space.
pub fn as_line(json: &[u8]) -> Vec<u8> {
    let mut line = [json, b"\n"].concat();
    for position in memchr::memchr2_iter(b'\n', b'\r', json) {
        line[position] = b' ';
    }
    line
}

/// Whether `character` could hide or reorder what a person reads.
pub fn is_invisible(character: char) -> bool {
    matches!(character, '\u{7f}'..='\u{9f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
}

/// The length of `value` as compact JSON.
pub fn size_of(value: &Value) -> usize {
    struct Counter(usize);
    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    let _ = serde_json::to_writer(&mut counter, value);
    counter.0
}

/// The items of an array; nothing for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The members of an object; nothing for any other value.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The strings of an array, or a lone string.
pub fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_str().into_iter().chain(items(value).iter().filter_map(Value::as_str))
}

/// A value where only text fits. An array or an object is written as JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        // Unlike JSON, this writes 2.0 as 2 and never uses an exponent.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string().into(),
        other => other.to_string().into(),
    }
}

/// The start of `text`, for quoting other people's words in a message.
pub fn excerpt(text: &str, most_bytes: usize) -> Cow<'_, str> {
    if text.len() <= most_bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(most_bytes)]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_is_escaped_as_one_string() {
        let text = "é\"\\\n\u{1}海a".repeat(10_000);
        let mut out = b"x".to_vec();
        push_string(&mut out, &text);
        assert_eq!(serde_json::from_slice::<String>(&out[1..]).unwrap(), text);
    }
}
