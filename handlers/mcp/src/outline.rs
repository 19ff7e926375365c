//! What is kept of a message that is too large to keep: enough to tell which request it answers.

use bytes::Bytes;

const MAX_OUTLINE_BYTES: usize = 64 << 10;
const MAX_STRING_BYTES: usize = 256;

/// Takes a message or a batch in pieces, and keeps the messages' own members. An array or an object among those becomes
/// `0`, and a long string becomes empty. The id may stand anywhere, so it cannot be taken from the first bytes.
#[derive(Default)]
pub(crate) struct Outline {
    kept: Vec<u8>,
    depth: usize,
    place: Place,
    /// Where the content of the latest string begins in `kept`.
    string_start: usize,
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Structure,
    String,
    Escape,
}

impl Outline {
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match (self.place, byte) {
                (Place::Structure, _) => self.take_structure(byte),
                (Place::String, b'"') => self.end_string(),
                (Place::String, b'\\') => self.take_text(byte, Place::Escape),
                (Place::String | Place::Escape, _) => self.take_text(byte, Place::String),
            }
        }
    }

    pub fn finish(self) -> Bytes {
        self.kept.into()
    }

    fn take_structure(&mut self, byte: u8) {
        match byte {
            b'[' | b'{' => {
                self.keep(if self.depth < self.kept_depth() { byte } else { b'0' });
                self.depth += 1;
            }
            b']' | b'}' => {
                self.keep(byte);
                self.depth = self.depth.saturating_sub(1);
            }
            b'"' => {
                self.keep(byte);
                self.string_start = self.kept.len();
                self.place = Place::String;
            }
            _ if byte.is_ascii_whitespace() => {}
            _ => self.keep(byte),
        }
    }

    fn take_text(&mut self, byte: u8, next: Place) {
        if self.kept.len() - self.string_start < MAX_STRING_BYTES {
            self.keep(byte);
        }
        self.place = next;
    }

    fn end_string(&mut self) {
        if self.kept.len() - self.string_start == MAX_STRING_BYTES {
            self.kept.truncate(self.string_start);
        }
        self.keep(b'"');
        self.place = Place::Structure;
    }

    fn kept_depth(&self) -> usize {
        if self.kept.first() == Some(&b'[') { 2 } else { 1 }
    }

    fn keep(&mut self, byte: u8) {
        if self.depth <= self.kept_depth() && self.kept.len() < MAX_OUTLINE_BYTES {
            self.kept.push(byte);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_members_of_the_message_itself_are_kept() {
        let message = format!(r#"{{"result": {{"id": 1, "a": ["}}\"\\"]}}, "b": "{}", "id": 7}}"#, r"\\".repeat(999));
        let kept = r#"{"result":0,"b":"","id":7}"#;
        for (text, expected) in
            [(format!(" [{message}, {message}]"), format!("[{kept},{kept}]")), (message, kept.into())]
        {
            let mut outline = Outline::default();
            text.as_bytes().chunks(3).for_each(|piece| outline.feed(piece));
            assert_eq!(outline.finish(), expected);
        }
    }
}
