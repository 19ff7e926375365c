//! Redacted JSON is JSON with as many items and members, and has nothing left under a redacted field or of an address.
#![no_main]

use bytes::Bytes;
use serde_json::{Value, json};
use toolgate::fuzzing::{Redaction, ServerConfig};
use toolgate_core::json::JsonText;

const MASK: &str = "[redacted]";
const ADDRESS: &str = "ada@example.com";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some([field, regex, text]) = toolgate_fuzz::lines(input) else { return };
    let mut rule = json!({"fields": [field], "patterns": ["email", "card", "iban", "us_ssn", "secret"]});
    if !regex.is_empty() {
        rule["regex"] = regex.into();
    }
    let server = json!({"sources": [{"mcp": "https://api.example"}], "redact": [rule]});
    let server: ServerConfig = serde_json::from_value(server).unwrap();
    let Ok(redaction) = Redaction::new(&server) else { return };
    let redactor = redaction.for_caller(None, &"https://mcp.example".into()).unwrap();

    let mut prose = text.to_owned();
    redactor.own_text(&mut prose);
    let Some(mut json) = JsonText::check(&Bytes::from(text.to_owned())) else { return };
    let before = serde_json::from_str::<Value>(json.as_str());
    redactor.json(&mut json);
    assert!(JsonText::check(json.bytes()).is_some(), "{}", json.as_str());
    if let Ok(before) = before {
        compare(&before, &serde_json::from_str(json.as_str()).unwrap(), field);
    }
});

fn compare(before: &Value, after: &Value, field: &str) {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) => {
            assert_eq!(before.len(), after.len());
            for ((key, before), after) in before.iter().zip(after.values()) {
                if key.eq_ignore_ascii_case(field) {
                    assert_eq!(after, MASK);
                } else if after != MASK {
                    compare(before, after, field);
                }
            }
        }
        (Value::Array(before), Value::Array(after)) => {
            assert_eq!(before.len(), after.len());
            before.iter().zip(after).for_each(|(before, after)| compare(before, after, field));
        }
        (Value::String(_), Value::String(after)) => assert!(!after.contains(ADDRESS), "{after}"),
        (Value::Number(_), _) => assert!(after == before || after == MASK),
        _ => assert_eq!(before, after),
    }
}
