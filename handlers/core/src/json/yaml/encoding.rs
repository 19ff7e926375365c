//! Turning a file's bytes into text.

use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} is not valid UTF-8; save the file as UTF-8")]
pub struct EncodingError {
    line: usize,
}

/// Decodes a file's bytes as UTF-8, or as what its byte order mark says.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, EncodingError> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let index = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)).unwrap_or_default();
        return Err(EncodingError { line: index + 1 });
    }
    Ok(text)
}
