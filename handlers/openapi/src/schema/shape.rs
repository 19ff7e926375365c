//! Restating what takes several keywords together: nullability, binary content, and mistakes that specs often make.

use serde_json::{Map, Value, json};
use toolgate_core::json;
use toolgate_upstream::media;
use toolgate_upstream::media::MediaKind;

use super::Direction;
use crate::spec::{is_true, text_of};

/// Whether a keyword says nothing about which values are valid.
pub(super) fn is_annotation(keyword: &str) -> bool {
    matches!(keyword, "description" | "title" | "deprecated" | "readOnly" | "default" | "example" | "examples")
}

pub(super) fn finish(mut lowered: Map<String, Value>, original: &Value, direction: Direction) -> Value {
    if direction == Direction::Request {
        mend_values(&mut lowered);
        mark_binary(&mut lowered, original);
    }
    let only_member = lowered.get("allOf").and_then(Value::as_array).filter(|all| all.len() == 1);
    if only_member.is_some_and(|all| all[0].is_object()) && lowered.keys().all(|it| it == "allOf" || is_annotation(it))
    {
        let mut only = lowered.shift_remove("allOf").unwrap_or_default()[0].take();
        lowered.into_iter().for_each(|(keyword, annotation)| only[keyword] = annotation);
        lowered = if let Value::Object(members) = only { members } else { Map::new() };
    }
    // Real 3.1 specs still use it.
    if is_true(&original["nullable"]) || is_true(&original["x-nullable"]) {
        lowered = admit_null(lowered);
    }
    lowered.into()
}

fn admit_null(mut schema: Map<String, Value>) -> Map<String, Value> {
    if ["$ref", "allOf", "anyOf", "oneOf", "not", "if", "const"].iter().any(|keyword| schema.contains_key(*keyword)) {
        let (mut outer, inner): (Map<_, _>, Map<_, _>) =
            schema.into_iter().partition(|(keyword, _)| is_annotation(keyword));
        outer.insert("anyOf".into(), Value::Array(vec![inner.into(), json!({"type": "null"})]));
        return outer;
    }
    if let Some(types) = schema.get_mut("type").filter(|types| json::strings(types).all(|it| it != "null")) {
        *types = json::strings(types).chain(["null"]).collect();
    }
    if let Some(Value::Array(options)) = schema.get_mut("enum") {
        options.extend((!options.contains(&Value::Null)).then_some(Value::Null));
    }
    schema
}

/// As written, an `enum` of the wrong type would admit no value at all, and such a `default` would mislead a model.
fn mend_values(schema: &mut Map<String, Value>) {
    let kind = schema.get("type").and_then(Value::as_str).unwrap_or_default().to_owned();
    let mend = |value: &mut Value| {
        let mended = match (kind.as_str(), &*value) {
            ("string", Value::Number(_) | Value::Bool(_)) => text_of(value).map(Value::from),
            ("integer" | "number" | "boolean", Value::String(text)) => serde_json::from_str(text).ok(),
            _ => None,
        };
        *value = mended.unwrap_or_else(|| value.take());
    };
    schema.get_mut("default").into_iter().for_each(mend);
    let Some(Value::Array(options)) = schema.get_mut("enum") else { return };
    options.iter_mut().for_each(mend);
    if kind == "array" && !options.iter().any(Value::is_array) {
        let options = schema.shift_remove("enum").unwrap_or_default();
        if let Some(items) =
            schema.entry("items").or_insert(json!({})).as_object_mut().filter(|it| !it.contains_key("$ref"))
        {
            items.entry("enum").or_insert(options);
        }
    }
}

fn mark_binary(schema: &mut Map<String, Value>, original: &Value) {
    let media_type = original["contentMediaType"].as_str().filter(|_| original.get("contentEncoding").is_none());
    let is_binary = original["format"] == "binary"
        || original["type"] == "file"
        || original["contentEncoding"] == "binary"
        || media_type.is_some_and(|media_type| media::kind_of(media_type) > MediaKind::Text);
    if is_binary && schema.get("type").is_none_or(|types| json::strings(types).any(|it| it == "string")) {
        // These speak of the bytes, not of their base64.
        schema.retain(|keyword, _| !["minLength", "maxLength", "pattern", "examples"].contains(&keyword.as_str()));
        schema.entry("type").or_insert("string".into());
        schema.insert("format".into(), "binary".into());
        schema.insert("contentEncoding".into(), "base64".into());
    }
}
