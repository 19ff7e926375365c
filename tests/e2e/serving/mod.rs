//! The main job: routes, the protocol in both eras, tokens, limits, the CLI and the official clients.

mod audit;
mod browsers;
mod cli;
mod clients;
mod configuration;
mod demo;
mod failures;
mod limits;
mod revisions;
mod routing;
mod tokens;
mod upstreams;

use std::collections::BTreeSet;

use http::Method;
use serde_json::{Value, json};
use toolgate_tests::{Gateway, Reply, Rpc, World};

const ALL_TOOLS: [&str; 5] = ["listOrders", "createOrder", "getOrder", "deleteOrder", "refundOrder"];
const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

/// A gateway with one anonymous server, `a`, and these changes to its configuration.
async fn open_gateway(changes: Value) -> (World, Gateway) {
    let world = World::new().await;
    let gateway = world.gateway_with(json!({"a": world.open_server(json!({}))}), changes).await;
    (world, gateway)
}

/// A server where `read` grants the reads, `read` with `write` grants `createOrder`, and nothing grants the rest.
fn scoped_server(world: &World) -> Value {
    world.server(json!({"allow": [
        {"tools": {"methods": ["GET"]}, "scopes": ["read"]},
        {"tools": {"names": ["createOrder"]}, "scopes": ["read", "write"]},
    ]}))
}

/// The arguments that name one order.
fn order() -> Value {
    json!({"tenant": "t", "id": 7})
}

/// A valid read on the server `a`.
fn get_order(gateway: &Gateway) -> Rpc {
    gateway.call("a", "getOrder", order())
}

/// A valid write on the server `a`.
fn create_order(gateway: &Gateway) -> Rpc {
    gateway.call("a", "createOrder", json!({"tenant": "t", "body": {"item": "Anvil", "total": 5}}))
}

/// A request without a body, to the server `a`.
async fn bodiless(gateway: &Gateway, method: Method, headers: &[(&str, &str)]) -> Reply {
    let request = gateway.http.request(method, gateway.url("a"));
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    Reply::read(request.send().await.unwrap()).await
}

fn set(names: &[&str]) -> BTreeSet<String> {
    names.iter().map(ToString::to_string).collect()
}

#[track_caller]
fn assert_has(text: &str, fragment: &str) {
    assert!(text.contains(fragment), "{fragment:?} is not in: {text}");
}
