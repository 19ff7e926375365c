//! The form of a schema that every client accepts: self-contained, plain and bounded in size.
//!
//! A plan takes subschemas breadth first until the budget is spent, so the work is bounded however large or dense the
//! spec is. What is left out becomes a stub that states only its type. The result never refuses a valid value.

mod input;
mod lower;
mod parts;
mod plan;
mod render;

pub(super) use input::{flatten, hide_empty_options};
pub(super) use lower::lower;
pub(super) use plan::MAX_BYTES;
use plan::{Purpose, SchemaPlan};
use serde_json::Value;

use super::definitions::Definitions;

pub(super) fn advertise(root: &Value, definitions: &Definitions) -> Value {
    render::render(&SchemaPlan::new(root, definitions, Purpose::Listing))
}

/// The schema with the path of each part that is cut. It is `None` if a listing shows all of it.
pub(super) fn with_cuts_marked(root: &Value, definitions: &Definitions) -> Option<Value> {
    if !SchemaPlan::new(root, definitions, Purpose::Listing).has_stubs() {
        return None;
    }
    Some(render::render(&SchemaPlan::new(root, definitions, Purpose::Reading { path: "" })))
}

/// The part at `path`, with the path of each part of it that is cut.
pub(super) fn part(root: &Value, definitions: &Definitions, path: &str) -> Option<Value> {
    let part = parts::find(root, definitions, path)?;
    Some(render::render(&SchemaPlan::new(part, definitions, Purpose::Reading { path })))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::json;

    fn reference(name: impl std::fmt::Display) -> Value {
        json!({"$ref": format!("#/$defs/{name}")})
    }

    fn advertised(body: Value, schemas: impl IntoIterator<Item = (String, Value)>) -> Value {
        let definitions = Definitions { schemas: schemas.into_iter().collect(), ..Definitions::default() };
        advertise(&json!({"type": "object", "properties": {"body": body}}), &definitions)
    }

    #[test]
    fn a_definition_is_inlined_unless_it_repeats() {
        let pair = json!({"type": "object", "properties": {"a": reference("Twice"), "b": reference("Twice"), "c": reference("Once")}});
        let schemas = [("Pair", pair), ("Twice", json!({"type": "string"})), ("Once", json!({"type": "array"}))];
        let schema = advertised(reference("Pair"), schemas.map(|(name, schema)| (name.to_owned(), schema)));
        let wanted = json!({"a": reference("Twice"), "b": reference("Twice"), "c": {"type": "array", "items": {}}});
        assert_eq!(schema["properties"]["body"]["properties"], wanted);
        assert_eq!(schema["$defs"], json!({"Twice": {"type": "string"}}));
    }

    #[test]
    fn a_dense_graph_stays_within_the_budget_and_still_admits_valid_values() {
        let node = |n: usize| {
            let links: Value = (0..40).map(|link| (format!("p{link}"), reference((n * 7 + link) % 500))).collect();
            let variants = json!([{"type": "object", "required": ["p1"], "properties": links}, {"type": "string"}]);
            (n.to_string(), json!({"description": "x".repeat(200), "oneOf": variants}))
        };
        let schema = advertised(reference(0), (0..500).map(node));
        assert!((MAX_BYTES / 2..=MAX_BYTES).contains(&json::size_of(&schema)), "{}", json::size_of(&schema));
        let value = json!({"body": {"p1": {"p1": {"p1": {"p1": "leaf"}}}}});
        assert!(jsonschema::is_valid(&schema, &value));
    }

    #[test]
    fn a_long_chain_does_not_nest_past_what_parsers_take() {
        let link = |n: usize| (n.to_string(), json!({"type": "object", "properties": {"next": reference(n + 1)}}));
        let text = advertised(reference(0), (0..5000).map(link)).to_string();
        assert!(serde_json::from_str::<Value>(&text).is_ok());
    }
}
