//! Looking into a [`Value`] of any shape, where the wrong shape counts as empty.

use std::borrow::Cow;

use serde_json::Value;

/// The items of an array, or nothing for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The members of an object, or nothing for any other value.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The strings of an array, or a lone string.
pub fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_str().into_iter().chain(items(value).iter().filter_map(Value::as_str))
}

/// `value` for a place that takes only text. An array or an object is written as JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        // Unlike JSON, this writes 2.0 as 2 and never uses an exponent.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string().into(),
        other => other.to_string().into(),
    }
}
