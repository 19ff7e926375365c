//! Building JSON from defaults and changes.

use serde_json::Value;

/// `base` with the top-level members of `changes` laid over it. Null takes a member out.
pub fn merged(mut base: Value, changes: Value) -> Value {
    for (key, value) in changes.as_object().unwrap() {
        if value.is_null() {
            base.as_object_mut().unwrap().shift_remove(key);
        } else {
            base[key] = value.clone();
        }
    }
    base
}

/// Structured content without the gateway's notes.
pub fn without_notes(mut structured: Value) -> Value {
    if let Some(members) = structured.as_object_mut() {
        members.shift_remove("_notes");
    }
    structured
}
