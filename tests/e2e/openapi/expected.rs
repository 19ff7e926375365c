//! What a case may expect of a listing, a request and a result. A key that is absent expects nothing.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolgate_core::json::{items, members, strings};
use toolgate_tests::{Reply, Seen, assert_has, merged};

use super::support::tool_in;

/// Content that is given as `json`, `text` or `base64`.
pub fn bytes_of(described: &Value) -> Option<Vec<u8>> {
    let text = described.get("json").map(Value::to_string).or(described["text"].as_str().map(str::to_owned));
    text.map(String::into_bytes).or_else(|| Some(BASE64_STANDARD.decode(described["base64"].as_str()?).unwrap()))
}

#[track_caller]
fn same_if_stated(what: &str, got: impl Into<Value>, wanted: &Value) {
    if let Some(wanted) = wanted.get(what) {
        assert_eq!(got.into(), *wanted, "the {what}");
    }
}

pub fn check_listing(listing: &Reply, wanted: &Value) {
    let schema_of = |name: &str| tool_in(listing, name)["inputSchema"].take();
    same_if_stated("count", listing.tool_names().len(), wanted);
    strings(&wanted["include"]).for_each(|name| _ = tool_in(listing, name));
    for (name, arguments) in members(&wanted["arguments"]) {
        let schema = schema_of(name);
        let got: BTreeSet<&str> = members(&schema["properties"]).map(|(name, _)| name.as_str()).collect();
        assert_eq!(got, strings(arguments).collect(), "the arguments of {name}");
    }
    for (name, required) in members(&wanted["required"]) {
        let schema = schema_of(name);
        assert_eq!(BTreeSet::from_iter(strings(&schema["required"])), strings(required).collect(), "{name} requires");
    }
    for (name, hints) in members(&wanted["annotations"]) {
        let defaults = json!({"readOnlyHint": false, "destructiveHint": true, "idempotentHint": false});
        let stated = merged(defaults, tool_in(listing, name)["annotations"].take());
        members(hints).for_each(|(hint, value)| assert_eq!(stated[hint], *value, "{hint} of {name}"));
    }
    for (name, fragment) in members(&wanted["schema_lacks"]) {
        assert!(!schema_of(name).to_string().contains(fragment.as_str().unwrap()), "{name} advertises {fragment}");
    }
    let result = listing.result();
    let with_output = items(&result["tools"]).iter().filter(|tool| tool.get("outputSchema").is_some());
    let with_output: BTreeSet<&str> = with_output.flat_map(|tool| strings(&tool["name"])).collect();
    assert_eq!(with_output, strings(&wanted["with_output_schema"]).collect(), "the tools with an output schema");
}

pub fn check_request(seen: &Seen, wanted: &Value) {
    let (path, query) = seen.target.split_once('?').unwrap_or((&seen.target, ""));
    same_if_stated("method", seen.method.as_str(), wanted);
    same_if_stated("path", path, wanted);
    for (key, encoded) in [("query", query.as_bytes()), ("form", &seen.body)] {
        if let Some(pairs) = wanted.get(key) {
            same_pairs(encoded, pairs);
        }
    }
    strings(&wanted["raw_query_contains"]).for_each(|fragment| assert_has(query, fragment));
    for (name, value) in members(&wanted["headers"]) {
        let got = seen.header(name).unwrap_or_default();
        let got = if name == "content-type" { got.split(';').next().unwrap() } else { got };
        assert_eq!(got, *value, "the header {name}");
    }
    strings(&wanted["absent_headers"]).for_each(|name| assert_eq!(seen.header(name), None, "the header {name}"));
    strings(&wanted["body_contains"]).for_each(|fragment| assert_has(&String::from_utf8_lossy(&seen.body), fragment));
    assert!(wanted["no_body"] != true || seen.body.is_empty(), "a body was sent: {:?}", seen.body);
    if let Some(parts) = wanted.get("multipart") {
        check_multipart(seen, parts);
    }
    same_content(&seen.body, wanted);
}

fn same_content(got: &[u8], wanted: &Value) {
    match wanted.get("json") {
        Some(json) => assert_eq!(serde_json::from_slice::<Value>(got).unwrap(), *json),
        None => bytes_of(wanted).into_iter().for_each(|bytes| assert_eq!(got, bytes)),
    }
}

/// Order matters within one key only.
fn same_pairs(encoded: &[u8], wanted: &Value) {
    let got: Vec<(String, String)> = form_urlencoded::parse(encoded).into_owned().collect();
    let [got, wanted] = [got, serde_json::from_value(wanted.clone()).unwrap()].map(|mut pairs| {
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        pairs
    });
    assert_eq!(got, wanted);
}

fn check_multipart(seen: &Seen, wanted: &Value) {
    let boundary = seen.header("content-type").unwrap().split_once("boundary=").unwrap().1;
    // One character for each byte, so that binary parts survive being split as text.
    let body: String = b"\r\n".iter().chain(&seen.body).map(|byte| char::from(*byte)).collect();
    let body = body.strip_suffix(&format!("\r\n--{boundary}--\r\n")).unwrap();
    let between = |text: &str, start: &str, end| Some(text.split_once(start)?.1.split(end).next()?.to_owned());
    let delimiter = format!("\r\n--{boundary}\r\n");
    let mut parts: Vec<_> = body.split(&delimiter).skip(1).map(|part| part.split_once("\r\n\r\n").unwrap()).collect();
    parts.sort_by_key(|(head, _)| between(head, "; name=\"", "\""));
    let mut wanted = items(wanted).to_vec();
    wanted.sort_by_key(|part| part["name"].as_str().map(str::to_owned));
    assert_eq!(parts.len(), wanted.len(), "{parts:?}");
    for ((head, content), wanted) in parts.into_iter().zip(&wanted) {
        let media_type = between(head, "Content-Type: ", "\r\n").unwrap_or("text/plain".into());
        same_if_stated("name", between(head, "; name=\"", "\""), wanted);
        same_if_stated("content_type", media_type.split(';').next(), wanted);
        same_if_stated("has_filename", between(head, "filename=\"", "\"").is_some_and(|it| !it.is_empty()), wanted);
        same_content(&content.chars().map(|character| character as u8).collect::<Vec<_>>(), wanted);
    }
}

pub fn check_result(result: &Value, wanted: &Value, tool: &Value) {
    let blocks = items(&result["content"]);
    let text = blocks.iter().flat_map(|block| strings(&block["text"])).collect::<Vec<_>>().join("\n");
    let (is_error, structured) = (result["isError"] == true, result.get("structuredContent"));
    assert!(wanted.get("is_error").is_none_or(|wanted| *wanted == is_error), "{result}");
    let value = structured.cloned().map(toolgate_tests::without_notes);
    assert!(wanted.get("structured").is_none_or(|wanted| Some(wanted) == value.as_ref()), "{result}");
    strings(&wanted["text_contains"]).for_each(|fragment| assert_has(&text, fragment));
    assert!(!is_error || structured.is_none(), "an error is structured: {result}");
    assert!(wanted.get("content_type").is_none_or(|kind| blocks.iter().any(|it| it["type"] == *kind)), "{result}");
    if let Some(schema) = tool.get("outputSchema").filter(|_| !is_error) {
        assert!(structured.is_some_and(|it| jsonschema::is_valid(schema, it)), "{result} does not fit {schema}");
    }
}
