//! The named schemas that the tools of one spec share, and the references to them.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value};

use super::dialect::at_pointer;
use super::keywords::subschemas;
use super::pattern::Pattern;
use super::retention::Retention;
use crate::{budget, json};

pub const REFERENCE_PREFIX: &str = "#/$defs/";

/// This is enough for any real composition, and puts an end to circular ones.
const MAX_FACETS: usize = 256;
const STEPS_PER_FACET: usize = 8;

/// In these schemas, a `$ref` always names a definition and has only annotations beside it.
#[derive(Default)]
pub struct Definitions {
    pub schemas: HashMap<String, Value>,
    /// Patterns that the gateway enforces but that some client would reject.
    pub unportable_patterns: HashSet<String>,
    /// The spec's patterns, held so that each is compiled only once.
    pub patterns: Vec<Arc<Pattern>>,
    /// The validators that have been compiled from these definitions.
    pub validators: Retention,
}

/// The name of the definition that `schema` refers to.
pub fn definition_name(schema: &Value) -> Option<&str> {
    schema.get("$ref")?.as_str()?.strip_prefix(REFERENCE_PREFIX)
}

/// What `schema` refers to: one of the shared `definitions` if there are any, and otherwise a part of `document`.
pub(super) fn resolve_reference<'a>(
    schema: &Value,
    definitions: Option<&'a Definitions>,
    document: &'a Value,
) -> Option<&'a Value> {
    if let Some(definitions) = definitions {
        return definitions.target(schema);
    }
    at_pointer(document, schema["$ref"].as_str()?)
}

impl Definitions {
    /// The definition that `schema` refers to.
    pub fn target(&self, schema: &Value) -> Option<&Value> {
        self.schemas.get(definition_name(schema)?)
    }

    /// Every definition that `root` needs, directly or through others.
    pub(super) fn reached_from(&self, root: &Value) -> Map<String, Value> {
        let mut reached = Map::new();
        let mut pending = vec![root];
        while let Some(schema) = pending.pop() {
            pending.extend(subschemas(schema).map(|(_, child)| child));
            if let Some(name) = definition_name(schema)
                && let Some(target) = self.schemas.get(name)
                && !reached.contains_key(name)
            {
                reached.insert(name.to_owned(), target.clone());
                pending.push(target);
            }
        }
        reached
    }

    /// `schema` and the schemas that describe the same value through references and the `keywords` given.
    pub fn facets<'a>(&'a self, schema: &'a Value, keywords: &[&str]) -> Vec<&'a Value> {
        let mut facets = vec![schema];
        let mut next = 0;
        while next < facets.len() && facets.len() < MAX_FACETS {
            let facet = facets[next];
            if let Some(target) = self.target(facet)
                && !facets.iter().any(|seen| std::ptr::eq(*seen, target))
            {
                facets.push(target);
            }
            let parts = keywords.iter().flat_map(|keyword| json::items(&facet[*keyword]));
            facets.extend(parts.take(MAX_FACETS));
            next += 1;
        }
        // Callers that repeat this look at the budget themselves.
        let _ = budget::spend(facets.len() * (STEPS_PER_FACET + facets.len() / 16));
        facets
    }

    /// The `type` that `schema` states, or that its keywords leave no doubt about.
    pub fn type_of(&self, schema: &Value) -> Option<Value> {
        let facets = self.facets(schema, &["allOf"]);
        let find = |keyword| facets.iter().find_map(|facet| facet.get(keyword));
        if let Some(stated) = find("type") {
            Some(stated.clone())
        } else if find("properties").is_some() {
            Some("object".into())
        } else if find("items").is_some() {
            Some("array".into())
        } else {
            None
        }
    }
}
