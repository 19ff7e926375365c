//! Writing JSON into a buffer.

use std::io;

use serde_json::Value;

/// The escaper reserves six bytes for each that it is given, so long text is given to it in pieces of this size.
const MAX_PIECE_BYTES: usize = 8 * 1024;

/// Appends `text` as a quoted JSON string.
pub fn push_string(out: &mut Vec<u8>, text: &str) {
    let (first, mut rest) = split_first_piece(text);
    json_escape_simd::escape_into(first, out);
    while !rest.is_empty() {
        let (piece, after) = split_first_piece(rest);
        // The escaper puts quotes around every piece. To join two, the closing quote and the byte before it are
        // removed. The next opening quote then lands where that byte was, and is overwritten with it.
        let last_position = out.len() - 2;
        let last_byte = out[last_position];
        out.truncate(last_position);
        json_escape_simd::escape_into(piece, out);
        out[last_position] = last_byte;
        rest = after;
    }
}

#[inline]
fn split_first_piece(text: &str) -> (&str, &str) {
    text.split_at(text.floor_char_boundary(MAX_PIECE_BYTES))
}

/// Appends `value` as compact JSON.
pub fn push_value(out: &mut Vec<u8>, value: &Value) {
    // Neither serializing a `Value` nor writing to a `Vec` can fail.
    let _ = serde_json::to_writer(out, value);
}

/// JSON text as one line that ends in a line feed. A raw line break in JSON is only white space, so it becomes a space.
pub fn as_line(json: &[u8]) -> Vec<u8> {
    let mut line = [json, b"\n"].concat();
    for position in memchr::memchr2_iter(b'\n', b'\r', json) {
        line[position] = b' ';
    }
    line
}

/// The length of `value` as compact JSON.
pub fn size_of(value: &Value) -> usize {
    let mut counter = ByteCounter { count: 0 };
    // Neither serializing a `Value` nor counting can fail.
    let _ = serde_json::to_writer(&mut counter, value);
    counter.count
}

struct ByteCounter {
    count: usize,
}

impl io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.count += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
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
