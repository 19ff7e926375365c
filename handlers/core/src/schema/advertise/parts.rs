//! The paths by which a model asks for a part of a schema that was cut.
//!
//! A path is steps with dots between them. A step is the name of a property, or the position of a subschema. It starts
//! at the tool's own root and never names a definition, so it cannot reach a property that was withheld.

use serde_json::Value;

use super::plan::shown_subschemas;
use crate::json;
use crate::schema::definitions::Definitions;

const MAX_STEP_BYTES: usize = 64;
const MAX_ALIASES: usize = 128;

/// The step to the subschema at `position` among all of its parent's, which has `name` under `keyword`.
pub(super) fn step_to(keyword: &str, name: Option<&str>, position: usize) -> String {
    match name {
        Some(name) if keyword == "properties" && is_plain_name(name) => name.to_owned(),
        _ => position.to_string(),
    }
}

fn is_plain_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    name.len() <= MAX_STEP_BYTES && name.bytes().all(is_allowed) && !name.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn find<'a>(root: &'a Value, definitions: &'a Definitions, path: &str) -> Option<&'a Value> {
    let mut schema = root;
    for step in path.split('.') {
        let inner = match step.parse() {
            Ok(position) => {
                let mut all = json::members(schema).flat_map(|(keyword, value)| shown_subschemas(keyword, value));
                all.nth(position)?.schema
            }
            Err(_) => property(schema, definitions, step)?,
        };
        schema = std::iter::successors(Some(inner), |alias| definitions.target(alias)).take(MAX_ALIASES).last()?;
    }
    Some(schema)
}

/// A model may also write only the names on the way, so this looks through variants and arrays.
fn property<'a>(schema: &'a Value, definitions: &'a Definitions, name: &str) -> Option<&'a Value> {
    let facets_of = |schema: &'a Value| definitions.facets(schema, &["allOf", "anyOf", "oneOf"]);
    let facets = facets_of(schema);
    let of_items = facets.iter().filter_map(|facet| facet.get("items")).flat_map(facets_of);
    let all = facets.iter().copied().chain(of_items);
    let mut properties = all.flat_map(|facet| shown_subschemas("properties", &facet["properties"]));
    Some(properties.find(|property| property.name == Some(name))?.schema)
}
