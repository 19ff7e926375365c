//! The CustomResourceDefinition, made from the types of the file configuration.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::structural::structural_schema;
use super::{GROUP, KIND, PLURAL, VERSION};
use crate::config::ServerConfig;

/// Returns the definition as YAML.
pub fn definition() -> Result<String, serde_saphyr::ser::Error> {
    let properties = json!({"spec": spec_schema(), "status": status_schema()});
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
                "additionalPrinterColumns": printer_columns(),
                "schema": {"openAPIV3Schema": {"type": "object", "required": ["spec"], "properties": properties}},
            }],
        },
    });
    let yaml = serde_saphyr::to_string(&definition)?;
    Ok(format!("# Printed by `toolgate schema --crd`.\n{yaml}"))
}

fn spec_schema() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    // Kubernetes does not allow `$ref`.
    settings.inline_subschemas = true;
    let schema = settings.into_generator().into_root_schema_for::<ServerConfig>();
    structural_schema(schema.as_value())
}

fn status_schema() -> Value {
    let text = json!({"type": "string"});
    let count = json!({"type": "integer"});
    let condition = json!({
        "type": "object",
        "required": ["type", "status"],
        "properties": {"type": text, "status": text, "reason": text, "message": text, "lastTransitionTime": text},
    });
    json!({
        "type": "object",
        "properties": {
            "observedGeneration": count,
            "url": text,
            "tools": count,
            "skipped": count,
            "skippedOperations": {"type": "array", "items": text},
            "warnings": {"type": "array", "items": text},
            "error": text,
            "conditions": {"type": "array", "items": condition},
        },
    })
}

/// The columns that `kubectl get` prints.
fn printer_columns() -> Value {
    json!([
        {"name": "Ready", "type": "string", "jsonPath": r#".status.conditions[?(@.type=="Ready")].status"#},
        {"name": "URL", "type": "string", "jsonPath": ".status.url"},
        {"name": "Tools", "type": "integer", "jsonPath": ".status.tools"},
        {"name": "Skipped", "type": "integer", "jsonPath": ".status.skipped"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Error", "type": "string", "jsonPath": ".status.error"},
    ])
}
