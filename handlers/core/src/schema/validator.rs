//! Checking a value against a schema, and reporting on one that does not fit.

use std::sync::Arc;

use indexmap::IndexSet;
use jsonschema::Draft;
use jsonschema::json::SerdeJson;
use serde_json::Value;

use super::definitions::Definitions;
use super::pattern::{KeyPatterns, validator_options};
use super::violations::{Problem, Violations, describe, find_violations};
use crate::failure::{Blame, Classify, Retry};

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
    compiled: jsonschema::Validator,
    key_patterns: KeyPatterns,
    /// The schema's text, which is parsed again only to report on a value that does not fit.
    root: Arc<str>,
    definitions: Option<Arc<Definitions>>,
}

impl Validator {
    pub(super) fn compile(root: Arc<str>, definitions: Option<Arc<Definitions>>) -> Result<Self, SchemaCompileError> {
        let mut whole = parse_schema(&root);
        let mut options = validator_options::<SerdeJson>().should_validate_formats(false);
        if let Some(definitions) = &definitions {
            whole["$defs"] = definitions.reached_from(&whole).into();
            options = options.with_draft(Draft::Draft202012);
        }
        let compiled = options.build(&whole).map_err(|error| SchemaCompileError { message: error.to_string() })?;
        Ok(Self { compiled, key_patterns: KeyPatterns::of(&whole), root, definitions })
    }

    pub fn is_valid(&self, value: &Value) -> bool {
        self.key_patterns.guard::<SerdeJson>(&value, || self.compiled.is_valid(value))
    }

    /// Describes the first violation in the part of `value` at `pointer`.
    pub(super) fn describe_first_below(&self, value: &Value, pointer: &str) -> Option<String> {
        let root = parse_schema(&self.root);
        let violations = self.violations(&root, value);
        let first = violations.iter().find(|violation| violation.pointer.starts_with(pointer))?;
        Some(describe(first, value))
    }

    /// `root` is this validator's own schema. The caller parses it, because the violations borrow from it.
    fn violations<'a>(&'a self, root: &'a Value, value: &'a Value) -> Violations<'a> {
        find_violations(root, self.definitions.as_deref(), self.compiled.draft(), value)
    }
}

/// Parses a schema that was kept as text. One that cannot be parsed again admits nothing.
pub(super) fn parse_schema(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or(Value::Bool(false))
}

/// A list that tells a model what is wrong with `value`, which has failed validation.
pub fn describe_violations(validator: &Validator, value: &Value) -> String {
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

/// JSON Pointers to the strings that stand where no string may, and that look like an object or an array.
pub fn strings_meant_as_json(validator: &Validator, value: &Value) -> Vec<String> {
    if !contains_json_string(value) {
        return Vec::new();
    }
    let root = parse_schema(&validator.root);
    let mut pointers = Vec::new();
    for violation in validator.violations(&root, value) {
        let is_wrong_type = matches!(violation.problem, Problem::WrongType(_));
        if is_wrong_type && violation.value.as_str().is_some_and(looks_like_json) {
            pointers.push(violation.pointer.clone());
        }
    }
    pointers.sort_unstable();
    pointers.dedup();
    pointers
}

fn contains_json_string(value: &Value) -> bool {
    match value {
        Value::String(text) => looks_like_json(text),
        Value::Array(items) => items.iter().any(contains_json_string),
        Value::Object(members) => members.values().any(contains_json_string),
        _ => false,
    }
}

fn looks_like_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}
