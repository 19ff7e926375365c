//! What the tests of this folder share.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, Reply, Rpc, World, merged, spec_with};
pub use toolgate_tests::{
    UNKNOWN_TOOL, assert_has, consented, mcp_tool, metric_becomes, names, order, refund, serve_mcp, serves, with_admin,
};

pub fn text_block(text: impl ToString) -> Value {
    json!({"type": "text", "text": text.to_string()})
}

/// A spec with a `GET /<name>` for each member of `descriptions`.
pub fn spec_of(descriptions: Value) -> Value {
    let operations = descriptions.as_object().unwrap().iter();
    spec_with(operations.map(|(name, text)| (name, json!({"description": text}))).collect())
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
