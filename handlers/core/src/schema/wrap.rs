//! Putting an output schema inside another, as for the revisions in which structured output must be an object.

use serde_json::{Value, json};

use super::keywords::{DEFINITION_KEYWORDS, subschemas_mut};

/// The schema of `{"result": value}`, given that of the value.
pub(crate) fn wrap_as_result(mut schema: Value) -> Value {
    let mut wrapper = json!({"type": "object", "required": ["result"]});
    move_below(&mut wrapper, &mut schema, "/properties/result");
    wrapper["properties"] = json!({"result": schema});
    wrapper
}

/// Prepares `schema` to stand at `pointer` in `wrapper`, which takes over what belongs at the top.
pub(super) fn move_below(wrapper: &mut Value, schema: &mut Value, pointer: &str) {
    move_references(schema, pointer);
    if let Some(members) = schema.as_object_mut() {
        for keyword in ["$schema", "$id", "$defs", "definitions"] {
            if let Some(value) = members.shift_remove(keyword) {
                wrapper[keyword] = value;
            }
        }
    }
}

/// Definitions stay at the top of the wrapper. All else that a local reference can point to moves below `pointer`.
fn move_references(schema: &mut Value, pointer: &str) {
    if let Some(Value::String(reference)) = schema.get_mut("$ref") {
        let is_local = reference == "#" || reference.starts_with("#/");
        let is_to_definition = reference.starts_with("#/$defs/") || reference.starts_with("#/definitions/");
        if is_local && !is_to_definition {
            reference.insert_str(1, pointer);
        }
    }
    for subschema in subschemas_mut(schema) {
        move_references(subschema, pointer);
    }
    for keyword in DEFINITION_KEYWORDS {
        if let Some(Value::Object(definitions)) = schema.get_mut(keyword) {
            for definition in definitions.values_mut() {
                move_references(definition, pointer);
            }
        }
    }
}
