//! What else a scalar may have been meant as. Only an exact spelling counts, and no digit is ever changed.

use serde_json::Value;

use super::shape::AskedFor;
use crate::budget;
use crate::json::{Document, Kind, Node};

const STEPS_TO_PARSE: usize = 20;
const PARSED_BYTES_PER_STEP: usize = 2;

/// The number, boolean, array or object that a string spells, or the string that spells a number or a boolean.
pub(super) fn other_reading(scalar: Node<'_>, asked_for: &AskedFor, max_depth: usize) -> Option<Document> {
    budget::spend(STEPS_TO_PARSE + scalar.text().len() / PARSED_BYTES_PER_STEP).ok()?;
    match scalar.kind() {
        Kind::String => unquoted(scalar, asked_for, max_depth),
        // Whether `1e3` is "1e3" or "1000" is anyone's guess, and a client that writes it may have rounded.
        Kind::Number if scalar.text().iter().any(|byte| matches!(byte, b'e' | b'E')) => None,
        Kind::Number if asked_for.number_as_text => quoted(scalar),
        Kind::Boolean if asked_for.boolean_as_text => quoted(scalar),
        _ => None,
    }
}

fn unquoted(string: Node<'_>, asked_for: &AskedFor, max_depth: usize) -> Option<Document> {
    let text = string.as_str()?;
    let is_container = text.trim_ascii_start().starts_with(['{', '[']);
    let is_number = text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && text.ends_with(|last: char| last.is_ascii_digit());
    let is_boolean = text == "true" || text == "false";
    if is_container || (is_number && asked_for.number) || (is_boolean && asked_for.boolean) {
        Document::parse(&text.into_owned().into(), max_depth).ok()
    } else {
        None
    }
}

fn quoted(scalar: Node<'_>) -> Option<Document> {
    Some(Document::from(&Value::from(str::from_utf8(scalar.text()).ok()?)))
}

/// This builds no index, which for JSON in a string could be large.
pub(super) fn kind_of(document: &Document) -> Kind {
    match document.text().first() {
        Some(b'{') => Kind::Object,
        Some(b'[') => Kind::Array,
        _ => document.root().kind(),
    }
}
