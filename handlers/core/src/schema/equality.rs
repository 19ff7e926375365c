//! Equality as JSON Schema has it: `1` is `1.0`, and the order of keys does not count.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::RandomState;
use serde_json::{Number, Value};

use crate::budget;
use crate::json::{Kind, Node};

/// What hashing or comparing one node costs in steps, and how many bytes of a scalar cost one more.
const STEPS_PER_NODE: usize = 3;
const BYTES_PER_STEP: usize = 16;

/// A number in a form in which equal ones are the same.
#[derive(PartialEq, Hash)]
enum Exact {
    Whole(i128),
    /// The bits of a float.
    Other(u64),
}

impl Exact {
    fn of(number: &Number) -> Self {
        if let Some(whole) = number.as_i128() {
            return Self::Whole(whole);
        }
        let float = number.as_f64().unwrap_or_default();
        if float.fract() == 0.0 && float.abs() < 1e30 {
            Self::Whole(float as i128)
        } else {
            Self::Other(float.to_bits())
        }
    }

    fn of_node(node: Node<'_>) -> Option<Self> {
        node.as_number().as_ref().map(Self::of)
    }
}

fn can_visit(node: Node<'_>) -> bool {
    budget::spend(STEPS_PER_NODE + node.scalar_text().len() / BYTES_PER_STEP).is_ok()
}

/// This reads no more of `node` than `expected` has.
pub(super) fn equals_value(node: Node<'_>, expected: &Value) -> bool {
    if !can_visit(node) {
        return false;
    }
    match expected {
        Value::Null => node.is_null(),
        Value::Bool(flag) => node.as_bool() == Some(*flag),
        Value::Number(number) => Exact::of_node(node) == Some(Exact::of(number)),
        Value::String(text) => node.is_str(text),
        Value::Array(items) => {
            node.kind() == Kind::Array
                && node.items().take(items.len() + 1).count() == items.len()
                && node.items().zip(items).all(|(item, expected)| equals_value(item, expected))
        }
        Value::Object(members) => {
            node.kind() == Kind::Object
                && node.entries().take(members.len() + 1).count() == members.len()
                && members.iter().all(|(key, expected)| node.get(key).is_some_and(|own| equals_value(own, expected)))
        }
    }
}

/// Whether no two items of `array` are equal, in n log n.
pub(super) fn are_distinct(array: Node<'_>) -> bool {
    // The seed is random, so that no caller can choose items whose hashes collide.
    let state = RandomState::default();
    let mut hashes = Vec::new();
    for item in array.items() {
        hashes.push(hash_of(item, &state));
        // Items that differ take several bytes each, so stopping at an early repeat keeps the list small.
        let is_time_to_look = hashes.len() >= 1024 && hashes.len().is_power_of_two();
        if budget::is_spent() || (is_time_to_look && has_repeat(array, &mut hashes, &state)) {
            return false;
        }
    }
    !has_repeat(array, &mut hashes, &state)
}

/// Whether one of the `hashes` comes twice because two items of `array` are equal.
fn has_repeat(array: Node<'_>, hashes: &mut [u64], state: &RandomState) -> bool {
    hashes.sort_unstable();
    hashes.chunk_by(u64::eq).filter(|run| run.len() > 1).any(|run| {
        let mut earlier = Vec::new();
        for item in array.items().filter(|item| hash_of(*item, state) == run[0]) {
            if budget::is_spent() || earlier.iter().any(|other| are_equal(item, *other)) {
                return true;
            }
            earlier.push(item);
        }
        false
    })
}

fn hash_of(node: Node<'_>, state: &RandomState) -> u64 {
    if !can_visit(node) {
        return 0;
    }
    let mut hasher = state.build_hasher();
    hasher.write_u8(node.kind() as u8);
    match node.kind() {
        Kind::Null | Kind::Boolean => node.as_bool().hash(&mut hasher),
        Kind::Number => Exact::of_node(node).hash(&mut hasher),
        Kind::String => node.as_str().hash(&mut hasher),
        Kind::Array => node.items().for_each(|item| hasher.write_u64(hash_of(item, state))),
        Kind::Object => {
            // A sum is the same in any order.
            let members =
                node.entries().map(|(key, value)| state.hash_one((hash_of(key, state), hash_of(value, state))));
            hasher.write_u64(members.fold(0, u64::wrapping_add));
        }
    }
    hasher.finish()
}

fn are_equal(a: Node<'_>, b: Node<'_>) -> bool {
    if a.kind() != b.kind() || a.node_count() != b.node_count() || !can_visit(a) {
        return false;
    }
    // With as many nodes in all, neither has items or members left when those of the other have all matched.
    match a.kind() {
        Kind::Null | Kind::Boolean => a.as_bool() == b.as_bool(),
        Kind::Number => Exact::of_node(a) == Exact::of_node(b),
        Kind::String => a.as_str() == b.as_str(),
        Kind::Array => a.items().zip(b.items()).all(|(a, b)| are_equal(a, b)),
        Kind::Object => {
            a.sorted_entries().zip(b.sorted_entries()).all(|(a, b)| are_equal(a.0, b.0) && are_equal(a.1, b.1))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Document;

    #[test]
    fn items_are_equal_however_they_are_written() {
        let is_unique = |text: &'static str| are_distinct(Document::parse(&text.into(), 8).unwrap().root());
        for repeats in ["[1, 1.0]", "[0, -0.0]", r#"["a", "\u0061"]"#, r#"[{"a":1,"b":[2]}, 0, {"b":[2e0],"a":1}]"#] {
            assert!(!is_unique(repeats), "{repeats}");
        }
        for distinct in
            ["[]", "[0, false, null, [], {}]", "[[[],[]], [[[]]]]", "[9007199254740993, 9007199254740992.0]"]
        {
            assert!(is_unique(distinct), "{distinct}");
        }
    }
}
