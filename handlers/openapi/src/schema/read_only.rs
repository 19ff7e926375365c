//! A `readOnly` property is the API's to set, so a request never needs it.

use serde_json::{Map, Value};
use toolgate_core::budget;
use toolgate_core::schema::{Definitions, subschemas, subschemas_mut};

use super::COMPOSITIONS;

/// `schema` with each read-only property marked directly, and taken out of `required`.
pub(super) fn applied(schema: &Value, definitions: &Definitions) -> Value {
    let mut copy = schema.clone();
    apply(&mut copy, schema, definitions, &[]);
    copy
}

/// `inherited` are the `properties` of the schemas that `schema` is composed with.
fn apply<'a>(copy: &mut Value, schema: &'a Value, definitions: &'a Definitions, inherited: &[&'a Map<String, Value>]) {
    if schema.get("$ref").is_some() || budget::spend(1 + inherited.len() / 8).is_err() {
        return;
    }
    let own = definitions.facets(schema, &["allOf"]).into_iter().filter_map(|facet| facet["properties"].as_object());
    let declared: Vec<_> = inherited.iter().copied().chain(own).collect();
    if let Some(Value::Array(required)) = copy.get_mut("required") {
        required.retain(|name| !name.as_str().is_some_and(|name| is_read_only(name, &declared, definitions)));
    }
    if let Some(Value::Object(properties)) = copy.get_mut("properties") {
        for (name, property) in properties {
            if property.is_object() && is_read_only(name, &declared, definitions) {
                property["readOnly"] = true.into();
            }
        }
    }
    for (child_copy, (keyword, child)) in subschemas_mut(copy).into_iter().zip(subschemas(schema)) {
        let passed_on = if COMPOSITIONS.contains(&keyword) { declared.as_slice() } else { &[] };
        apply(child_copy, child, definitions, passed_on);
    }
}

/// Whether any of the `declared` properties with this name is read-only.
fn is_read_only(name: &str, declared: &[&Map<String, Value>], definitions: &Definitions) -> bool {
    if budget::spend(declared.len() * (2 + name.len() / 32)).is_err() {
        return false;
    }
    let properties = declared.iter().filter_map(|properties| properties.get(name));
    properties.flat_map(|property| definitions.facets(property, &["allOf"])).any(|facet| facet["readOnly"] == true)
}
