//! Specs write `oneOf` where they mean `anyOf`, even with a variant that takes every value of another.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use toolgate_core::schema::{Definitions, also_fit, subschemas_mut};
use toolgate_core::{budget, json};

/// Each variant is compared with each other, so the work grows with the square of their number.
const MAX_COMPARED_VARIANTS: usize = 64;
const STEPS_PER_FIELD: usize = 16;

/// Lets the variants of each `oneOf` in `schema` overlap, unless they are meant to exclude each other.
pub(super) fn allow(schema: &mut Value, definitions: &Definitions) {
    for inner in subschemas_mut(schema) {
        allow(inner, definitions);
    }
    let Some(members) = schema.as_object_mut() else { return };
    let Some(variants) = members.get("oneOf") else { return };
    if are_exclusive(json::items(variants), definitions) {
        return;
    }
    let variants = members.shift_remove("oneOf").unwrap_or_default();
    if members.contains_key("anyOf") {
        also_fit(members, Map::from_iter([("anyOf".to_owned(), variants)]).into());
    } else {
        members.insert("anyOf".into(), variants);
    }
}

/// Whether each variant requires a field that any given other does not, which says "these or those, but not both".
fn are_exclusive(variants: &[Value], definitions: &Definitions) -> bool {
    if variants.len() > MAX_COMPARED_VARIANTS || budget::is_spent() {
        return false;
    }
    let required: Vec<_> = variants.iter().map(|variant| required_fields(variant, definitions)).collect();
    let fields: usize = required.iter().flatten().map(|name| 1 + name.len() / 64).sum();
    if budget::spend(fields * variants.len()).is_err() {
        return false;
    }
    // Each set is a subset of itself, and must be one of no other.
    required.iter().all(|own| required.iter().filter(|other| own.is_subset(other)).count() == 1)
}

fn required_fields<'a>(schema: &'a Value, definitions: &'a Definitions) -> BTreeSet<&'a str> {
    let facets = definitions.facets(schema, &["allOf"]);
    let is_affordable = |name: &&str| budget::spend(STEPS_PER_FIELD + name.len() / 8).is_ok();
    facets.into_iter().flat_map(|facet| json::strings(&facet["required"])).take_while(is_affordable).collect()
}
