//! The values that a schema lists, which often have another type than it states.

use serde_json::{Map, Value, json};
use toolgate_core::json;

use crate::document::text_of;

/// As written, an `enum` of the wrong type would admit no value at all, and such a `default` would mislead a model.
pub(super) fn reconcile(schema: &mut Map<String, Value>) {
    let Some(types) = schema.get("type").cloned() else { return };
    // An array's `enum` that lists no arrays was meant for its items.
    if json::strings(&types).filter(|name| *name != "null").eq(["array"])
        && schema.get("enum").is_some_and(|options| !json::items(options).iter().any(Value::is_array))
    {
        let options = schema.shift_remove("enum").unwrap_or_default();
        if let Value::Object(items) = schema.entry("items").or_insert(json!({}))
            && !items.contains_key("$ref")
        {
            items.entry("enum").or_insert(options);
            reconcile(items);
        }
        return;
    }
    for (keyword, value) in schema.iter_mut() {
        match (keyword.as_str(), value) {
            ("enum", Value::Array(options)) => options.iter_mut().for_each(|option| coerce(option, &types)),
            ("const" | "default", value) => coerce(value, &types),
            _ => {}
        }
    }
    if let Some(options) = listed(schema)
        && contradict(options, &types)
    {
        let mut names: Vec<&str> = options.iter().map(type_name).collect();
        names.sort_unstable();
        names.dedup();
        let listed_types = if let [only] = names[..] { only.into() } else { names.into() };
        schema.insert("type".into(), listed_types);
        schema.shift_remove("format");
    }
}

/// A reply will hold one of the values that `original` lists, so a `type` that none of them has is left out.
pub(super) fn drop_contradicted_type(schema: &mut Map<String, Value>, original: &Value) {
    let Some(types) = schema.get("type").filter(|types| json::strings(types).all(|name| name != "array")) else {
        return;
    };
    let mut options = json::items(&original["enum"]).to_vec();
    options.iter_mut().for_each(|option| coerce(option, types));
    if contradict(&options, types) {
        schema.shift_remove("type");
    }
}

/// The only values that `schema` admits, if it lists them.
pub(super) fn listed(schema: &Map<String, Value>) -> Option<&[Value]> {
    schema.get("const").map(std::slice::from_ref).or(schema.get("enum").map(json::items))
}

/// Whether there are options besides null, and none of them has one of the `types`.
fn contradict(options: &[Value], types: &Value) -> bool {
    let mut options = options.iter().filter(|option| !option.is_null()).peekable();
    options.peek().is_some() && !options.any(|option| has_type(option, types))
}

pub(super) fn has_type(value: &Value, types: &Value) -> bool {
    let own = type_name(value);
    json::strings(types).any(|name| name == own || (name == "number" && own == "integer"))
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() == 0.0) => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Adds or removes quotes, if that gives `value` one of the `types`.
fn coerce(value: &mut Value, types: &Value) {
    let coerced = match &*value {
        _ if has_type(value, types) => None,
        Value::Number(_) | Value::Bool(_) => text_of(value).map(Value::from),
        Value::String(text) if !text.trim_start().starts_with(['[', '{', '"']) => serde_json::from_str(text).ok(),
        _ => None,
    };
    if let Some(coerced) = coerced.filter(|coerced| has_type(coerced, types)) {
        *value = coerced;
    }
}
