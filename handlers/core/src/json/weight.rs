//! What JSON costs as a tree, counted in nodes, and how many of them a source's schemas may take.
//!
//! Each value is a node. Whatever is built from a value may keep the pointer to it, so a long pointer counts as more.

use serde_json::Value;

use super::access::{items, members};

/// About what a node takes in a tree. This much of anything else counts as one too.
pub const NODE_BYTES: usize = 256;
/// Even a small `spec_size` leaves room for any ordinary spec of that size.
const MIN_NODES: usize = 1 << 18;
const SPEC_BYTES_PER_NODE: usize = 512;
const STEPS_PER_NODE: usize = 1024;
/// No parser here builds a tree that is deeper.
const MAX_DEPTH: usize = 128;

/// The bounds on one source that follow from `limits.spec_size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeLimits {
    /// What may be held for all of its tools.
    pub source: usize,
    /// What one tool may be made from, or compile to.
    pub tool: usize,
    /// The steps of the [budget](crate::budget) that loading it may take.
    pub steps: usize,
}

impl NodeLimits {
    pub fn new(spec_bytes: usize) -> Self {
        let source = MIN_NODES + spec_bytes / SPEC_BYTES_PER_NODE;
        Self { source, tool: source / 4, steps: source.saturating_mul(STEPS_PER_NODE) }
    }
}

/// The weight of one node that holds `bytes`.
pub fn of_bytes(bytes: usize) -> usize {
    1 + bytes / NODE_BYTES
}

/// The weight of `value`, with its strings.
pub fn of_value(value: &Value) -> usize {
    below(0, value)
}

fn below(pointer_bytes: usize, value: &Value) -> usize {
    let of_items: usize = items(value).iter().map(|item| below(pointer_bytes + 2, item)).sum();
    let of_members: usize = members(value).map(|(key, member)| below(pointer_bytes + 1 + key.len(), member)).sum();
    of_bytes(pointer_bytes + value.as_str().map_or(0, str::len)) + of_items + of_members
}

/// What parsing well-formed `text` would add to the text itself, if it stands at a pointer of `pointer_bytes`.
pub fn of_text(text: &[u8], pointer_bytes: usize) -> usize {
    let mut weight = of_bytes(pointer_bytes);
    // The pointer's length and the closing bracket of each open container.
    let mut open: Vec<(usize, u8)> = Vec::new();
    let mut current = pointer_bytes;
    let mut string_bytes = 0;
    let mut starts_item = false;
    let mut index = 0;
    while let Some(&byte) = text.get(index) {
        index += 1;
        if byte <= b' ' {
            continue;
        }
        if std::mem::take(&mut starts_item) && byte != b']' {
            current = open.last().map_or(0, |(outer, _)| outer + 2);
            weight += of_bytes(current);
        }
        match byte {
            b'"' => {
                string_bytes = string_length(&text[index..]);
                index += string_bytes + 1;
            }
            b':' => {
                current = open.last().map_or(0, |(outer, _)| outer + 1 + string_bytes);
                weight += of_bytes(current);
            }
            b'[' | b'{' if open.len() == MAX_DEPTH => break,
            b'[' => {
                open.push((current, b']'));
                starts_item = true;
            }
            b'{' => open.push((current, b'}')),
            b']' | b'}' => drop(open.pop()),
            b',' => starts_item = matches!(open.last(), Some((_, b']'))),
            _ => {}
        }
    }
    weight
}

/// `text` starts after a string's opening quote.
fn string_length(text: &[u8]) -> usize {
    let mut length = 0;
    while let Some(&byte) = text.get(length)
        && byte != b'"'
    {
        length += if byte == b'\\' { 2 } else { 1 };
    }
    length
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_weighs_what_its_tree_does() {
        for (value, wanted) in [
            (json!(1), 1),
            (json!([[], {}, [0, "a,\":[\\"], {"k": [null]}]), 9),
            (json!({"k".repeat(NODE_BYTES): [1, 2, 3], "short": 1}), 10),
        ] {
            assert_eq!(of_value(&value), wanted, "{value}");
            assert_eq!(of_text(format!("{value:#}").as_bytes(), 0), wanted, "{value}");
        }
    }
}
