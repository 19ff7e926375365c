//! Telling a model which argument is wrong, and what would be right.

use std::fmt::{Display, Write};

use serde_json::Value;

use super::violation::{Problem, Violation};
use crate::json::{self, Kind, Node, PathStep, excerpt};
use crate::settings::did_you_mean;

const MAX_LISTED_CHOICES: usize = 40;
const MAX_LISTED_FIELDS: usize = 100;
const USUAL_PATH_BYTES: usize = 64;
const MAX_KEY_BYTES: usize = 64;
const MAX_STRING_BYTES: usize = 60;

/// One sentence about `violation`, which was found in `whole`.
pub fn describe(violation: &Violation<'_>, whole: Node<'_>) -> String {
    let path = readable_path(violation.value, whole);
    let subject = if path.is_empty() { "the value".to_owned() } else { format!("`{path}`") };
    match &violation.problem {
        Problem::MissingProperty { name, .. } => format!("`{}` is required", with_key(&path, name)),
        Problem::UnknownProperty { key, schema } => {
            describe_unknown_property(&path, &key.as_str().unwrap_or_default(), schema)
        }
        Problem::WrongType(types) => {
            format!("{subject}: {} is not of type \"{}\"", brief(violation.value), types.join("\" or \""))
        }
        Problem::NotAChoice(choices) => format!("{subject} must be one of: {}", list(choices, MAX_LISTED_CHOICES)),
        Problem::Forbidden => format!("{subject} is not allowed; leave it out"),
        Problem::Ambiguous => format!("{subject} fits several of its variants, but must fit exactly one"),
        Problem::Other(rule) => format!("{subject}: {rule}"),
    }
}

fn describe_unknown_property(path: &str, name: &str, schema: &Value) -> String {
    let known: Vec<&str> = json::members(&schema["properties"]).map(|(name, _)| name.as_str()).collect();
    let unknown = with_key(path, name);
    let hint = did_you_mean(name, known.iter().copied());
    if !path.is_empty() {
        format!("`{unknown}` is not a known field; leave it out.{hint}")
    } else if known.is_empty() {
        format!("`{unknown}` is not an argument; this tool takes none")
    } else {
        format!("`{unknown}` is not an argument.{hint} {}", field_list(path, &known))
    }
}

/// A sentence, without its full stop, that lists the fields of the object at `path`.
pub fn field_list(path: &str, names: &[&str]) -> String {
    let names: Vec<_> = names.iter().map(|name| excerpt(name, MAX_KEY_BYTES)).collect();
    let names = list(&names, MAX_LISTED_FIELDS);
    if path.is_empty() { format!("The arguments are: {names}") } else { format!("The fields of `{path}` are: {names}") }
}

/// How a message speaks of a value without repeating all of it.
pub(super) fn brief(value: Node<'_>) -> String {
    match value.kind() {
        Kind::Object => "the object".to_owned(),
        Kind::Array => "the array".to_owned(),
        Kind::String => Value::from(excerpt(&value.as_str().unwrap_or_default(), MAX_STRING_BYTES)).to_string(),
        _ => value.to_value().to_string(),
    }
}

fn list(entries: &[impl Display], most: usize) -> String {
    let mut shown: Vec<String> = entries.iter().take(most).map(ToString::to_string).collect();
    if entries.len() > most {
        shown.push(format!("and {} more", entries.len() - most));
    }
    shown.join(", ")
}

/// Writes the place of `value` in `whole` as `body.lines[0].sku`.
pub fn readable_path(value: Node<'_>, whole: Node<'_>) -> String {
    let mut path = String::with_capacity(USUAL_PATH_BYTES);
    for step in whole.path_to(value) {
        match step {
            // Writing to a `String` cannot fail.
            PathStep::Index(index) => _ = write!(path, "[{index}]"),
            PathStep::Key(key) => path.extend([separator_after(&path), &excerpt(&key, MAX_KEY_BYTES)]),
        }
    }
    path
}

pub fn with_key(path: &str, key: &str) -> String {
    [path, separator_after(path), &excerpt(key, MAX_KEY_BYTES)].concat()
}

fn separator_after(path: &str) -> &'static str {
    if path.is_empty() { "" } else { "." }
}
