//! Specs write `oneOf` where they mean `anyOf`, even with a variant that takes every value of another.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use toolgate_core::json;
use toolgate_core::schema::{Definitions, also_fit, subschemas_mut};

/// Each variant is compared with each other.
const MOST_COMPARED: usize = 64;

/// Lets the variants of each `oneOf` in `schema` overlap, unless they are alternatives.
pub(super) fn allow(schema: &mut Value, definitions: &Definitions) {
    subschemas_mut(schema).into_iter().for_each(|inner| allow(inner, definitions));
    let Some(members) = schema.as_object_mut() else { return };
    if members.get("oneOf").is_none_or(|variants| are_alternatives(json::items(variants), definitions)) {
        return;
    }
    let variants = members.shift_remove("oneOf").unwrap_or_default();
    match members.contains_key("anyOf") {
        true => also_fit(members, Map::from_iter([("anyOf".to_owned(), variants)]).into()),
        false => _ = members.insert("anyOf".into(), variants),
    }
}

/// Whether each variant requires a field that any given other does not, which says "these or those, but not both".
fn are_alternatives(variants: &[Value], definitions: &Definitions) -> bool {
    let required = |variant| -> BTreeSet<&str> {
        definitions
            .facets(variant, &["allOf"])
            .into_iter()
            .flat_map(|facet| json::strings(&facet["required"]))
            .collect()
    };
    let all: Vec<_> = variants.iter().take(MOST_COMPARED + 1).map(required).collect();
    all.len() <= MOST_COMPARED && all.iter().all(|own| all.iter().filter(|other| own.is_subset(other)).count() == 1)
}
