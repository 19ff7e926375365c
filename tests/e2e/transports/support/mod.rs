//! What the tests of transports share.

mod piped;

use std::time::Duration;

pub use piped::{Piped, stdio_command};
use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, MODERN, World, merged};

pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

/// `request` in 2026-07-28, from a client that can fill in forms.
pub fn modern(mut request: Value) -> Value {
    request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(MODERN);
    request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({"elicitation": {}});
    request
}

pub fn ping() -> Value {
    request("ping", "ping", json!({}))
}

pub fn order(id: u32) -> Value {
    json!({"tenant": "t", "id": id})
}

/// A call about the order whose number is the request's id.
pub fn call(id: u32, tool: &str) -> Value {
    request(id, "tools/call", json!({"name": tool, "arguments": order(id)}))
}

pub fn cancel(id: impl Into<Value>) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id.into()}})
}

/// The person's answer to a request for confirmation.
#[track_caller]
pub fn answer_to(question: &Value, action: &str) -> Value {
    assert_eq!(question["method"], "elicitation/create", "{question}");
    json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": action, "content": {"confirm": true}}})
}

/// The id of the call that `message` answers, and whether the call succeeded.
#[track_caller]
pub fn outcome(message: &Value) -> (u64, bool) {
    assert!(message["result"]["content"].is_array(), "no result of a tool: {message}");
    (message["id"].as_u64().unwrap(), message["result"]["isError"] != true)
}

/// The API never answers about this order.
pub const STUCK: u32 = 99;

pub async fn world() -> World {
    let world = World::new().await;
    world.api.answer_with(|seen| {
        let wait = if seen.target.ends_with(&format!("/{STUCK}")) { 3600 } else { 0 };
        Answer::bytes("application/json", format!("{{\n\"at\": {:?}\n}}", seen.target)).after(Duration::from_secs(wait))
    });
    world
}

/// The one server `a`, where `deleteOrder` needs confirming, with these changes.
pub fn servers(world: &World, changes: Value) -> Value {
    json!({"a": world.server(merged(json!({"confirm": [{"tools": {"names": ["deleteOrder"]}}]}), changes))})
}

/// `changes`, and one more that takes a tool out of every listing.
pub fn with_one_tool_less(changes: Value) -> Value {
    merged(changes, json!({"deny": [{"tools": {"names": ["refundOrder"]}}]}))
}

pub fn reload(world: &World, gateway: &Gateway, changes: Value) {
    gateway.rewrite_config(world.config(servers(world, changes), json!({})));
}

pub fn token_of(world: &World, subject: &str) -> String {
    world.token("a", json!({"sub": subject}))
}

pub fn token_good_for(world: &World, seconds: i64) -> String {
    world.token("a", json!({"exp": toolgate_core::caller::now() as i64 + seconds}))
}

/// The tool and the outcome of each audit record.
pub fn audited(records: &[Value]) -> Vec<String> {
    let describe = |record: &Value| Some(format!("{} {}", record["tool"].as_str()?, record["outcome"].as_str()?));
    records.iter().filter(|record| record["outcome"] != "started").filter_map(describe).collect()
}
