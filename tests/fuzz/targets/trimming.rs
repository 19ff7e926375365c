//! A trimmed result is JSON within its size, invents nothing, and never has a field that was removed.
#![no_main]

use bytes::Bytes;
use serde_json::Value;
use toolgate::fuzzing::{FieldPath, Trimming, trim_result};
use toolgate_core::ToolResult;
use toolgate_core::json::{JsonText, Reader};
use toolgate_core::settings::Size;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some([keep, remove, size, text]) = toolgate_fuzz::lines(input) else { return };
    let (json, whole) = (JsonText::check(&Bytes::from(text.to_owned())), serde_json::from_str::<Value>(text));
    let Some(json) = json else { return assert!(whole.is_err()) };
    let Ok(whole) = whole.or_else(|_| serde_json::from_str(json.as_str())) else { return };
    let [keep, remove] = [keep, remove].map(|path| (!path.is_empty()).then_some(path));
    let size = size.parse::<u16>().ok().map(|size| Size(usize::from(size).max("null".len())));
    let parse = |path: Option<&str>| path.map(FieldPath::parse).transpose();
    let (Ok(kept), Ok(removed)) = (parse(keep), parse(remove)) else { return };
    let trimming = Trimming {
        keep: kept.map(|path| vec![path]),
        remove: removed.into_iter().collect(),
        max_size: size,
        is_pickable: false,
    };

    let mut result = ToolResult::json(json);
    trim_result(&trimming, None, &mut result);
    let Some(trimmed) = result.structured else { return assert!(keep.is_some() || remove.is_some()) };
    let value: Value = serde_json::from_str(trimmed.as_str()).unwrap();
    assert!(size.is_none_or(|size| trimmed.bytes().len() <= size.0), "{value}");
    // Of a repeated key, a `Value` has only the last, and the result may have another.
    let has_repeats = Reader::new(text.as_bytes(), 256).and_then(|mut reader| reader.skip()).is_err();
    assert!(has_repeats || value.is_null() || is_part(&value, &whole), "{value}");
    let removed_key = remove.filter(|path| !path.contains(['.', '*', '[']));
    assert!(removed_key.is_none_or(|key| !has_key(&value, key)), "{value}");
});

fn is_part(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(key, value)| whole.get(key).is_some_and(|own| is_part(value, own)))
        }
        (Value::Array(part), Value::Array(whole)) => {
            let mut rest = whole.iter();
            part.iter().all(|item| rest.any(|own| is_part(item, own)))
        }
        // Fields are removed from JSON inside a string too, which is then written anew.
        (Value::String(_), Value::String(whole)) if whole.contains('{') => true,
        (Value::String(part), Value::String(whole)) => {
            part == whole || part.strip_suffix('…').is_some_and(|start| whole.starts_with(start))
        }
        _ => part == whole,
    }
}

fn has_key(value: &Value, key: &str) -> bool {
    match value {
        Value::Object(members) => members.iter().any(|(own, it)| own.eq_ignore_ascii_case(key) || has_key(it, key)),
        Value::Array(items) => items.iter().any(|item| has_key(item, key)),
        _ => false,
    }
}
