//! Checking a value against a schema, and reporting on one that does not fit.

use std::sync::Arc;

use indexmap::IndexSet;
use jsonschema::Draft;
use serde_json::Value;

use super::definitions::Definitions;
use super::facets::WholeSchema;
use super::instance::InPlace;
use super::pattern::{KeyPatterns, validator_options};
use super::undeclared::DeclaredFields;
use super::violations::{Violation, Violations, advice_on, describe, find_violations};
use crate::failure::{Blame, Classify, Retry};
use crate::json::Node;

const MAX_REPORTED_VIOLATIONS: usize = 8;
const ENOUGH_ADVICE_BYTES: usize = 2000;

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
    declared_fields: DeclaredFields,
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
        let declared_fields = DeclaredFields::of(WholeSchema { root: &whole, definitions: definitions.as_deref() });
        Ok(Self { compiled, key_patterns: KeyPatterns::of(&whole), declared_fields, root, definitions })
    }

    pub fn is_valid(&self, value: Node<'_>) -> bool {
        self.key_patterns.guard::<InPlace>(&value, || self.compiled.is_valid(value))
    }

    /// A note for the model if valid `arguments` have fields that their objects neither declare nor invite.
    pub fn note_on_undeclared(&self, arguments: Node<'_>) -> Option<String> {
        self.declared_fields.note_on(arguments)
    }

    /// The schema as a tree. Each call parses it anew.
    pub(super) fn root(&self) -> Value {
        parse_schema(&self.root)
    }

    /// `root` is what [`Validator::root`] gave.
    pub(super) fn whole<'a>(&'a self, root: &'a Value) -> WholeSchema<'a> {
        WholeSchema { root, definitions: self.definitions.as_deref() }
    }

    pub(super) fn draft(&self) -> Draft {
        self.compiled.draft()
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
pub(super) fn describe_violations(validator: &Validator, value: Node<'_>) -> String {
    describe_with_advice(validator, value, |_, _| Vec::new())
}

/// As [`describe_violations`], followed by what helps to correct them, such as the fields that there are.
pub fn describe_invalid_arguments(validator: &Validator, arguments: Node<'_>) -> String {
    describe_with_advice(validator, arguments, |violation, whole| advice_on(violation, arguments, whole))
}

fn describe_with_advice(
    validator: &Validator,
    value: Node<'_>,
    advise: impl Fn(&Violation<'_>, WholeSchema<'_>) -> Vec<String>,
) -> String {
    let root = validator.root();
    let mut lines = IndexSet::new();
    let mut advice = IndexSet::new();
    let mut advice_bytes = 0;
    for violation in validator.violations(&root, value) {
        if lines.insert(format!("- {}", describe(&violation, value))) && advice_bytes < ENOUGH_ADVICE_BYTES {
            advice.extend(advise(&violation, validator.whole(&root)));
            advice_bytes = advice.iter().map(String::len).sum();
        }
        if lines.len() == MAX_REPORTED_VIOLATIONS {
            break;
        }
    }
    if lines.is_empty() {
        return "- the value does not fit its schema, and is too large or intricate to say where".to_owned();
    }
    advice.retain(|sentence| !lines.iter().any(|line| line.ends_with(sentence.trim_end_matches('.'))));
    Vec::from_iter(lines.into_iter().chain(advice)).join("\n")
}
