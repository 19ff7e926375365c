//! Checking a value against a schema, and reporting on one that does not fit.

use std::sync::Arc;

use foldhash::HashSet;
use indexmap::IndexSet;
use jsonschema::Draft;
use serde_json::Value;

use super::definitions::Definitions;
use super::instance::InPlace;
use super::pattern::{KeyPatterns, validator_options};
use super::violations::{Problem, Violations, describe, find_violations};
use crate::failure::{Blame, Classify, Retry};
use crate::json::Node;

const MAX_REPORTED_VIOLATIONS: usize = 8;

/// A schema that no validator can be built from.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SchemaCompileError {
    message: String,
}

impl Classify for SchemaCompileError {
    fn blame(&self) -> Blame {
        Blame::Gateway
    }

    fn retry(&self) -> Retry {
        Retry::Useless
    }
}

pub struct Validator {
    compiled: jsonschema::Validator<InPlace>,
    key_patterns: KeyPatterns,
    /// The schema's text, which is parsed again only to report on a value that does not fit.
    root: Arc<str>,
    definitions: Option<Arc<Definitions>>,
}

impl Validator {
    pub(super) fn compile(root: Arc<str>, definitions: Option<Arc<Definitions>>) -> Result<Self, SchemaCompileError> {
        let mut whole = parse_schema(&root);
        let mut options = validator_options::<InPlace>().should_validate_formats(false);
        if let Some(definitions) = &definitions {
            whole["$defs"] = definitions.reached_from(&whole).into();
            options = options.with_draft(Draft::Draft202012);
        }
        let compiled = options.build(&whole).map_err(|error| SchemaCompileError { message: error.to_string() })?;
        Ok(Self { compiled, key_patterns: KeyPatterns::of(&whole), root, definitions })
    }

    pub fn is_valid(&self, value: Node<'_>) -> bool {
        self.key_patterns.guard::<InPlace>(&value, || self.compiled.is_valid(value))
    }

    /// Describes the first violation in `part` of `value`.
    pub(super) fn describe_first_below(&self, value: Node<'_>, part: Node<'_>) -> Option<String> {
        let root = parse_schema(&self.root);
        let violations = self.violations(&root, value);
        let first = violations.iter().find(|violation| part.contains(violation.value))?;
        Some(describe(first, value))
    }

    /// `root` is this validator's own schema. The caller parses it, because the violations borrow from it.
    fn violations<'a>(&'a self, root: &'a Value, value: Node<'a>) -> Violations<'a> {
        find_violations(root, self.definitions.as_deref(), self.compiled.draft(), value)
    }
}

/// Parses a schema that was kept as text. One that cannot be parsed again admits nothing.
pub(super) fn parse_schema(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or(Value::Bool(false))
}

/// A list that tells a model what is wrong with `value`, which has failed validation.
pub fn describe_violations(validator: &Validator, value: Node<'_>) -> String {
    let root = parse_schema(&validator.root);
    let mut lines = IndexSet::new();
    for violation in validator.violations(&root, value) {
        lines.insert(format!("- {}", describe(&violation, value)));
        if lines.len() == MAX_REPORTED_VIOLATIONS {
            break;
        }
    }
    if lines.is_empty() {
        return "- the value does not fit its schema, and is too large or intricate to say where".to_owned();
    }
    Vec::from_iter(lines).join("\n")
}

/// A string that stands where no string may, and that looks like an object or an array.
pub struct MisplacedString<'a> {
    pub node: Node<'a>,
    /// How many arrays and objects are around it.
    pub level: usize,
}

/// Such strings in `value`, in the order of its text.
pub fn strings_meant_as_json<'a>(validator: &Validator, value: Node<'a>) -> Vec<MisplacedString<'a>> {
    if !contains_json_string(value) {
        return Vec::new();
    }
    let root = parse_schema(&validator.root);
    let violations = validator.violations(&root, value);
    let of_wrong_type = violations.iter().filter(|violation| matches!(violation.problem, Problem::WrongType(_)));
    let addresses: HashSet<usize> = of_wrong_type.map(|violation| violation.value.address()).collect();
    let mut strings = Vec::new();
    collect_json_strings(value, 0, &addresses, &mut strings);
    strings
}

fn collect_json_strings<'a>(node: Node<'a>, level: usize, among: &HashSet<usize>, all: &mut Vec<MisplacedString<'a>>) {
    if among.contains(&node.address()) && looks_like_json(node) {
        all.push(MisplacedString { node, level });
    }
    for inner in node.values() {
        collect_json_strings(inner, level + 1, among, all);
    }
}

fn contains_json_string(value: Node<'_>) -> bool {
    looks_like_json(value) || value.values().any(contains_json_string)
}

fn looks_like_json(value: Node<'_>) -> bool {
    value.as_str().is_some_and(|text| text.trim_start().starts_with(['{', '[']))
}
