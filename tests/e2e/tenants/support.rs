//! The template `customer`, and its tenants.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, MockApi, Rpc, World, get_order, merged};

pub const VARIABLES: [(&str, &str); 2] = [("ACME", "for-acme"), ("ZENITH", "for-zenith")];

/// The template, with `changes` in its server.
pub fn customer(world: &World, changes: Value) -> Value {
    let source = json!({"base_url": {"value": "base_url"}, "credential": {"bearer": {"value": "api_token"}}});
    let server = json!({
        "auth": {"issuers": ["corp"], "claims": {"tenant": {"value": "id"}}},
        "sources": [world.source(source)],
        "allow": [{"when": "!has(args.body) || args.body.amount <= values.refund_limit"}],
    });
    let values =
        json!({"base_url": {"hosts": ["127.0.0.1"]}, "api_token": {"secret": true}, "refund_limit": {"default": 100}});
    json!({"values": values, "server": merged(server, changes)})
}

pub fn tenant(api: &MockApi, values: Value) -> Value {
    json!({"template": "customer", "values": merged(json!({"base_url": api.url, "api_token": {"env": "ACME"}}), values)})
}

pub fn config(world: &World, template: Value, servers: Value) -> Value {
    world.config(servers, json!({"templates": {"customer": template}, "admin_listen": "127.0.0.1:0"}))
}

pub fn member(world: &World, id: &str) -> String {
    world.token(id, json!({"tenant": id}))
}

pub fn read(world: &World, gateway: &Gateway, id: &str) -> Rpc {
    get_order(gateway, id).token(&member(world, id))
}
