//! Mending a self-contained schema that someone else wrote. Over one malformed schema, a client refuses a whole listing.

use std::collections::BTreeSet;

use foldhash::HashSet;
use indexmap::IndexSet;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Number, Value, json};

use super::dialect::{Dialect, at_pointer, named_parts};
use super::keywords::{Nesting, change_each, nesting_in_any_draft};
use super::pattern::{Pattern, PatternError};
use crate::json;

/// Gives each malformed keyword the form that was meant, or else removes it. Returns the names of those keywords.
pub fn repair(document: &mut Value) -> BTreeSet<String> {
    let mut repairer = Repairer { dialect: Dialect::of(document), repaired: BTreeSet::new() };
    change_each(document, &mut |schema| repairer.repair(schema));
    // A repair may remove what a reference led to, so references come last.
    let dangling = dangling_references(document);
    change_each(document, &mut |schema| {
        if schema.get("$ref").and_then(Value::as_str).is_some_and(|reference| dangling.contains(reference)) {
            schema.shift_remove("$ref");
            repairer.repaired.insert("$ref".into());
        }
    });
    repairer.repaired
}

/// Restates OpenAPI's `nullable`, which servers that are generated from a spec leave in their schemas.
pub fn restate_nullable(document: &mut Value) {
    change_each(document, &mut |schema| {
        if schema.shift_remove("nullable") != Some(Value::Bool(true)) {
            return;
        }
        if let Some(types) = schema.get_mut("type")
            && json::strings(types).all(|name| name != "null")
        {
            *types = json::strings(types).chain(["null"]).collect();
        }
        if let Some(Value::Array(options)) = schema.get_mut("enum")
            && !options.contains(&Value::Null)
        {
            options.push(Value::Null);
        }
    });
}

fn dangling_references(document: &mut Value) -> HashSet<String> {
    let mut references = HashSet::default();
    change_each(document, &mut |schema| {
        references.extend(schema.get("$ref").and_then(Value::as_str).map(String::from))
    });
    let named = named_parts(document);
    // Below an `$id`, a reference has another base. Only a validator can tell where it leads.
    if named.values().any(|part| !std::ptr::eq(*part, document) && part["$id"].is_string()) {
        return HashSet::default();
    }
    references.retain(|reference| {
        let local = reference.strip_prefix(document["$id"].as_str().unwrap_or_default()).unwrap_or(reference);
        let is_schema = at_pointer(document, local).is_some_and(|target| target.is_object() || target.is_boolean());
        !is_schema && !named.contains_key(reference)
    });
    references
}

struct Repairer {
    dialect: Dialect,
    repaired: BTreeSet<String>,
}

/// What becomes of one keyword.
enum Verdict {
    Keep,
    Replace(Value),
    Remove,
}

impl Verdict {
    fn keep_if(is_well_formed: bool) -> Self {
        if is_well_formed { Self::Keep } else { Self::Remove }
    }

    /// `meant` is the well-formed value that `written` stands for, if there is one.
    fn of(written: &Value, meant: Option<Value>) -> Self {
        match meant {
            Some(meant) if meant == *written => Self::Keep,
            Some(meant) => Self::Replace(meant),
            None => Self::Remove,
        }
    }
}

impl Repairer {
    fn repair(&mut self, schema: &mut Map<String, Value>) {
        self.restate_older_drafts(schema);
        schema.retain(|keyword, value| {
            let verdict = match nesting_in_any_draft(keyword) {
                Some(nesting) => self.judge_nested(keyword, nesting, value),
                None => self.judge(keyword, value),
            };
            if !matches!(verdict, Verdict::Keep) {
                self.repaired.insert(keyword.clone());
            }
            match verdict {
                Verdict::Keep => {}
                Verdict::Replace(meant) => *value = meant,
                Verdict::Remove => return false,
            }
            true
        });
    }

    /// Keywords that are written as an older draft than the schema's own has them.
    fn restate_older_drafts(&mut self, schema: &mut Map<String, Value>) {
        for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
            if self.dialect > Dialect::Draft4
                && schema.get(flag) == Some(&Value::Bool(true))
                && let Some(bound) = schema.shift_remove(bound)
            {
                schema.insert(flag.into(), bound);
                self.repaired.insert(flag.into());
            }
        }
        if self.dialect == Dialect::Draft2020 && schema.get("items").is_some_and(|items| !json::items(items).is_empty())
        {
            for (old, new) in [("items", "prefixItems"), ("additionalItems", "items")] {
                if let Some(value) = schema.shift_remove(old) {
                    schema.insert(new.into(), value);
                }
            }
            self.repaired.insert("items".into());
        }
        // In draft 3, a property says itself that it is required.
        let properties = schema.get("properties").into_iter().flat_map(json::members);
        let flagged = properties.filter(|(_, property)| property["required"] == true).map(|(name, _)| name.as_str());
        let flagged: Vec<&str> = flagged.collect();
        if !flagged.is_empty() {
            let listed = schema.get("required").into_iter().flat_map(json::strings);
            let all: Value = listed.chain(flagged).collect();
            schema.insert("required".into(), all);
        }
    }

    /// The subschemas that are of no use are replaced here and now, so that the others need not be copied.
    fn judge_nested(&mut self, keyword: &str, nesting: Nesting, value: &mut Value) -> Verdict {
        let subschemas: Vec<&mut Value> = match (nesting, value) {
            // PHP writes an empty object as `[]`.
            (Nesting::One | Nesting::Named, Value::Array(list)) if list.is_empty() => {
                return Verdict::Replace(json!({}));
            }
            (Nesting::List, Value::Array(list)) if !list.is_empty() => list.iter_mut().collect(),
            (Nesting::One, Value::Array(list)) if keyword == "items" => list.iter_mut().collect(),
            (Nesting::One, value) if !value.is_null() => vec![value],
            (Nesting::Named, Value::Object(named)) => {
                if keyword == "patternProperties" && !named.keys().all(|pattern| is_pattern(pattern)) {
                    return Verdict::Remove;
                }
                named.values_mut().filter(|member| keyword != "dependencies" || !member.is_array()).collect()
            }
            _ => return Verdict::Remove,
        };
        for subschema in subschemas.into_iter().filter(|schema| !schema.is_object() && !schema.is_boolean()) {
            // Some servers write only a type's name.
            *subschema = subschema.as_str().and_then(type_named).map_or(json!({}), |name| json!({"type": name}));
            self.repaired.insert(keyword.into());
        }
        Verdict::Keep
    }

    fn judge(&self, keyword: &str, value: &Value) -> Verdict {
        match keyword {
            "$schema" => {
                let identifier = self.dialect.identifier();
                let is_exact = value.as_str().is_some_and(|stated| stated.trim_end_matches('#') == identifier);
                if is_exact { Verdict::Keep } else { Verdict::Replace(identifier.into()) }
            }
            "type" => Verdict::of(value, types(value)),
            "required" => Verdict::of(value, unique_names(value)),
            "dependentRequired" => Verdict::keep_if(
                value.is_object() && json::members(value).all(|(_, list)| unique_names(list).as_ref() == Some(list)),
            ),
            "enum" => Verdict::keep_if(!json::items(value).is_empty()),
            "examples" => Verdict::keep_if(value.is_array()),
            "pattern" => Verdict::keep_if(value.as_str().is_some_and(is_pattern)),
            "$ref" => Verdict::of(value, value.as_str().map(as_uri)),
            "$id" | "$anchor" | "$comment" | "title" | "description" | "format" | "contentEncoding"
            | "contentMediaType" => Verdict::keep_if(value.is_string()),
            "uniqueItems" | "readOnly" | "writeOnly" | "deprecated" => Verdict::keep_if(value.is_boolean()),
            "exclusiveMinimum" | "exclusiveMaximum" if self.dialect == Dialect::Draft4 && value.is_boolean() => {
                Verdict::Keep
            }
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
                Verdict::of(value, number_that(value, |_| true))
            }
            "multipleOf" => Verdict::of(value, number_that(value, |number| number > 0.0)),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" | "minContains"
            | "maxContains" => Verdict::of(value, number_that(value, |number| number >= 0.0 && number.fract() == 0.0)),
            _ => Verdict::Keep,
        }
    }
}

/// Generators put the name of a type, such as `Page[Item]`, in a reference as it is.
fn as_uri(reference: &str) -> Value {
    const NOT_IN_FRAGMENT: &AsciiSet = &CONTROLS
        .add(b' ')
        .add(b'"')
        .add(b'<')
        .add(b'>')
        .add(b'[')
        .add(b'\\')
        .add(b']')
        .add(b'^')
        .add(b'`')
        .add(b'{')
        .add(b'|')
        .add(b'}');
    utf8_percent_encode(reference, NOT_IN_FRAGMENT).to_string().into()
}

/// One that is valid but too large counts, since ignoring it would admit more.
fn is_pattern(source: &str) -> bool {
    !matches!(Pattern::compile(source), Err(PatternError::Invalid))
}

/// It is `None` if any of the types is unknown.
fn types(value: &Value) -> Option<Value> {
    if let Some(name) = value.as_str() {
        return Some(type_named(name)?.into());
    }
    let name_of = |item: &Value| if item.is_null() { Some("null") } else { type_named(item.as_str()?) };
    let names: IndexSet<&str> = json::items(value).iter().map(name_of).collect::<Option<_>>()?;
    if names.is_empty() { None } else { Some(names.into_iter().collect()) }
}

/// Servers also write the names that their own language has.
fn type_named(name: &str) -> Option<&'static str> {
    Some(match name.to_ascii_lowercase().as_str() {
        "string" | "str" => "string",
        "integer" | "int" | "long" => "integer",
        "number" | "float" | "double" => "number",
        "boolean" | "bool" => "boolean",
        "array" | "list" => "array",
        "object" | "dict" => "object",
        "null" => "null",
        _ => return None,
    })
}

fn unique_names(value: &Value) -> Option<Value> {
    if !value.is_array() && !value.is_string() {
        return None;
    }
    Some(json::strings(value).collect::<IndexSet<_>>().into_iter().collect())
}

/// A number, also when it was quoted, if it passes `test`.
fn number_that(value: &Value, test: impl Fn(f64) -> bool) -> Option<Value> {
    let number: Number = match value {
        Value::Number(number) => number.clone(),
        Value::String(text) => text.trim().parse().ok()?,
        _ => return None,
    };
    if test(number.as_f64()?) { Some(number.into()) } else { None }
}
