//! Finding out which fields a schema declares, wherever references and composition have put them.

use foldhash::HashSet;
use serde_json::Value;

use super::definitions::resolve_reference;
use super::keywords::{DEFINITION_KEYWORDS, in_place, subschemas};
use super::tool_schema::Schema;
use crate::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Declared,
    /// The field would be inside a value whose fields the schema does not list, such as a map.
    FreeForm,
    Absent,
}

impl Schema {
    /// What the schema of a tool's arguments says of the field at `path`. An array on the way stands for its items.
    pub fn presence(&self, path: &[String]) -> Presence {
        let root = self.root();
        let mut schemas = vec![&root];
        for (depth, name) in path.iter().enumerate() {
            let facets = self.facets_and_items(schemas, &root);
            schemas = facets.iter().filter_map(|facet| facet["properties"].get(name)).collect();
            // A forbidden field, such as the old name of a renamed argument, is never there for a rule to read.
            schemas.retain(|schema| **schema != false);
            if schemas.is_empty() {
                let lists_none = facets.iter().all(|facet| json::members(&facet["properties"]).next().is_none());
                // A tool that lists no arguments takes none.
                let is_free_form = (lists_none && depth > 0) || facets.into_iter().any(invites_other_fields);
                return if is_free_form { Presence::FreeForm } else { Presence::Absent };
            }
        }
        Presence::Declared
    }

    /// The names of the fields, at any depth, of a self-contained schema.
    pub fn field_names(&self) -> Vec<String> {
        let root = self.root();
        let mut names = Vec::new();
        let mut pending = vec![&root];
        while let Some(schema) = pending.pop() {
            names.extend(json::members(&schema["properties"]).map(|(name, _)| name.clone()));
            pending.extend(subschemas(schema).map(|(_, child)| child));
            for keyword in DEFINITION_KEYWORDS {
                pending.extend(json::members(&schema[keyword]).map(|(_, child)| child));
            }
        }
        names
    }

    /// `pending`, and the schemas that describe the same values or their items.
    fn facets_and_items<'a>(&'a self, mut pending: Vec<&'a Value>, root: &'a Value) -> Vec<&'a Value> {
        let mut visited = HashSet::default();
        let mut facets = Vec::new();
        while let Some(schema) = pending.pop() {
            if !visited.insert(std::ptr::from_ref(schema)) {
                continue;
            }
            facets.push(schema);
            pending.extend(resolve_reference(schema, self.definitions(), root));
            pending.extend(in_place(schema));
            pending.extend(schema.get("items"));
            pending.extend(json::items(&schema["prefixItems"]));
        }
        facets
    }
}

/// Most schemas admit other fields only by saying nothing, which does not count.
fn invites_other_fields(schema: &Value) -> bool {
    schema.get("patternProperties").is_some() || schema.get("additionalProperties").is_some_and(|other| *other != false)
}
