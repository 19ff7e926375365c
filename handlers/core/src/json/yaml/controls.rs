//! Getting control characters past the parser, which refuses them. A wrong encoding leaves them in many published specs.
//!
//! Each is replaced by a private-use character before parsing, and put back in the JSON.

use bytes::Bytes;

const FIRST_STAND_IN: u32 = 0x10_FD00;
/// A stand-in is longer than its character. A file with more than these is no text, and is left for the parser to refuse.
const MAX_CONTROLS: usize = 100_000;

/// `text` with stand-ins. It is `None` if it needs none, or cannot have them.
pub(super) fn replaced(text: &str) -> Option<String> {
    let count = text.chars().filter(|character| stand_in_for(*character).is_some()).count();
    if count == 0 || count > MAX_CONTROLS || text.chars().any(|character| original_of(character).is_some()) {
        return None;
    }
    Some(text.chars().map(|character| stand_in_for(character).unwrap_or(character)).collect())
}

/// Stand-ins can only be inside the strings of `json`, so each becomes an escape.
pub(super) fn restored(json: &[u8]) -> Bytes {
    let mut restored = String::with_capacity(json.len());
    for character in String::from_utf8_lossy(json).chars() {
        match original_of(character) {
            Some(code) => restored += &format!("\\u{code:04x}"),
            None => restored.push(character),
        }
    }
    restored.into()
}

/// NUL has none, as it shows that a file is binary or UTF-16.
fn stand_in_for(character: char) -> Option<char> {
    match u32::from(character) {
        code @ (0x01..=0x08 | 0x0B | 0x0C | 0x0E..=0x1F | 0x7F..=0x84 | 0x86..=0x9F | 0xFFFE | 0xFFFF) => {
            char::from_u32(FIRST_STAND_IN + (code & 0xFF))
        }
        _ => None,
    }
}

fn original_of(stand_in: char) -> Option<u32> {
    match u32::from(stand_in).checked_sub(FIRST_STAND_IN)? {
        code @ 0x01..=0x9F => Some(code),
        low @ (0xFE | 0xFF) => Some(0xFF00 + low),
        _ => None,
    }
}
