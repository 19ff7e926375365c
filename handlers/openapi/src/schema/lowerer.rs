//! Lowering a schema together with all that it refers to.
//!
//! Each target of a reference is lowered once, into a named definition, from a queue. So recursion and long chains
//! take no stack, and the work is linear in what the tools reach.

use foldhash::HashMap;
use serde_json::Value;
use toolgate_core::budget;
use toolgate_core::json::weight;
use toolgate_core::schema::{Definitions, Retention, definition_name, in_place, subschemas};

use super::convert::SchemaConverter;
use super::references::{PendingDefinition, reference_to};
use super::{Direction, closed, overlap, read_only};
use crate::document::{Dialect, DocumentPosition, Documents, Located, SpecBudget, SpecError};

/// How many schemas may describe one value through references and composition, one inside the other.
const MAX_LAYERS: usize = 128;

type Relaxation = fn(&mut Value, &Definitions, &mut SpecBudget) -> Result<(), SpecError>;

/// They go by what is required, so they run once read-only properties no longer are.
const RELAXATIONS: [Relaxation; 3] =
    [closed::admit_own_fields, closed::admit_required_fields, |schema, definitions, _| {
        overlap::allow(schema, definitions);
        Ok(())
    }];

/// Lowers the schemas of one spec in one direction, and collects the definitions that they share.
pub(crate) struct SchemaLowerer {
    direction: Direction,
    converter: SchemaConverter,
    definitions: Definitions,
    /// The definitions that cannot be used.
    broken: HashMap<String, SpecError>,
    /// What [`Self::count_layers`] has found for each definition.
    layers: HashMap<String, usize>,
}

impl SchemaLowerer {
    pub fn new(direction: Direction, dialect: Dialect) -> Self {
        Self {
            direction,
            converter: SchemaConverter::new(direction, dialect),
            definitions: Definitions::default(),
            broken: HashMap::default(),
            layers: HashMap::default(),
        }
    }

    pub fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    pub fn into_definitions(mut self, max_compiled_nodes: usize) -> Definitions {
        self.definitions.validators = Retention::up_to(max_compiled_nodes);
        self.definitions.patterns = self.converter.patterns.compiled().collect();
        self.definitions.unportable_patterns.extend(self.converter.patterns.unportable);
        self.definitions
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.converter.patterns.warnings)
    }

    /// Lowers `schema` and all that it reaches. It fails if any of that does.
    pub fn lower(&mut self, documents: &mut Documents<'_>, schema: &Located) -> Result<Value, SpecError> {
        let root = self.converter.convert(documents, &schema.value, &schema.position);
        // What the root has queued is finished even if the root failed, because later schemas may refer to it.
        let added = self.lower_pending(documents);
        self.mark_too_deep(&added);
        self.mark_referrers_of_broken(&added);
        if self.direction == Direction::Request {
            self.relax_definitions(&added, &mut documents.budget)?;
        }

        let mut root = root?;
        if let Some(error) = references_in(&root).into_iter().find_map(|name| self.broken.get(name)) {
            return Err(error.clone());
        }
        if self.converter.has_read_only {
            root = read_only::applied(&root, &self.definitions);
        }
        if self.direction == Direction::Request {
            for relax in RELAXATIONS {
                relax(&mut root, &self.definitions, &mut documents.budget)?;
            }
        }
        Ok(root)
    }

    /// Empties the queue, and returns the names of the definitions that were in it.
    fn lower_pending(&mut self, documents: &mut Documents<'_>) -> Vec<String> {
        let mut added = Vec::new();
        while let Some(PendingDefinition { name, position }) = self.converter.targets.next_pending() {
            let parsed = documents.budget.parsed();
            // Whether a shared definition is usable must not depend on the operation that reaches it first.
            documents.budget.release_to(0);
            let outcome = self.convert_at(documents, &position);
            documents.budget.release_to(parsed);
            match outcome {
                Ok(lowered) => {
                    self.definitions.schemas.insert(name.clone(), lowered);
                }
                Err(error) => {
                    self.broken.insert(name.clone(), error);
                }
            }
            added.push(name);
        }
        added
    }

    fn convert_at(&mut self, documents: &mut Documents<'_>, position: &DocumentPosition) -> Result<Value, SpecError> {
        documents.budget.check_nodes(0)?;
        let target = documents.get(position)?;
        let lowered = self.converter.convert(documents, &target.value, position)?;
        documents.budget.keep(weight::of_value(&lowered))?;
        Ok(lowered)
    }

    /// Marks as broken those of `added` that would exhaust a validator's stack.
    fn mark_too_deep(&mut self, added: &[String]) {
        for name in added {
            if budget::spend(MAX_LAYERS).is_err() {
                return;
            }
            let reference = reference_to(name);
            let mut aliases = std::iter::successors(Some(&reference), |alias| self.definitions.target(alias));
            if aliases.nth(MAX_LAYERS).is_some() || self.count_layers(&reference, 0) > MAX_LAYERS {
                let message = format!("`{name}` is composed over {MAX_LAYERS} levels deep, or is only itself");
                self.broken.insert(name.clone(), SpecError::new(message));
            }
        }
    }

    /// How many schemas deep a validator goes before it steps into the value. Each of them takes stack.
    fn count_layers(&mut self, schema: &Value, depth: usize) -> usize {
        let Some(name) = definition_name(schema) else {
            return in_place(schema).map(|inner| 1 + self.count_layers(inner, depth + 1)).max().unwrap_or(0);
        };
        if let Some(&known) = self.layers.get(name) {
            return known;
        }
        if depth > MAX_LAYERS {
            return depth;
        }
        // The definition is taken out while it is measured, which ends a cycle. Cycles do occur, because a parent may
        // list the children that extend it.
        let Some(target) = self.definitions.schemas.remove(name) else {
            if self.direction == Direction::Response && !self.broken.contains_key(name) {
                // A client's validator would follow the cycle until its stack overflows.
                self.broken.insert(name.to_owned(), SpecError::new(format!("`{name}` is composed of itself")));
            }
            return 0;
        };
        let layers = 1 + self.count_layers(&target, depth + 1);
        self.definitions.schemas.insert(name.to_owned(), target);
        self.layers.insert(name.to_owned(), layers);
        layers
    }

    /// Marks as broken those of `added` that reach a broken definition.
    fn mark_referrers_of_broken(&mut self, added: &[String]) {
        if self.broken.is_empty() {
            return;
        }
        let mut referrers = HashMap::<&str, Vec<&str>>::default();
        for name in added {
            let Some(definition) = self.definitions.schemas.get(name) else { continue };
            for target in references_in(definition) {
                referrers.entry(target).or_default().push(name);
            }
        }
        let mut pending: Vec<&str> = referrers.keys().copied().filter(|name| self.broken.contains_key(*name)).collect();
        // The order decides which error a referrer gets, and that must be the same at each load.
        pending.sort_unstable();
        while let Some(name) = pending.pop() {
            let Some(error) = self.broken.get(name).cloned() else { continue };
            for referrer in referrers.remove(name).unwrap_or_default() {
                self.broken.entry(referrer.to_owned()).or_insert_with(|| error.clone());
                pending.push(referrer);
            }
        }
    }

    /// Drops read-only properties from `required`, and applies [`RELAXATIONS`]. All look through references, so they
    /// have to wait until the queue is empty.
    fn relax_definitions(&mut self, added: &[String], budget: &mut SpecBudget) -> Result<(), SpecError> {
        if self.converter.has_read_only {
            for name in added {
                if let Some(definition) = self.definitions.schemas.get(name) {
                    let marked = read_only::applied(definition, &self.definitions);
                    self.definitions.schemas.insert(name.clone(), marked);
                }
            }
        }
        for relax in RELAXATIONS {
            for name in added {
                if let Some((name, mut definition)) = self.definitions.schemas.remove_entry(name) {
                    let outcome = relax(&mut definition, &self.definitions, budget);
                    self.definitions.schemas.insert(name, definition);
                    outcome?;
                }
            }
        }
        Ok(())
    }
}

/// The names of the definitions that `schema` refers to directly.
fn references_in(schema: &Value) -> Vec<&str> {
    let mut names = Vec::new();
    let mut pending = vec![schema];
    while let Some(schema) = pending.pop() {
        if let Some(name) = definition_name(schema) {
            names.push(name);
        }
        pending.extend(subschemas(schema).map(|(_, child)| child));
    }
    names
}
