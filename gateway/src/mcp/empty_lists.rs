//! PHP and Lua write an empty object as `[]`. Where the protocol has an object, that is read as one.

use serde_json::{Map, Value};

/// Mends the member `key` of a request's `params`.
pub(super) fn mend_param(key: &str, value: &mut Value) {
    match key {
        "capabilities" => mend_capabilities(value),
        "notifications" | "task" | "clientInfo" => mend(value),
        "context" => mend_with(value, &["arguments"]),
        "inputResponses" => {
            mend(value);
            values_mut(value).for_each(mend_result);
        }
        _ => {}
    }
}

/// Mends a client's answer to a question.
pub(super) fn mend_result(result: &mut Value) {
    // The `content` of a sampled message may be a list, while that of a form is an object.
    let keys: &[&str] = if result.get("action").is_some() { &["_meta", "content"] } else { &["_meta"] };
    mend_with(result, keys);
}

/// Each capability is an object, and so is each part of one that is not a boolean. Lists come only below those.
pub(super) fn mend_capabilities(capabilities: &mut Value) {
    mend(capabilities);
    for capability in values_mut(capabilities) {
        mend(capability);
        values_mut(capability).for_each(mend);
    }
}

fn mend_with(value: &mut Value, keys: &[&str]) {
    mend(value);
    for key in keys {
        if let Some(member) = value.get_mut(key) {
            mend(member);
        }
    }
}

fn mend(value: &mut Value) {
    if value.as_array().is_some_and(Vec::is_empty) {
        *value = Map::new().into();
    }
}

fn values_mut(value: &mut Value) -> impl Iterator<Item = &mut Value> {
    value.as_object_mut().into_iter().flat_map(Map::values_mut)
}

/// Whether this JSON text is `[]`.
pub(super) fn is_empty_list(text: &str) -> bool {
    text.strip_prefix('[').is_some_and(|rest| rest.trim_ascii_start() == "]")
}
