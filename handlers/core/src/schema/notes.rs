//! Making an output schema admit the gateway's notes.

use serde_json::{Value, json};

use super::keywords::in_place;
use super::wrap::move_below;
use crate::result::{NOTES_KEY, SPARE_NOTES_KEY};

/// These judge the members that `properties` does not name.
const CLOSING_KEYWORDS: [&str; 2] = ["additionalProperties", "unevaluatedProperties"];
/// With any of these, one more member may change whether an object fits.
const COUNTING_KEYWORDS: [&str; 9] = [
    "propertyNames",
    "patternProperties",
    "minProperties",
    "maxProperties",
    "const",
    "enum",
    "dependencies",
    "$dynamicRef",
    "$recursiveRef",
];
/// A schema with more parts, or with a cycle of references, is taken to refuse notes.
const MAX_PARTS: usize = 256;

/// The schema of a result that may have notes, given that of its value. Most schemas admit them as they are.
pub(crate) fn admit_notes(mut schema: Value) -> Value {
    if schema["type"] != "object" || !is_open_below_root(&schema) {
        return or_with_notes(schema);
    }
    if !is_closed(&schema) {
        return schema;
    }
    let admits_others = CLOSING_KEYWORDS.iter().any(|keyword| schema[*keyword].is_object());
    if admits_others || !schema["properties"].is_object() {
        return or_with_notes(schema);
    }
    schema["properties"][NOTES_KEY] = json!({"type": "array", "items": {"type": "string"}});
    schema
}

fn is_closed(schema: &Value) -> bool {
    let refuses_some = |others: &Value| *others != true && *others != json!({});
    CLOSING_KEYWORDS.iter().filter_map(|keyword| schema.get(keyword)).any(refuses_some)
}

/// Whether nothing minds one more member, except perhaps the closing keywords of the root.
fn is_open_below_root(root: &Value) -> bool {
    let mut pending = vec![root];
    for count in 0..MAX_PARTS {
        let Some(part) = pending.pop() else { return true };
        let names_notes = [NOTES_KEY, SPARE_NOTES_KEY].iter().any(|key| part["properties"].get(key).is_some());
        let counts_members = COUNTING_KEYWORDS.iter().any(|keyword| part.get(keyword).is_some());
        if names_notes || counts_members || (count > 0 && is_closed(part)) {
            return false;
        }
        if let Some(reference) = part["$ref"].as_str() {
            let Some(target) = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer)) else {
                return false;
            };
            pending.push(target);
        }
        pending.extend(in_place(part));
    }
    false
}

/// The schema, or else any object with notes. Loosening its parts instead could make two of a `oneOf` fit.
fn or_with_notes(mut schema: Value) -> Value {
    let mut either = if schema["type"] == "object" { json!({"type": "object"}) } else { json!({}) };
    move_below(&mut either, &mut schema, "/anyOf/0");
    let description = "The same with notes on it. A value that is no object is then under `result`.";
    either["anyOf"] = json!([schema, {"type": "object", "required": [NOTES_KEY], "description": description}]);
    either
}
