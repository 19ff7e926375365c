//! What the tests of this folder share.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, MODERN, MockApi, Reply, Rpc, World, merged};

pub use crate::authority::support::{UNKNOWN_TOOL, assert_has, names, order, refund};
pub use crate::operations::support::{consented, metric_becomes, serves, with_admin};

/// Has `host` be an MCP server with these tools. `outcome` is the `result` or `error` member of each call's answer.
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

pub fn text_block(text: impl ToString) -> Value {
    json!({"type": "text", "text": text.to_string()})
}

/// A spec with a `GET /<name>` for each member of `descriptions`.
pub fn spec_of(descriptions: Value) -> Value {
    let path = |(name, text): (&String, &Value)| {
        (format!("/{name}"), json!({"get": {"operationId": name, "description": text}}))
    };
    json!({"openapi": "3.1.0", "paths": descriptions.as_object().unwrap().iter().map(path).collect::<Value>()})
}

/// An anonymous server `a` of the orders spec, with these changes to its source.
pub async fn orders(source: Value) -> (World, Gateway) {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": world.open_server(source)})).await;
    (world, gateway)
}

/// Calls `listOrders` of the server `a` with further `arguments`, and has the API give `answer`.
pub async fn list_orders(world: &World, gateway: &Gateway, answer: Answer, arguments: Value) -> Reply {
    world.api.answer(answer);
    gateway.call("a", "listOrders", merged(arguments, json!({"tenant": "t"}))).await
}

pub fn json_answer(text: impl Into<String>) -> Answer {
    Answer::bytes("application/json", text.into())
}

/// The text of each block of a result.
#[track_caller]
pub fn texts(reply: &Reply) -> Vec<String> {
    let blocks = reply.result()["content"].take();
    blocks.as_array().unwrap().iter().map(|block| block["text"].as_str().unwrap_or("(not text)").to_owned()).collect()
}

/// The names that a call of `search_tools` gives, best first.
pub async fn found(search: Rpc) -> Vec<String> {
    let tools = search.await.result()["structuredContent"]["tools"].take();
    tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

/// Any JSON of about this depth, with keys from a small set.
pub fn random_json(random: &mut fastrand::Rng, depth: u8) -> Value {
    const KEYS: [&str; 8] = ["id", "user", "email", "Email", "items", "é\"", "next", "body"];
    const PIECES: [&str; 6] = ["a", "é", "\"", "\n", "\u{1}", "🙂"];
    match random.u8(if depth == 0 { 0..3 } else { 1..9 }) {
        0 => [Value::Null, json!(true)][random.usize(..2)].clone(),
        1 => random.i64(..).into(),
        2 => PIECES[random.usize(..6)].repeat(random.usize(..200)).into(),
        3..=5 => (0..random.usize(..7)).map(|_| random_json(random, depth - 1)).collect(),
        _ => (0..random.usize(..7)).map(|_| (KEYS[random.usize(..8)], random_json(random, depth - 1))).collect(),
    }
}
