//! The keywords that judge a value by themselves, such as `type` and `minimum`. The validator library checks these.

use std::ptr;

use foldhash::HashMap;
use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, ValidationError, Validator};
use serde_json::{Map, Value, json};

use super::describe::brief;
use super::violation::{MAX_VIOLATIONS, Problem};
use crate::json::{self, Node, excerpt};
use crate::schema::instance::InPlace;
use crate::schema::keywords::nesting;
use crate::schema::pattern::validator_options;

const MAX_MESSAGE_BYTES: usize = 400;

/// Compiles each schema's assertions and each pattern once. One that does not compile is kept as `None`.
pub struct Assertions<'a> {
    draft: Draft,
    /// A keyword that is not checked.
    skipped: Option<&'static str>,
    by_schema: HashMap<*const Value, Option<Validator<InPlace>>>,
    by_pattern: HashMap<&'a str, Option<Validator<InPlace>>>,
}

impl<'a> Assertions<'a> {
    pub(super) fn new(draft: Draft) -> Self {
        Self { draft, skipped: None, by_schema: HashMap::default(), by_pattern: HashMap::default() }
    }

    pub fn without_required(draft: Draft) -> Self {
        Self { skipped: Some("required"), ..Self::new(draft) }
    }

    /// Whether `value` passes the assertions of `schema` itself.
    pub fn passes(&mut self, schema: &'a Value, value: Node<'_>) -> bool {
        self.compiled(schema).is_none_or(|validator| validator.is_valid(value))
    }

    fn compiled(&mut self, schema: &'a Value) -> Option<&Validator<InPlace>> {
        let entry = self.by_schema.entry(ptr::from_ref(schema));
        entry.or_insert_with(|| compile(schema, self.draft, self.skipped)).as_ref()
    }

    /// What the assertions of `schema` itself, without its subschemas, find wrong with `value`.
    pub(super) fn check(&mut self, schema: &'a Value, value: Node<'_>) -> Vec<Problem<'a>> {
        let Some(validator) = self.compiled(schema) else {
            return Vec::new();
        };
        // A large object could have an error for each member, so only its first is asked for.
        if value.entries().nth(MAX_VIOLATIONS).is_some() {
            return match validator.validate(value) {
                Ok(()) => Vec::new(),
                Err(error) => vec![problem_of(&error, schema, value)],
            };
        }
        validator.iter_errors(value).map(|error| problem_of(&error, schema, value)).collect()
    }

    /// Whether `key` matches `pattern`. A pattern that does not compile matches everything.
    pub fn matches(&mut self, pattern: &'a str, key: Node<'_>) -> bool {
        let compile_pattern = || compile(&json!({"pattern": pattern}), Draft::Draft202012, None);
        match self.by_pattern.entry(pattern).or_insert_with(compile_pattern) {
            Some(validator) => validator.is_valid(key),
            None => true,
        }
    }
}

fn compile(schema: &Value, draft: Draft, skipped: Option<&str>) -> Option<Validator<InPlace>> {
    let mut assertions = Map::new();
    for (keyword, value) in json::members(schema) {
        if is_assertion(keyword, value) && skipped != Some(keyword) {
            assertions.insert(keyword.clone(), value.clone());
        }
    }
    validator_options().with_draft(draft).should_validate_formats(false).build(&assertions.into()).ok()
}

/// This leaves out annotations, the subschemas that the finder follows, and whatever needs the rest of the document.
fn is_assertion(keyword: &str, value: &Value) -> bool {
    match keyword {
        "contains" | "propertyNames" | "dependencies" => !value.to_string().contains("\"$ref\""),
        "definitions" | "additionalItems" | "description" | "default" | "examples" => false,
        _ => nesting(keyword).is_none() && !keyword.starts_with('$'),
    }
}

fn problem_of<'a>(error: &ValidationError<'_>, schema: &'a Value, value: Node<'_>) -> Problem<'a> {
    match error.kind() {
        ValidationErrorKind::Type { .. } => Problem::WrongType(json::strings(&schema["type"]).collect()),
        ValidationErrorKind::Enum { .. } => Problem::NotAChoice(json::items(&schema["enum"]).iter().collect()),
        ValidationErrorKind::Constant { .. } => Problem::NotAChoice(vec![&schema["const"]]),
        ValidationErrorKind::Required { property } => {
            Problem::MissingProperty { name: property.as_str().unwrap_or_default().to_owned(), schema }
        }
        _ => {
            let message = error.masked_with(brief(value)).to_string();
            Problem::Other(excerpt(&message, MAX_MESSAGE_BYTES).into_owned())
        }
    }
}
