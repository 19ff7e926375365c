//! A mirror header matches the text that it was made from, and no header matches two texts.
#![no_main]

use std::sync::LazyLock;

use http::{HeaderMap, HeaderValue};
use serde_json::json;
use toolgate::fuzzing::{Incoming, Message, mirror, parse};
use toolgate_core::mirror::encode as encode_mirror;
use toolgate_core::{Arguments, Tool};

static TOOL: LazyLock<Tool> =
    LazyLock::new(|| Tool::new("tool", "", &json!({"properties": {"p": {"type": "string", "x-mcp-header": "P"}}})));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some([stated, text]) = toolgate_fuzz::lines(input) else { return };
    assert_eq!(verdicts(&encode_mirror(text), text), [true; 2]);
    assert_eq!(verdicts(&encode_mirror(text), stated), [stated == text; 2]);
    if let Ok(header) = HeaderValue::from_bytes(stated.as_bytes()) {
        let (first, second) = (verdicts(&header, text), verdicts(&header, stated));
        assert!(first[0] == first[1] && (!first[0] || !second[0] || stated == text));
    }
});

/// Whether `header` is taken to mirror `text` as a tool's name, and as an argument.
fn verdicts(header: &HeaderValue, text: &str) -> [bool; 2] {
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": text, "_meta": meta}});
    let Ok(Incoming::One(Message::Request(request))) = parse(&body.to_string().into(), 8) else { panic!("{body}") };
    let mut headers = HeaderMap::new();
    headers.insert(mirror::VERSION, HeaderValue::from_static("2026-07-28"));
    headers.insert(mirror::METHOD, HeaderValue::from_static("tools/call"));
    headers.insert(mirror::NAME, header.clone());
    headers.insert("mcp-param-p", header.clone());
    let arguments = Arguments::parse(&json!({"p": text}).to_string().into(), 8).unwrap();
    [
        mirror::revision_of(&request, mirror::legacy_revision(&headers), Some(&headers)).is_ok(),
        mirror::check_parameters(&TOOL, &arguments, &headers).is_ok(),
    ]
}
