//! Preparing a lowered schema to be shown as a tool's argument.

use serde_json::{Value, json};
use toolgate_core::schema::Definitions;
use toolgate_core::{budget, json};

use super::COMPOSITIONS;
use crate::document::{Documents, SpecError};

/// Makes a lowered schema fit to be a top-level property: an object that states its own type and description, so that
/// a reader need not follow references to find them. A `description` that is not blank replaces the schema's.
pub(crate) fn make_argument(
    schema: &mut Value,
    description: Option<&str>,
    definitions: &Definitions,
    documents: &mut Documents<'_>,
) -> Result<(), SpecError> {
    documents.budget.spend(1)?;
    if !schema.is_object() {
        *schema = if *schema == false { json!({"not": {}}) } else { json!({}) };
    }
    let schema_type = match definitions.type_of(schema) {
        Some(stated) => Some(stated),
        None => type_of_variants(schema, definitions, documents)?,
    };
    let mut description = description.map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
    if description.is_none() && schema.get("description").is_none() {
        let facets = definitions.facets(schema, &[]);
        description = facets.iter().find_map(|facet| facet["description"].as_str()).map(str::to_owned);
        documents.budget.count_use(description.as_ref().map_or(0, String::len))?;
    }
    let Some(members) = schema.as_object_mut() else { return Ok(()) };
    members.shift_remove("readOnly");
    if let Some(schema_type) = schema_type {
        members.insert("type".into(), schema_type);
    }
    if let Some(description) = description {
        members.insert("description".into(), description.into());
    }
    Ok(())
}

/// The type that all variants of a `oneOf` or an `anyOf` have, if they agree.
fn type_of_variants(
    schema: &Value,
    definitions: &Definitions,
    documents: &mut Documents<'_>,
) -> Result<Option<Value>, SpecError> {
    let facets = definitions.facets(schema, &["allOf"]);
    let Some(variants) = facets.iter().find_map(|facet| facet.get("oneOf").or(facet.get("anyOf"))) else {
        return Ok(None);
    };
    let variants = json::items(variants);
    // Many arguments may refer to one long list of variants, so each pass over it counts.
    for _ in variants {
        documents.budget.count_entry("")?;
    }
    let mut types = variants.iter().take_while(|_| !budget::is_spent()).map(|variant| definitions.type_of(variant));
    let Some(first) = types.next().flatten() else { return Ok(None) };
    if types.all(|other| other.as_ref() == Some(&first)) { Ok(Some(first)) } else { Ok(None) }
}

/// `format: binary` marks what the gateway decodes before sending.
pub(crate) fn binary_schema() -> Value {
    json!({"type": "string", "format": "binary", "contentEncoding": "base64"})
}

/// Whether a lowered schema, or any that it is composed of, has that mark.
pub(crate) fn is_binary(schema: &Value, definitions: &Definitions) -> bool {
    !budget::is_spent() && definitions.facets(schema, &COMPOSITIONS).iter().any(|facet| facet["format"] == "binary")
}

/// Adds a sentence to the description of a schema that is an object.
pub(crate) fn add_note(schema: &mut Value, note: &str) {
    let Some(members) = schema.as_object_mut() else { return };
    let description = match members.get("description").and_then(Value::as_str) {
        Some(existing) => format!("{existing} {note}"),
        None => note.to_owned(),
    };
    members.insert("description".into(), description.into());
}
