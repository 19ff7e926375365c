//! Finding the schemas that say something about one value, wherever references and composition have put them.

use std::ptr;

use foldhash::HashSet;
use serde_json::Value;

use super::definitions::{Definitions, resolve_reference};
use super::keywords::in_place;
use crate::budget;
use crate::json::{self, PathStep};

const STEPS_PER_FACET: usize = 30;

/// A schema, and what its references lead to.
#[derive(Clone, Copy)]
pub(super) struct WholeSchema<'a> {
    pub root: &'a Value,
    pub definitions: Option<&'a Definitions>,
}

impl<'a> WholeSchema<'a> {
    pub fn target(self, schema: &Value) -> Option<&'a Value> {
        resolve_reference(schema, self.definitions, self.root)
    }

    /// `schemas`, and all that may describe the same value, in whichever variant or branch.
    pub fn facets(self, schemas: &[&'a Value]) -> Vec<&'a Value> {
        reachable(schemas, |schema, found| {
            found.extend(self.target(schema));
            found.extend(in_place(schema).filter(|inner| !ptr::eq(*inner, &schema["not"])));
        })
    }

    /// The facets of the value at `path`.
    pub fn facets_at(self, path: &[PathStep<'_>]) -> Vec<&'a Value> {
        let mut facets = self.facets(&[self.root]);
        for step in path {
            let below: Vec<&Value> = match step {
                PathStep::Key(key) => facets.iter().filter_map(|facet| schema_of_member(facet, key)).collect(),
                PathStep::Index(index) => facets.iter().filter_map(|facet| schema_of_item(facet, *index)).collect(),
            };
            facets = self.facets(&below);
        }
        facets
    }
}

/// `schemas`, and whatever `add_next` finds from each in turn. None is listed twice.
pub(super) fn reachable<'a>(
    schemas: &[&'a Value],
    add_next: impl Fn(&'a Value, &mut Vec<&'a Value>),
) -> Vec<&'a Value> {
    let mut seen = HashSet::default();
    let mut found = schemas.to_vec();
    let mut all = Vec::new();
    let mut next = 0;
    while next < found.len() && budget::spend(STEPS_PER_FACET).is_ok() {
        let schema = found[next];
        next += 1;
        if seen.insert(ptr::from_ref(schema)) {
            all.push(schema);
            add_next(schema, &mut found);
        }
    }
    all
}

fn schema_of_member<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    schema["properties"].get(name).or(schema.get("additionalProperties"))
}

pub(super) fn schema_of_item(schema: &Value, index: usize) -> Option<&Value> {
    // Drafts before 2020-12 have other names for `prefixItems` and `items`.
    if schema["items"].is_array() {
        schema["items"].get(index).or(schema.get("additionalItems"))
    } else {
        schema["prefixItems"].get(index).or(schema.get("items"))
    }
}

/// The properties that `schema` itself offers to a caller.
pub(super) fn writable_fields(schema: &Value) -> impl Iterator<Item = &str> {
    let properties = json::members(&schema["properties"]);
    properties
        .filter(|(_, property)| **property != false && property["readOnly"] != true)
        .map(|(name, _)| name.as_str())
}
