//! Output schemas for the revisions of MCP in which structured output must be an object.

use serde_json::{Value, json};

use super::keywords::{DEFINITION_KEYWORDS, subschemas_mut};

/// The schema of `{"result": value}`, given that of the value.
pub(crate) fn wrap_as_result(mut schema: Value) -> Value {
    let mut wrapper = json!({"type": "object", "required": ["result"]});
    move_references_below_result(&mut schema);
    if let Some(members) = schema.as_object_mut() {
        for keyword in ["$schema", "$defs", "definitions"] {
            if let Some(value) = members.shift_remove(keyword) {
                wrapper[keyword] = value;
            }
        }
    }
    wrapper["properties"] = json!({"result": schema});
    wrapper
}

/// Definitions stay at the top of the wrapper. All else that a local reference can point to moves below `result`.
fn move_references_below_result(schema: &mut Value) {
    if let Some(Value::String(reference)) = schema.get_mut("$ref") {
        let is_local = reference == "#" || reference.starts_with("#/");
        let is_to_definition = reference.starts_with("#/$defs/") || reference.starts_with("#/definitions/");
        if is_local && !is_to_definition {
            reference.insert_str(1, "/properties/result");
        }
    }
    for subschema in subschemas_mut(schema) {
        move_references_below_result(subschema);
    }
    for keyword in DEFINITION_KEYWORDS {
        if let Some(Value::Object(definitions)) = schema.get_mut(keyword) {
            for definition in definitions.values_mut() {
                move_references_below_result(definition);
            }
        }
    }
}
