//! The named schemas that the tools of one spec share, and how schemas nest.

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value};

use crate::json;

pub const REFERENCE_PREFIX: &str = "#/$defs/";

/// In these schemas, a `$ref` always names a definition and has only annotations beside it.
#[derive(Default)]
pub struct Definitions {
    pub schemas: HashMap<String, Value>,
    /// Patterns that the gateway enforces but that some client would reject.
    pub unportable_patterns: HashSet<String>,
}

/// How a keyword holds subschemas.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    One,
    List,
    Named,
}

pub fn holds(keyword: &str) -> Option<Holds> {
    match keyword {
        "properties" | "patternProperties" | "dependentSchemas" => Some(Holds::Named),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Some(Holds::List),
        "items" | "additionalProperties" | "propertyNames" | "contains" | "not" | "if" | "then" | "else" => {
            Some(Holds::One)
        }
        "unevaluatedItems" | "unevaluatedProperties" => Some(Holds::One),
        _ => None,
    }
}

/// The schemas directly inside `schema`, each with the keyword that holds it.
pub fn subschemas(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    json::members(schema).flat_map(|(keyword, held)| {
        let how = holds(keyword);
        let one = (how == Some(Holds::One)).then_some(held);
        let list = held.as_array().filter(|_| how == Some(Holds::List)).into_iter().flatten();
        let named = held.as_object().filter(|_| how == Some(Holds::Named)).into_iter().flat_map(Map::values);
        one.into_iter().chain(list).chain(named).map(|child| (keyword.as_str(), child))
    })
}

/// The schemas directly inside `schema` that describe the same value.
pub fn in_place(schema: &Value) -> impl Iterator<Item = &Value> {
    const KEYWORDS: [&str; 8] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"];
    subschemas(schema).filter(|(keyword, _)| KEYWORDS.contains(keyword)).map(|(_, child)| child)
}

pub fn subschemas_mut(schema: &mut Value) -> Vec<&mut Value> {
    let mut children = Vec::new();
    for (keyword, held) in schema.as_object_mut().into_iter().flatten() {
        match (holds(keyword), held) {
            (Some(Holds::List), Value::Array(list)) => children.extend(list),
            (Some(Holds::Named), Value::Object(named)) => children.extend(named.values_mut()),
            (Some(Holds::One), child) => children.push(child),
            _ => {}
        }
    }
    children
}

/// The definition that `schema` refers to.
pub fn definition_name(schema: &Value) -> Option<&str> {
    schema.get("$ref")?.as_str()?.strip_prefix(REFERENCE_PREFIX)
}

impl Definitions {
    pub fn target(&self, schema: &Value) -> Option<&Value> {
        self.schemas.get(definition_name(schema)?)
    }

    /// Every definition that `root` needs.
    pub fn reached_from(&self, root: &Value) -> Map<String, Value> {
        let (mut reached, mut pending) = (Map::new(), vec![root]);
        while let Some(schema) = pending.pop() {
            pending.extend(subschemas(schema).map(|(_, child)| child));
            if let (Some(name), Some(target)) = (definition_name(schema), self.target(schema))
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
        // Enough for any real composition, and an end to circular ones.
        const MOST: usize = 256;
        let mut facets = vec![schema];
        let mut next = 0;
        while let Some(&facet) = facets.get(next).filter(|_| facets.len() < MOST) {
            let target = self.target(facet).filter(|target| !facets.iter().any(|seen| std::ptr::eq(*seen, *target)));
            facets.extend(target);
            facets.extend(keywords.iter().flat_map(|keyword| json::items(&facet[*keyword])).take(MOST));
            next += 1;
        }
        facets
    }

    /// The `type` that `schema` states, or that its keywords leave no doubt about.
    pub fn type_of(&self, schema: &Value) -> Option<Value> {
        let facets = self.facets(schema, &["allOf"]);
        let has = |keyword| facets.iter().any(|facet| facet.get(keyword).is_some());
        let stated = facets.iter().find_map(|facet| facet.get("type")).cloned();
        stated.or_else(|| has("properties").then(|| "object".into())).or_else(|| has("items").then(|| "array".into()))
    }
}
