//! What each keyword of a schema becomes in JSON Schema 2020-12.

use indexmap::IndexSet;
use serde_json::{Map, Number, Value};
use toolgate_core::json;

use super::Direction;
use super::patterns::PatternChecker;
use crate::document::{is_true, text_of};

const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];
/// Longer examples cost a model more than they teach it.
const MAX_EXAMPLE_BYTES: usize = 200;
const MAX_EXAMPLES: usize = 3;
/// A response's `enum` is not enforced, and this many of its values are shown as examples.
const MAX_ENUM_EXAMPLES: usize = 20;
/// Up to about here, a float holds every whole number exactly.
const MAX_COUNT: f64 = 9e15;

/// The new name and value of a keyword of `schema` that holds no schemas. It is `None` for any other, and for one that
/// is left out.
pub(super) fn plain<'a>(
    keyword: &'a str,
    value: &Value,
    schema: &Value,
    direction: Direction,
    patterns: &PatternChecker,
) -> Option<(&'a str, Value)> {
    match (keyword, direction) {
        ("type", _) => Some((keyword, types(value)?)),
        ("description" | "title", _) => Some((keyword, trimmed_text(value)?)),
        ("deprecated", _) if is_true(value) => Some((keyword, true.into())),
        ("enum", Direction::Response) => Some(("examples", short_examples(json::items(value), MAX_ENUM_EXAMPLES)?)),
        (_, Direction::Response) => None,
        (_, Direction::Request) => plain_in_request(keyword, value, schema, patterns),
    }
}

fn plain_in_request<'a>(
    keyword: &'a str,
    value: &Value,
    schema: &Value,
    patterns: &PatternChecker,
) -> Option<(&'a str, Value)> {
    let kept = match keyword {
        "readOnly" | "uniqueItems" if is_true(value) => true.into(),
        "format" | "contentEncoding" | "contentMediaType" => value.as_str()?.into(),
        "const" | "default" => value.clone(),
        "enum" if !json::items(value).is_empty() => value.clone(),
        "example" => short_examples(std::slice::from_ref(value), 1)?,
        "examples" => short_examples(json::items(value), MAX_EXAMPLES)?,
        "pattern" => enforceable_pattern(value, patterns)?,
        "required" => unique_names(value)?,
        "dependentRequired" | "dependencies" => dependent_names(value)?,
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => number(value)?.into(),
        "multipleOf" => positive_number(value)?,
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" | "minContains"
        | "maxContains" => count(value)?,
        _ => return None,
    };
    let name = match keyword {
        "example" => "examples",
        "dependencies" => "dependentRequired",
        // Before 3.1, a flag beside the bound made it exclusive.
        "minimum" if is_true(&schema["exclusiveMinimum"]) => "exclusiveMinimum",
        "maximum" if is_true(&schema["exclusiveMaximum"]) => "exclusiveMaximum",
        _ => keyword,
    };
    Some((name, kept))
}

/// The new name of a keyword of `schema` that holds schemas. It is `None` for any other, and for one that is left out.
pub(super) fn nested<'a>(
    keyword: &'a str,
    schema: &Value,
    direction: Direction,
    patterns: &PatternChecker,
) -> Option<&'a str> {
    match direction {
        Direction::Request => nested_in_request(keyword, schema, patterns),
        Direction::Response => nested_in_response(keyword, schema),
    }
}

fn nested_in_request<'a>(keyword: &'a str, schema: &Value, patterns: &PatternChecker) -> Option<&'a str> {
    match keyword {
        // Older drafts write a tuple as an array under `items`.
        "items" if schema["items"].is_array() => Some("prefixItems"),
        "additionalItems" if schema["items"].is_array() => Some("items"),
        "dependencies" => Some("dependentSchemas"),
        "additionalProperties" => {
            // With a pattern ignored, the keys that it allowed would count as additional.
            let mut key_patterns = json::members(&schema["patternProperties"]);
            if key_patterns.all(|(pattern, _)| patterns.is_enforceable(pattern)) { Some(keyword) } else { None }
        }
        "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => Some(keyword),
        "items" | "prefixItems" | "contains" | "unevaluatedItems" => Some(keyword),
        "properties" | "patternProperties" | "propertyNames" | "dependentSchemas" | "unevaluatedProperties" => {
            Some(keyword)
        }
        _ => None,
    }
}

fn nested_in_response<'a>(keyword: &'a str, schema: &Value) -> Option<&'a str> {
    let has = |other: &str| schema.get(other).is_some();
    match keyword {
        // A parent that lists the children that extend it would make a cycle.
        "oneOf" | "anyOf" if has("discriminator") && has("properties") => None,
        "oneOf" => Some("anyOf"),
        "properties" | "allOf" | "anyOf" => Some(keyword),
        "items" if !schema[keyword].is_array() && !has("prefixItems") => Some(keyword),
        "additionalProperties" if schema[keyword].is_object() && !has("patternProperties") => Some(keyword),
        _ => None,
    }
}

/// It is `None` if any of the types is unknown.
fn types(value: &Value) -> Option<Value> {
    let mut stated: Vec<&str> = json::strings(value).collect();
    // In a YAML list, an unquoted `null` is not text.
    if json::items(value).contains(&Value::Null) {
        stated.push("null");
    }
    let mut types = Vec::new();
    for name in stated {
        let name = if name == "file" { "string" } else { name };
        let known = *TYPES.iter().find(|known| known.eq_ignore_ascii_case(name))?;
        if !types.contains(&known) {
            types.push(known);
        }
    }
    match types[..] {
        [] => None,
        [only] => Some(only.into()),
        _ => Some(types.into()),
    }
}

fn trimmed_text(value: &Value) -> Option<Value> {
    match text_of(value)?.trim() {
        "" => None,
        text => Some(text.into()),
    }
}

/// A number, also when it was quoted.
fn number(value: &Value) -> Option<Number> {
    match value {
        Value::Number(number) => Some(number.clone()),
        Value::String(text) => text.trim().parse().ok(),
        _ => None,
    }
}

fn positive_number(value: &Value) -> Option<Value> {
    let number = number(value)?;
    if number.as_f64()? > 0.0 { Some(number.into()) } else { None }
}

fn count(value: &Value) -> Option<Value> {
    let count = number(value)?.as_f64()?;
    if (0.0..MAX_COUNT).contains(&count) { Some((count as u64).into()) } else { None }
}

/// The patterns that `schema` itself states.
pub(super) fn patterns_of(schema: &Value) -> impl Iterator<Item = &str> {
    let of_keys = json::members(&schema["patternProperties"]).map(|(pattern, _)| pattern.as_str());
    schema["pattern"].as_str().map(without_slashes).into_iter().chain(of_keys)
}

fn enforceable_pattern(value: &Value, patterns: &PatternChecker) -> Option<Value> {
    let pattern = without_slashes(value.as_str()?);
    if patterns.is_enforceable(pattern) { Some(pattern.into()) } else { None }
}

/// A pattern that was written as a JavaScript literal, such as `/^a+$/`, could match nothing as it stands.
fn without_slashes(pattern: &str) -> &str {
    let inner = pattern.strip_prefix('/').and_then(|rest| rest.strip_suffix('/').or(rest.strip_suffix("/g")));
    match inner {
        Some(inner) if inner.starts_with('^') || inner.ends_with('$') => inner,
        _ => pattern,
    }
}

fn unique_names(list: &Value) -> Option<Value> {
    let names: IndexSet<String> = json::items(list).iter().filter_map(text_of).collect();
    if names.is_empty() { None } else { Some(names.into_iter().collect()) }
}

/// The members of `dependencies` that are lists of names. The others are schemas.
fn dependent_names(dependencies: &Value) -> Option<Value> {
    let lists: Map<String, Value> =
        json::members(dependencies).filter_map(|(name, list)| Some((name.clone(), unique_names(list)?))).collect();
    if lists.is_empty() { None } else { Some(lists.into()) }
}

fn short_examples(examples: &[Value], max_count: usize) -> Option<Value> {
    let short = examples.iter().filter(|example| !example.is_null() && json::size_of(example) <= MAX_EXAMPLE_BYTES);
    let kept: Vec<Value> = short.take(max_count).cloned().collect();
    if kept.is_empty() { None } else { Some(kept.into()) }
}
