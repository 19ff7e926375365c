//! Where the values of JSON end, and putting masks in their place. Text that is cut short ends its last value.

use std::ops::Range;

use memchr::memchr2;

pub const MASK: &str = "[redacted]";

pub type Span = Range<usize>;

/// Where the string ends whose opening quote is at `start`.
pub fn string_end(json: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(offset) = json.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        if json[at + offset] == b'"' {
            return at + offset + 1;
        }
        at += offset + 2;
    }
    json.len()
}

pub fn value_end(json: &[u8], start: usize) -> usize {
    match json.get(start) {
        Some(b'"') => string_end(json, start),
        Some(b'{' | b'[') => container_end(json, start),
        _ => run_end(json, start, |byte| !is_punctuation(byte)),
    }
}

fn container_end(json: &[u8], start: usize) -> usize {
    let (mut at, mut depth) = (start, 0_usize);
    while let Some(byte) = json.get(at) {
        at = if *byte == b'"' { string_end(json, at) } else { at + 1 };
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => break,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
    at
}

/// Where a member's value starts, if what ends at `key_end` is its key.
pub fn value_after_key(json: &[u8], key_end: usize) -> Option<usize> {
    let skip_space = |start| run_end(json, start, |byte| byte.is_ascii_whitespace());
    let colon = skip_space(key_end);
    (json.get(colon) == Some(&b':')).then(|| skip_space(colon + 1))
}

/// Whether `byte` stands between values. Quotes are part of theirs.
pub fn is_punctuation(byte: u8) -> bool {
    matches!(byte, b'{' | b'}' | b'[' | b']' | b',' | b':') || byte.is_ascii_whitespace()
}

/// The first position from `start` on whose byte does not belong.
pub fn run_end(bytes: &[u8], start: usize, belongs: impl Fn(u8) -> bool) -> usize {
    start + bytes.iter().skip(start).take_while(|byte| belongs(**byte)).count()
}

/// A text with some spans replaced, from left to right. It is copied only from the first replacement on.
pub struct Edits<'a> {
    text: &'a str,
    edited: Option<String>,
    copied: usize,
}

impl<'a> Edits<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { text, edited: None, copied: 0 }
    }

    /// A span that overlaps the one before only widens that.
    pub fn replace(&mut self, span: Span, replacement: &str) {
        let edited = self.edited.get_or_insert_with(|| String::with_capacity(self.text.len() + replacement.len()));
        if let Some(kept) = self.text.get(self.copied..self.text.floor_char_boundary(span.start)) {
            edited.extend([kept, replacement]);
        }
        self.copied = self.copied.max(self.text.ceil_char_boundary(span.end));
    }

    /// `None` if nothing was replaced.
    pub fn finish(self) -> Option<String> {
        Some(self.edited? + &self.text[self.copied..])
    }
}
