//! Restating what takes several keywords together: nullability, binary content, and errors that specs often have.

use serde_json::{Map, Value, json};
use toolgate_core::json;
use toolgate_upstream::media;
use toolgate_upstream::media::MediaKind;

use super::{Direction, values};
use crate::document::is_true;

/// These could refuse null whatever `type` says.
const MAY_REFUSE_NULL: [&str; 7] = ["$ref", "allOf", "anyOf", "oneOf", "not", "if", "const"];
/// In a binary schema, these speak of the bytes and not of their base64.
const ABOUT_RAW_BYTES: [&str; 4] = ["minLength", "maxLength", "pattern", "examples"];

/// Whether a keyword says nothing about which values are valid.
pub(super) fn is_annotation(keyword: &str) -> bool {
    matches!(keyword, "description" | "title" | "deprecated" | "readOnly" | "default" | "example" | "examples")
}

/// Completes a schema whose keywords have been lowered one by one from `original`.
pub(super) fn finish(mut lowered: Map<String, Value>, original: &Value, direction: Direction) -> Value {
    if direction == Direction::Request {
        values::reconcile(&mut lowered);
        mark_binary(&mut lowered, original);
    } else {
        values::drop_contradicted_type(&mut lowered, original);
    }
    lowered = unwrap_single_all_of(lowered);
    // 3.1 dropped `nullable`, but real 3.1 specs still use it.
    if is_true(&original["nullable"]) || is_true(&original["x-nullable"]) {
        lowered = admit_null(lowered);
    }
    lowered.into()
}

/// An `allOf` of one schema, with only annotations beside it, is that schema with those annotations.
fn unwrap_single_all_of(mut schema: Map<String, Value>) -> Map<String, Value> {
    if !schema.keys().all(|keyword| keyword == "allOf" || is_annotation(keyword)) {
        return schema;
    }
    let Some(Value::Array(all_of)) = schema.get_mut("allOf") else { return schema };
    let [Value::Object(only)] = all_of.as_mut_slice() else { return schema };
    let mut unwrapped = std::mem::take(only);
    for (keyword, annotation) in schema {
        if keyword != "allOf" {
            unwrapped.insert(keyword, annotation);
        }
    }
    unwrapped
}

fn admit_null(mut schema: Map<String, Value>) -> Map<String, Value> {
    if MAY_REFUSE_NULL.iter().any(|keyword| schema.contains_key(*keyword)) {
        let (mut outer, inner): (Map<_, _>, Map<_, _>) =
            schema.into_iter().partition(|(keyword, _)| is_annotation(keyword));
        outer.insert("anyOf".into(), Value::Array(vec![inner.into(), json!({"type": "null"})]));
        return outer;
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
    schema
}

/// Each dialect has its own way to say that a value is binary. All of them become base64 text.
fn mark_binary(schema: &mut Map<String, Value>, original: &Value) {
    if !is_binary(original) {
        return;
    }
    if schema.get("type").is_none_or(|types| json::strings(types).any(|name| name == "string")) {
        schema.retain(|keyword, _| !ABOUT_RAW_BYTES.contains(&keyword.as_str()));
        schema.entry("type").or_insert("string".into());
        schema.insert("format".into(), "binary".into());
        schema.insert("contentEncoding".into(), "base64".into());
    }
}

fn is_binary(original: &Value) -> bool {
    if original["format"] == "binary" || original["type"] == "file" {
        return true;
    }
    match original.get("contentEncoding") {
        Some(encoding) => encoding == "binary",
        None => original["contentMediaType"].as_str().is_some_and(|stated| media::kind_of(stated) > MediaKind::Text),
    }
}
