//! What the tests of operations share.

mod http2;

use std::collections::BTreeMap;
use std::time::Duration;

pub use http2::RawHttp2;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use toolgate_tests::{Answer, Gateway, MockApi, Reply, Rpc, World, eventually, merged};
pub use toolgate_tests::{Authority, RedisServer};

/// Longer than any test.
pub const FOREVER: Duration = Duration::from_secs(3600);

/// A spec with one `GET /<name>` for each name.
pub fn spec(names: &[&str]) -> String {
    let path = |name: &&str| (format!("/{name}"), json!({"get": {"operationId": name, "responses": {}}}));
    let paths: Value = names.iter().map(path).collect();
    json!({"openapi": "3.1.0", "info": {"title": "t", "version": "1"}, "paths": paths}).to_string()
}

pub fn get_order(gateway: &Gateway, server: &str) -> Rpc {
    gateway.call(server, "getOrder", json!({"tenant": "t", "id": 7}))
}

/// An anonymous server `a` of the orders spec, with the admin listener on and `changes` to the configuration.
pub async fn open_gateway(world: &World, changes: Value) -> Gateway {
    world.gateway_with(json!({"a": world.open_server(json!({}))}), with_admin(changes)).await
}

pub fn with_admin(changes: Value) -> Value {
    merged(json!({"admin_listen": "127.0.0.1:0"}), changes)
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

/// Waits until an anonymous server lists just these tools.
pub async fn serves(gateway: &Gateway, server: &str, tools: &[&str]) {
    eventually(&format!("{server} serves {tools:?}"), async || {
        let reply = gateway.list(server).await;
        reply.status == 200 && reply.tool_names() == tools.iter().map(ToString::to_string).collect()
    })
    .await;
}

pub async fn answers(call: Rpc, status: u16) {
    eventually(&format!("the answer is {status}"), async || call.clone().await.status == status).await;
}

pub async fn connect(url: &str) -> TcpStream {
    TcpStream::connect(url.trim_start_matches("http://")).await.unwrap()
}

/// Each series, written as in `calls_total{server="a",outcome="ok"}`, with its value.
pub async fn metrics(gateway: &Gateway) -> BTreeMap<String, f64> {
    let response = gateway.http.get(format!("{}/metrics", gateway.admin.as_ref().unwrap())).send().await.unwrap();
    let text = response.text().await.unwrap();
    let series = text.lines().filter_map(|line| line.strip_prefix("toolgate_")?.rsplit_once(' '));
    series.map(|(name, value)| (name.trim_end_matches("{}").to_owned(), value.parse().unwrap())).collect()
}

pub async fn metric_becomes(gateway: &Gateway, series: &str, value: f64) {
    eventually(&format!("{series} is {value}"), async || metrics(gateway).await.get(series) == Some(&value)).await;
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

/// Has `call` ask its question, and returns what adds the consent to it.
pub async fn consented(call: Rpc) -> impl Fn(Rpc) -> Rpc {
    let able = |call: Rpc| call.capabilities(json!({"elicitation": {}}));
    let state = able(call).await.result()["requestState"].take();
    assert!(state.is_string());
    let consent = json!({"confirm": {"action": "accept", "content": {"confirm": true}}});
    move |call| able(call).param("requestState", state.clone()).param("inputResponses", consent.clone())
}
