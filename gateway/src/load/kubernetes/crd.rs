//! The CustomResourceDefinition, made from the types of the file configuration.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};
use toolgate_core::json;

use super::{GROUP, KIND, PLURAL, VERSION};
use crate::config::ServerConfig;

const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// As YAML.
pub fn definition() -> Result<String, String> {
    let generator = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into_generator();
    let spec = structural(generator.into_root_schema_for::<ServerConfig>().as_value());
    let (text, count) = (json!({"type": "string"}), json!({"type": "integer"}));
    let condition = json!({
        "type": "object",
        "required": ["type", "status"],
        "properties": {"type": text, "status": text, "reason": text, "message": text, "lastTransitionTime": text},
    });
    let status = json!({
        "observedGeneration": count,
        "url": text,
        "tools": count,
        "skipped": count,
        "skippedOperations": {"type": "array", "items": text},
        "warnings": {"type": "array", "items": text},
        "error": text,
        "conditions": {"type": "array", "items": condition},
    });
    let columns = [
        ("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#),
        ("URL", "string", ".status.url"),
        ("Tools", "integer", ".status.tools"),
        ("Skipped", "integer", ".status.skipped"),
        ("Age", "date", ".metadata.creationTimestamp"),
        ("Error", "string", ".status.error"),
    ];
    let properties = json!({"spec": spec, "status": {"type": "object", "properties": status}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{PLURAL}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": KIND, "plural": PLURAL, "singular": KIND.to_lowercase()},
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns.map(|(name, kind, path)| json!({"name": name, "type": kind, "jsonPath": path})),
                "schema": {"openAPIV3Schema": {"type": "object", "required": ["spec"], "properties": properties}},
            }],
        },
    });
    let yaml = serde_saphyr::to_string(&definition).map_err(|error| error.to_string())?;
    Ok(format!("# Printed by `toolgate schema --crd`.\n{yaml}"))
}

/// The part of `schema` that Kubernetes can state. The gateway checks the rest, and says so in the status.
fn structural(schema: &Value) -> Value {
    let is_null = |variant: &&Value| variant["type"] == "null";
    let variants = ["anyOf", "oneOf"].iter().flat_map(|key| json::items(&schema[*key]));
    let mut variants: Vec<Value> = variants.filter(|variant| !is_null(variant)).map(structural).collect();
    let mut out = match &mut variants[..] {
        [] => plain(schema),
        [only] => only.take(),
        several if several.iter().all(|it| it["type"] == "object") => {
            let properties: Map<_, _> = several
                .iter()
                .flat_map(|it| json::members(&it["properties"]))
                .map(|(k, v)| (k.clone(), v.clone()))
                .collect();
            json!({"type": "object", "properties": properties, KEEP_UNKNOWN: true})
        }
        several if several.iter().all(|it| it["type"] == "string") => json!({"type": "string"}),
        _ => json!({KEEP_UNKNOWN: true}),
    };
    if let Some(description) = schema.get("description") {
        out["description"] = description.clone();
    }
    // Or the API server would drop a key that was left empty, and the gateway could not refuse it.
    if json::strings(&schema["type"]).any(|kind| kind == "null")
        || json::items(&schema["anyOf"]).iter().any(|it| is_null(&it))
    {
        out["nullable"] = true.into();
    }
    out
}

fn plain(schema: &Value) -> Value {
    let Some(kind) = json::strings(&schema["type"]).find(|kind| *kind != "null") else {
        return json!({KEEP_UNKNOWN: true, "nullable": true});
    };
    let mut out = json!({"type": kind});
    if kind == "array" {
        out["items"] = structural(&schema["items"]);
    } else if let Some(properties) = schema["properties"].as_object() {
        out["properties"] = properties.iter().map(|(name, property)| (name, structural(property))).collect();
        // Dropping a mistyped `scoeps` would widen its rule in silence.
        out[KEEP_UNKNOWN] = true.into();
    } else if kind == "object" {
        out["additionalProperties"] = structural(&schema["additionalProperties"]);
    }
    for key in ["required", "enum", "minimum"].into_iter().filter(|key| schema.get(*key).is_some()) {
        out[key] = schema[key].clone();
    }
    out
}
