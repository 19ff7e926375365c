//! A `readOnly` property is the API's to set, so a request never needs it.

use serde_json::Value;

use crate::json;
use crate::schema::{Definitions, subschemas_mut};

const COMPOSITIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Marks each read-only property in `schema` directly, and takes it out of `required`.
/// `inherited` are those of the schemas that `schema` is composed with.
pub(super) fn apply(schema: &mut Value, definitions: &Definitions, inherited: &[String]) {
    let is_read_only =
        |property: &Value| definitions.facets(property, &["allOf"]).iter().any(|it| it["readOnly"] == true);
    let mut names = inherited.to_vec();
    for facet in definitions.facets(schema, &["allOf"]).into_iter().filter(|_| schema.get("$ref").is_none()) {
        names.extend(
            json::members(&facet["properties"]).filter(|(_, it)| is_read_only(it)).map(|(name, _)| name.clone()),
        );
    }
    let Some(members) = schema.as_object_mut() else { return };
    if let Some(Value::Array(required)) = members.get_mut("required") {
        required.retain(|name| !names.iter().any(|read_only| name == read_only));
    }
    for name in &names {
        if let Some(Value::Object(property)) = members.get_mut("properties").and_then(|all| all.get_mut(name)) {
            property.insert("readOnly".into(), true.into());
        }
    }
    let mut composed: Vec<(&str, Value)> = Vec::new();
    composed.extend(COMPOSITIONS.iter().filter_map(|keyword| Some((*keyword, members.get_mut(*keyword)?.take()))));
    subschemas_mut(schema).into_iter().for_each(|child| apply(child, definitions, &[]));
    for (keyword, mut variants) in composed {
        variants.as_array_mut().into_iter().flatten().for_each(|variant| apply(variant, definitions, &names));
        schema[keyword] = variants;
    }
}
