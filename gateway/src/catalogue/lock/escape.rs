//! Escaping invisible characters in JSON, so that a reviewer sees every character that a model would read.

use std::io::{self, Write};

use toolgate_core::json::is_invisible;

const ASCII_DELETE: u8 = 0x7f;

pub(super) fn escape_invisible(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if is_invisible(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                escaped.push_str(&format!("\\u{unit:04x}"));
            }
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Applies [`escape_invisible`] to each write. That is enough, because the serializer never splits a character.
pub(super) struct EscapingWriter<W>(pub W);

impl<W: Write> Write for EscapingWriter<W> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        if json.iter().all(|byte| *byte < ASCII_DELETE) {
            self.0.write_all(json)?;
        } else {
            self.0.write_all(escape_invisible(&String::from_utf8_lossy(json)).as_bytes())?;
        }
        Ok(json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
