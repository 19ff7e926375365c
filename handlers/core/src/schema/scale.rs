//! What compiling a schema would take, found without compiling it.

use std::ptr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value};

use super::definitions::{Definitions, definition_name, resolve_reference};
use super::keywords::in_place;
use super::pattern::{Pattern, PatternError};
use crate::budget::{self, OverBudget};
use crate::json::{self, excerpt, weight};

const STEPS_PER_NODE: usize = 8;

/// Why a tool's schema is not compiled. The text is for the operator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SchemaTooLarge {
    #[error("its schema compiles to over {0} nodes, a limit that follows from `limits.spec_size`")]
    Nodes(usize),
    #[error("the pattern `{pattern}` {error}")]
    Pattern { pattern: String, error: PatternError },
    #[error("its source's schemas take more work than `limits.spec_size` allows")]
    Work(#[from] OverBudget),
}

/// Weighs the schemas of one source in [nodes](weight). Each shared definition is visited only once.
pub struct SchemaScale<'a> {
    definitions: Option<&'a Definitions>,
    limit: usize,
    weighed: HashMap<&'a str, Part<'a>>,
    /// They are held so that each is compiled only once.
    patterns: HashMap<String, Option<Arc<Pattern>>>,
}

/// A root or a definition, without those that it refers to.
#[derive(Default)]
struct Part<'a> {
    weight: usize,
    references: HashSet<&'a str>,
}

impl<'a> SchemaScale<'a> {
    pub fn new(definitions: Option<&'a Definitions>, limit: usize) -> Self {
        Self { definitions, limit, weighed: HashMap::default(), patterns: HashMap::default() }
    }

    /// The weight of the validator of `root`, unless that is over the limit.
    pub fn weigh(&mut self, root: &Value) -> Result<usize, SchemaTooLarge> {
        let Part { mut weight, references: mut reached } = self.weigh_part(root)?;
        let Some(definitions) = self.definitions else { return Ok(weight) };
        let mut pending = Vec::from_iter(reached.iter().copied());
        while let Some(name) = pending.pop() {
            if !self.weighed.contains_key(name) {
                let part = self.weigh_part(&definitions.schemas[name])?;
                self.weighed.insert(name, part);
            }
            let part = &self.weighed[name];
            budget::spend(STEPS_PER_NODE * (1 + part.references.len()))?;
            weight += part.weight;
            self.check(weight)?;
            pending.extend(part.references.iter().copied().filter(|name| reached.insert(name)));
        }
        Ok(weight)
    }

    fn check(&self, weight: usize) -> Result<(), SchemaTooLarge> {
        if weight > self.limit { Err(SchemaTooLarge::Nodes(self.limit)) } else { Ok(()) }
    }

    fn weigh_part(&mut self, schema: &Value) -> Result<Part<'a>, SchemaTooLarge> {
        let mut part = Part { weight: weight::of_value(schema), ..Part::default() };
        budget::spend(STEPS_PER_NODE.saturating_mul(part.weight))?;
        let mut seen_patterns = HashSet::default();
        let mut seen_targets = HashSet::default();
        // A reference may lead to any value, so every one is taken for a schema.
        let mut pending = vec![schema];
        while let Some(value) = pending.pop() {
            self.check(part.weight)?;
            pending.extend(json::items(value).iter().chain(json::members(value).map(|(_, member)| member)));
            if !value.is_object() {
                continue;
            }
            if let Some(source) = value["pattern"].as_str()
                && seen_patterns.insert(source)
            {
                part.weight += self.pattern(source)?.map_or(0, Pattern::weight);
            }
            for (source, _) in json::members(&value["patternProperties"]) {
                part.weight += self.pattern(source)?.map_or(0, Pattern::weight_for_keys);
                self.check(part.weight)?;
            }
            if value.get("unevaluatedProperties").or(value.get("unevaluatedItems")).is_some() {
                part.weight += self.weigh_in_place(value, schema)?;
            }
            if let Some(definitions) = self.definitions {
                let target = definition_name(value).and_then(|name| definitions.schemas.get_key_value(name));
                part.references.extend(target.map(|(name, _)| name.as_str()));
            } else if definition_name(value).is_none_or(|name| name.contains('/'))
                && let Some(target) = resolve_reference(value, None, schema)
                && seen_targets.insert(ptr::from_ref(target))
            {
                // It is compiled where it stands, and again as a target.
                let weight = weight::of_value(target);
                budget::spend(STEPS_PER_NODE.saturating_mul(weight))?;
                part.weight += weight;
            }
        }
        self.check(part.weight)?;
        Ok(part)
    }

    /// It is `None` if the pattern is invalid.
    fn pattern(&mut self, source: &str) -> Result<Option<&Pattern>, SchemaTooLarge> {
        if !self.patterns.contains_key(source) {
            let compiled = match Pattern::compile(source) {
                Ok(pattern) => Some(pattern),
                Err(PatternError::Invalid) => None,
                Err(error) => {
                    return Err(SchemaTooLarge::Pattern { pattern: excerpt(source, 200).into_owned(), error });
                }
            };
            self.patterns.insert(source.to_owned(), compiled);
        }
        Ok(self.patterns[source].as_deref())
    }

    /// An `unevaluated` keyword keeps its own list of what the schemas that describe the same value declare.
    fn weigh_in_place(&self, schema: &Value, document: &Value) -> Result<usize, OverBudget> {
        let mut weight = 0;
        let mut seen = HashSet::default();
        let mut pending = vec![schema];
        while let Some(schema) = pending.pop() {
            budget::spend(STEPS_PER_NODE)?;
            if seen.insert(ptr::from_ref(schema)) {
                weight += 1 + schema["properties"].as_object().map_or(0, Map::len) / 4;
                pending.extend(in_place(schema).chain(resolve_reference(schema, self.definitions, document)));
            }
        }
        Ok(weight)
    }
}
