//! Walking a schema and a value together to find the violations, in bounded time and memory.
//!
//! The validator library's own list of errors holds every error of every variant, which for a recursive union is
//! exponential in the value's depth. So this follows the keywords that hold schemas itself, remembers what it found
//! behind each reference, and keeps one variant of each union. The library still judges all other keywords.

use std::ptr;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use jsonschema::Draft;
use serde_json::Value;

use super::assertions::Assertions;
use super::variants;
use super::violation::{MAX_VIOLATIONS, Problem, Violation, Violations};
use crate::budget;
use crate::json::{self, Kind, Node, excerpt};
use crate::schema::definitions::{Definitions, resolve_reference};
use crate::schema::keywords::in_place;

const MAX_STEPS: usize = 500_000;
const MAX_DEPTH: usize = 2048;
/// What took fewer steps than this to find is found again, so that little is remembered for each byte of a value.
const MIN_REMEMBERED_STEPS: usize = 64;
/// What one visit costs in steps of the budget, besides what the validator library spends.
const BUDGET_PER_VISIT: usize = 20;

/// The ways in which `value` breaks the schema `root`. Past the limits, some or all may be missing.
pub fn find_violations<'a>(
    root: &'a Value,
    definitions: Option<&'a Definitions>,
    draft: Draft,
    value: Node<'a>,
) -> Violations<'a> {
    let mut finder = ViolationFinder {
        root,
        definitions,
        assertions: Assertions::new(draft),
        followed: HashMap::default(),
        level: 0,
        steps: 0,
        depth: 0,
    };
    finder.visit(root, value)
}

struct ViolationFinder<'a> {
    root: &'a Value,
    definitions: Option<&'a Definitions>,
    assertions: Assertions<'a>,
    /// What was found behind each reference that has been followed.
    followed: HashMap<FollowedReference, Violations<'a>>,
    /// How many arrays and objects are around the value that is being visited.
    level: usize,
    steps: usize,
    depth: usize,
}

/// The addresses of a reference's target and of the value that it was applied to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FollowedReference {
    target: *const Value,
    value: usize,
}

/// The properties that a schema declares, itself or through the schemas that describe the same value.
struct DeclaredProperties<'a> {
    names: HashSet<&'a str>,
    /// One of those schemas takes other properties too, or there were no steps left to find out.
    allows_others: bool,
}

impl<'a> ViolationFinder<'a> {
    fn visit(&mut self, schema: &'a Value, value: Node<'a>) -> Violations<'a> {
        if *schema == false {
            return vec![self.violation(value, Problem::Forbidden)];
        }
        if budget::spend(BUDGET_PER_VISIT).is_err() {
            self.steps = MAX_STEPS + 1;
        }
        if !schema.is_object() || self.steps > MAX_STEPS || self.depth > MAX_DEPTH {
            return Vec::new();
        }
        self.depth += 1;
        let problems = self.assertions.check(schema, value);
        let mut found: Violations<'a> = problems.into_iter().map(|problem| self.violation(value, problem)).collect();
        self.visit_reference(schema, value, &mut found);
        self.visit_parts(schema, value, &mut found);
        self.visit_unions(schema, value, &mut found);
        match value.kind() {
            Kind::Array => self.visit_items(schema, value, &mut found),
            Kind::Object => self.visit_members(schema, value, &mut found),
            _ => {}
        }
        self.depth -= 1;
        self.steps += 1 + found.len();
        found.truncate(MAX_VIOLATIONS);
        found
    }

    fn visit_reference(&mut self, schema: &'a Value, value: Node<'a>, found: &mut Violations<'a>) {
        let Some(target) = self.target(schema) else { return };
        let key = FollowedReference { target: ptr::from_ref(target), value: value.address() };
        if let Some(known) = self.followed.get(&key) {
            found.extend_from_slice(known);
            return;
        }
        // The value counts as fitting while the target is visited, which ends a circle of references.
        self.followed.insert(key, Vec::new());
        let steps_before = self.steps;
        let violations = self.visit(target, value);
        found.extend_from_slice(&violations);
        if self.steps.saturating_sub(steps_before) < MIN_REMEMBERED_STEPS {
            self.followed.remove(&key);
        } else {
            self.followed.insert(key, violations);
        }
    }

    /// Visits `allOf`, the branch that `if` chooses, `dependentSchemas` and `not`.
    fn visit_parts(&mut self, schema: &'a Value, value: Node<'a>, found: &mut Violations<'a>) {
        let mut branch = None;
        if let Some(condition) = schema.get("if") {
            let keyword = if self.fits(condition, value) { "then" } else { "else" };
            branch = schema.get(keyword);
        }
        for part in json::items(&schema["allOf"]) {
            found.extend(self.visit(part, value));
        }
        if let Some(branch) = branch {
            found.extend(self.visit(branch, value));
        }
        for (name, dependent) in json::members(&schema["dependentSchemas"]) {
            if self.has_member(value, name) {
                found.extend(self.visit(dependent, value));
            }
        }
        if let Some(refused) = schema.get("not")
            && self.fits(refused, value)
        {
            let rule = format!("it must not fit {}", excerpt(&refused.to_string(), 200));
            found.push(self.violation(value, Problem::Other(rule)));
        }
    }

    fn visit_unions(&mut self, schema: &'a Value, value: Node<'a>, found: &mut Violations<'a>) {
        // A discriminator has already led to the variant that was meant, and the others would add nothing.
        if schema.get("discriminator").is_some() && !found.is_empty() {
            return;
        }
        for keyword in ["anyOf", "oneOf"] {
            let Some(variants) = schema[keyword].as_array() else { continue };
            let by_variant: Vec<_> = variants.iter().map(|variant| self.visit(variant, value)).collect();
            let fitting = by_variant.iter().filter(|violations| violations.is_empty()).count();
            if fitting == 0 {
                found.extend(self.of_closest_variant(variants, by_variant, value));
            } else if fitting > 1 && keyword == "oneOf" {
                found.push(self.violation(value, Problem::Ambiguous));
            }
        }
    }

    /// The violations of the variant that `value` was most likely meant to be.
    ///
    /// Only variants of the value's type are considered, and those that declare one of its keys are preferred.
    fn of_closest_variant(
        &mut self,
        variants: &'a [Value],
        by_variant: Vec<Violations<'a>>,
        value: Node<'a>,
    ) -> Violations<'a> {
        let mut other_types = IndexSet::new();
        let mut related = Vec::new();
        let mut unrelated = Vec::new();
        for (variant, violations) in variants.iter().zip(by_variant) {
            if let Some(types) = variants::wanted_types(&violations, value) {
                other_types.extend(types.iter().copied());
            } else if self.declares_a_member(variant, value) {
                related.push(violations);
            } else {
                unrelated.push(violations);
            }
        }
        let candidates = if related.is_empty() { unrelated } else { related };
        match variants::closest(&candidates, self.level) {
            Some(violations) => violations,
            None => vec![self.violation(value, Problem::WrongType(other_types.into_iter().collect()))],
        }
    }

    fn visit_items(&mut self, schema: &'a Value, array: Node<'a>, found: &mut Violations<'a>) {
        // Drafts before 2020-12 have other names for `prefixItems` and `items`.
        let is_older_draft = schema["items"].is_array();
        let leading = if is_older_draft { &schema["items"] } else { &schema["prefixItems"] };
        let remaining = if is_older_draft { schema.get("additionalItems") } else { schema.get("items") };
        for (index, item) in array.items().enumerate() {
            let Some(item_schema) = leading.get(index).or(remaining) else { return };
            if !self.take_step(found) {
                return;
            }
            found.extend(self.visit_below(item_schema, item));
        }
    }

    fn visit_members(&mut self, schema: &'a Value, object: Node<'a>, found: &mut Violations<'a>) {
        let allowed_names = self.only_allowed_names(schema);
        for (key, member) in object.entries() {
            if !self.take_step(found) {
                return;
            }
            let name = key.as_str().unwrap_or_default();
            let mut member_schemas = self.property_schemas(schema, key, &name);
            let mut is_unknown = allowed_names.as_ref().is_some_and(|allowed| !allowed.contains(&*name));
            if member_schemas.is_empty()
                && let Some(additional) = schema.get("additionalProperties")
            {
                is_unknown |= *additional == false;
                member_schemas.push(additional);
            }
            if is_unknown {
                found.push(self.violation(object, Problem::UnknownProperty { key, schema }));
                continue;
            }
            for member_schema in member_schemas {
                found.extend(self.visit_below(member_schema, member));
            }
        }
    }

    /// Visits an item or a member.
    fn visit_below(&mut self, schema: &'a Value, value: Node<'a>) -> Violations<'a> {
        self.level += 1;
        let violations = self.visit(schema, value);
        self.level -= 1;
        violations
    }

    fn has_member(&mut self, object: Node<'a>, name: &str) -> bool {
        self.keys_within_limit(object).any(|key| key.is_str(name))
    }

    fn declares_a_member(&mut self, schema: &'a Value, object: Node<'a>) -> bool {
        let names = self.declared_properties(schema).names;
        self.keys_within_limit(object).any(|key| key.as_str().is_some_and(|name| names.contains(&*name)))
    }

    /// Each key that is taken counts as a step.
    fn keys_within_limit(&mut self, object: Node<'a>) -> impl Iterator<Item = Node<'a>> {
        object.entries().map(|(key, _)| key).take_while(|_| {
            self.steps += 1;
            self.steps <= MAX_STEPS
        })
    }

    /// The schemas that `patternProperties` and `properties` give to `key`, which reads `name`.
    fn property_schemas(&mut self, schema: &'a Value, key: Node<'a>, name: &str) -> Vec<&'a Value> {
        let mut schemas = Vec::new();
        for (pattern, property) in json::members(&schema["patternProperties"]) {
            if self.assertions.matches(pattern, key) {
                schemas.push(property);
            }
        }
        if let Some(property) = schema["properties"].get(name) {
            schemas.push(property);
        }
        schemas
    }

    /// The names that `unevaluatedProperties: false` limits an object to, or `None` if it may have others.
    fn only_allowed_names(&mut self, schema: &'a Value) -> Option<HashSet<&'a str>> {
        if schema["unevaluatedProperties"] != false {
            return None;
        }
        let declared = self.declared_properties(schema);
        if declared.allows_others { None } else { Some(declared.names) }
    }

    fn declared_properties(&mut self, schema: &'a Value) -> DeclaredProperties<'a> {
        const ALLOW_OTHERS: [&str; 3] = ["additionalProperties", "patternProperties", "unevaluatedProperties"];
        let mut names = HashSet::default();
        if self.steps > MAX_STEPS {
            return DeclaredProperties { names, allows_others: true };
        }
        let mut allows_others = false;
        let mut seen = HashSet::default();
        let mut pending = vec![schema];
        while let Some(part) = pending.pop() {
            allows_others |= ALLOW_OTHERS.iter().any(|keyword| part.get(keyword).is_some_and(|value| *value != false));
            names.extend(json::members(&part["properties"]).map(|(name, _)| name.as_str()));
            for inner in in_place(part).chain(self.target(part)) {
                if seen.insert(ptr::from_ref(inner)) {
                    pending.push(inner);
                }
            }
        }
        self.steps += seen.len() + names.len();
        DeclaredProperties { names, allows_others }
    }

    fn fits(&mut self, schema: &'a Value, value: Node<'a>) -> bool {
        self.visit(schema, value).is_empty()
    }

    fn target(&self, schema: &Value) -> Option<&'a Value> {
        resolve_reference(schema, self.definitions, self.root)
    }

    fn violation(&self, value: Node<'a>, problem: Problem<'a>) -> Rc<Violation<'a>> {
        Rc::new(Violation { level: self.level, value, problem })
    }

    /// Counts one step, and returns whether the limits allow it.
    fn take_step(&mut self, found: &Violations<'a>) -> bool {
        self.steps += 1;
        found.len() < MAX_VIOLATIONS && self.steps <= MAX_STEPS
    }
}
