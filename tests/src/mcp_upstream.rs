//! A minimal upstream MCP server. `e2e/federation/mock.rs` has one that speaks older revisions and follows scripts.

use serde_json::{Value, json};

use crate::{Answer, MODERN, MockApi, merged};

/// Makes `host` an MCP server with these tools. `outcome` is the `result` or `error` member of each call's answer.
pub fn serve_mcp(host: &MockApi, tools: Value, outcome: Value) {
    host.answer_with(move |seen| {
        let request = seen.json();
        let outcome = match request["method"].as_str().unwrap() {
            "server/discover" => json!({"result": {"supportedVersions": [MODERN], "capabilities": {"tools": {}}}}),
            "tools/list" => json!({"result": {"tools": tools}}),
            "tools/call" => outcome.clone(),
            _ => json!({"error": {"code": -32601, "message": "Method not found"}}),
        };
        Answer::json(merged(json!({"jsonrpc": "2.0", "id": request["id"]}), outcome))
    });
}

pub fn mcp_tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object"}})
}
