//! Reducing a JSON Schema to a structural schema, the only kind that a CustomResourceDefinition may have.

use serde_json::{Map, Value, json};
use toolgate_core::json;

const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// Returns the part of `schema` that Kubernetes can state. The gateway checks the rest, and reports in the status.
pub(super) fn structural_schema(schema: &Value) -> Value {
    let mut variants: Vec<Value> = json::items(&schema["anyOf"])
        .iter()
        .chain(json::items(&schema["oneOf"]))
        .filter(|variant| !is_null_type(variant))
        .map(structural_schema)
        .collect();
    let mut structural = match variants.as_mut_slice() {
        [] => without_variants(schema),
        [only] => only.take(),
        several => merge_variants(several),
    };
    if let Some(description) = schema.get("description") {
        structural["description"] = description.clone();
    }
    structural
}

/// The schema of a property or of a map's values.
fn member_schema(schema: &Value) -> Value {
    let mut structural = structural_schema(schema);
    // Without this, the API server would drop a key that was left empty, and the gateway could not refuse it.
    structural["nullable"] = true.into();
    structural
}

fn is_null_type(schema: &Value) -> bool {
    schema["type"] == "null"
}

/// Makes one schema that admits all that any of the structural `variants` does.
fn merge_variants(variants: &[Value]) -> Value {
    if variants.iter().all(|variant| variant["type"] == "object") {
        let properties: Map<String, Value> = variants
            .iter()
            .flat_map(|variant| json::members(&variant["properties"]))
            .map(|(name, property)| (name.clone(), property.clone()))
            .collect();
        json!({"type": "object", "properties": properties, PRESERVE_UNKNOWN: true})
    } else if variants.iter().all(|variant| variant["type"] == "string") {
        json!({"type": "string"})
    } else {
        json!({PRESERVE_UNKNOWN: true})
    }
}

/// Converts a schema that has neither `anyOf` nor `oneOf`.
fn without_variants(schema: &Value) -> Value {
    let Some(kind) = json::strings(&schema["type"]).find(|kind| *kind != "null") else {
        return json!({PRESERVE_UNKNOWN: true, "nullable": true});
    };
    let mut structural = json!({"type": kind});
    if kind == "array" {
        structural["items"] = structural_schema(&schema["items"]);
    } else if let Some(properties) = schema["properties"].as_object() {
        structural["properties"] = properties.iter().map(|(name, property)| (name, member_schema(property))).collect();
        // If the API server dropped a mistyped `scoeps`, it would widen that rule in silence.
        structural[PRESERVE_UNKNOWN] = true.into();
    } else if kind == "object" {
        structural["additionalProperties"] = member_schema(&schema["additionalProperties"]);
    }
    for keyword in ["required", "enum", "minimum"] {
        if let Some(value) = schema.get(keyword) {
            structural[keyword] = value.clone();
        }
    }
    structural
}
