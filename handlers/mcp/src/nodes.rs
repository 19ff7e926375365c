//! Limits on the number of values in a server's JSON. A tree takes hundreds of bytes for each, however short its text.

use serde_json::Value;

use crate::error::McpError;

/// For a notification, a request, an error or a handshake. Their trees may be held for long.
pub(crate) const MAX_MESSAGE_NODES: usize = 20_000;
/// For the parts of a result that are looked into, and for one item of a list.
pub(crate) const MAX_RESULT_NODES: usize = 100_000;

/// Builds the tree of `text`, unless it has more than `limit` values.
pub(crate) fn parse(text: &[u8], limit: usize) -> Result<Value, McpError> {
    check(text, limit)?;
    serde_json::from_slice(text).map_err(|_| McpError::Malformed("JSON that cannot be read"))
}

pub(crate) fn check(text: &[u8], limit: usize) -> Result<(), McpError> {
    check_to_depth(text, usize::MAX, limit)
}

/// Checks only the values that are within at most `depth` arrays and objects.
pub(crate) fn check_to_depth(text: &[u8], depth: usize, limit: usize) -> Result<(), McpError> {
    // Each value takes a byte at least, so a short text need not be read.
    if text.len() > limit && count(text, depth, limit) > limit { Err(McpError::TooManyNodes(limit)) } else { Ok(()) }
}

/// Counts the values down to `max_depth`, and stops once they are more than `limit`.
pub(crate) fn count(text: &[u8], max_depth: usize, limit: usize) -> usize {
    let mut nodes = 1;
    let mut depth = 0_usize;
    let mut rest = text;
    while nodes <= limit
        && let Some((byte, after)) = rest.split_first()
    {
        rest = after;
        match byte {
            b'"' => rest = after_string(rest),
            b'[' | b'{' => {
                depth += 1;
                let is_empty = matches!(rest.trim_ascii_start().first(), Some(b']' | b'}'));
                if !is_empty && depth <= max_depth {
                    nodes += 1;
                }
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' if depth <= max_depth => nodes += 1,
            _ => {}
        }
    }
    nodes
}

/// What follows a string, given what follows its opening quote.
fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(position) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[position] == b'"' {
            return &rest[position + 1..];
        }
        rest = rest.get(position + 2..).unwrap_or_default();
    }
    &[]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_counts_once_and_text_counts_for_nothing() {
        let text = br#"{"a,[": [1, [ ], {"b": "\",{\\"}], "c": {}}"#;
        assert_eq!([0, 1, 2, 3].map(|depth| count(text, depth, 100)), [1, 3, 6, 7]);
        assert!(parse(text, 7).is_ok());
        assert!(matches!(parse(text, 6), Err(McpError::TooManyNodes(6))));
    }
}
