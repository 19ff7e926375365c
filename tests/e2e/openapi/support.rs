//! What the tests of this folder share.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, Output, Reply, World};

/// A 3.1 spec whose one operation, `send`, takes `body`.
pub fn spec_taking(body: Value, schemas: Value) -> Value {
    let send = json!({"operationId": "send", "requestBody": {"content": {"application/json": {"schema": body}}}});
    json!({"openapi": "3.1.1", "paths": {"/things": {"post": send}}, "components": {"schemas": schemas}})
}

pub fn reference(name: impl std::fmt::Display) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

/// Serves `spec` as the server `s`.
pub async fn serve(world: &World, spec: &Value) -> Gateway {
    world.write("api.json", spec.to_string());
    world.gateway(json!({"s": world.open_server(json!({"openapi": "api.json"}))})).await
}

/// Runs `toolgate check` on a server `s` with these changes to its source.
pub async fn check(world: &World, source: Value) -> Output {
    world.run(&world.config(json!({"s": world.open_server(source)}), json!({})), "check", &[]).await
}

#[track_caller]
pub fn tool_in(listing: &Reply, name: &str) -> Value {
    let found = listing.result()["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).cloned();
    found.unwrap_or_else(|| panic!("no tool {name} among {:?}", listing.tool_names()))
}
