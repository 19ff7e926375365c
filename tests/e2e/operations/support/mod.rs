//! What the tests of operations share.

mod http2;

use std::time::Duration;

pub use http2::RawHttp2;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use toolgate_tests::{Answer, Gateway, MockApi, Reply, Rpc, World, eventually, spec_with, with_admin};

/// A spec with one `GET /<name>` for each name.
pub fn spec(names: &[&str]) -> String {
    spec_with(names.iter().map(|name| (*name, json!({}))).collect()).to_string()
}

/// An anonymous server `a` of the orders spec, with the admin listener on and `changes` to the configuration.
pub async fn open_gateway(world: &World, changes: Value) -> Gateway {
    world.gateway_with(json!({"a": world.open_server(json!({}))}), with_admin(changes)).await
}

/// Starts a call that the API takes `time` to answer, and returns once the API has it.
pub async fn slow_call(api: &MockApi, call: Rpc, time: Duration) -> JoinHandle<Reply> {
    let before = api.count();
    api.answer(Answer::json(json!({})).after(time));
    let call = tokio::spawn(call.into_future());
    eventually("the API has the call", async || api.count() > before).await;
    api.answer(Answer::json(json!({})));
    call
}

pub async fn answers(call: Rpc, status: u16) {
    eventually(&format!("the answer is {status}"), async || call.clone().await.status == status).await;
}

/// The whole lines of a file of JSON lines; none if there is no such file.
pub fn json_lines(path: &std::path::Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub async fn stop(gateway: &mut Gateway) {
    gateway.signal("TERM");
    assert_eq!(gateway.ended().await.code(), Some(0));
}
