//! What the tests of this folder share.

use std::collections::BTreeSet;

use http::Method;
use serde_json::{Value, json};
use toolgate_tests::{Gateway, Reply, Rpc, World};

pub const ALL_TOOLS: [&str; 5] = ["listOrders", "createOrder", "getOrder", "deleteOrder", "refundOrder"];
pub const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

/// A gateway with one anonymous server, `a`, and these changes to its configuration.
pub async fn open_gateway(changes: Value) -> (World, Gateway) {
    let world = World::new().await;
    let gateway = world.gateway_with(json!({"a": world.open_server(json!({}))}), changes).await;
    (world, gateway)
}

/// A server where `read` grants the reads, `read` with `write` grants `createOrder`, and nothing grants the rest.
pub fn scoped_server(world: &World) -> Value {
    world.server(json!({"allow": [
        {"tools": {"methods": ["GET"]}, "scopes": ["read"]},
        {"tools": {"names": ["createOrder"]}, "scopes": ["read", "write"]},
    ]}))
}

/// A valid write on the server `a`.
pub fn create_order(gateway: &Gateway) -> Rpc {
    gateway.call("a", "createOrder", json!({"tenant": "t", "body": {"item": "Anvil", "total": 5}}))
}

/// A request without a body, to the server `a`.
pub async fn bodiless(gateway: &Gateway, method: Method, headers: &[(&str, &str)]) -> Reply {
    let request = gateway.http.request(method, gateway.url("a"));
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    Reply::read(request.send().await.unwrap()).await
}

pub fn set(names: &[&str]) -> BTreeSet<String> {
    names.iter().map(ToString::to_string).collect()
}
