//! From a spec to tools, and from a call to exactly the right request.

mod bounds;
mod cases;
mod connections;
mod curation;
mod expected;
mod faults;
mod gitea;
mod mirrors;
mod outputs;
mod portable;
mod published;
mod references;
mod replies;
mod report;
mod saved_forms;

use serde_json::{Value, json};
use toolgate_tests::{Gateway, Output, Reply, World};

/// A 3.1 spec whose one operation, `send`, takes `body`.
fn spec_taking(body: Value, schemas: Value) -> Value {
    let send = json!({"operationId": "send", "requestBody": {"content": {"application/json": {"schema": body}}}});
    json!({"openapi": "3.1.1", "paths": {"/things": {"post": send}}, "components": {"schemas": schemas}})
}

fn reference(name: impl std::fmt::Display) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

/// Serves `spec` as the server `s`.
async fn serve(world: &World, spec: &Value) -> Gateway {
    world.write("api.json", spec.to_string());
    world.gateway(json!({"s": world.open_server(json!({"openapi": "api.json"}))})).await
}

/// Runs `toolgate check` on a server `s` with these changes to its source.
async fn check(world: &World, source: Value) -> Output {
    world.run(&world.config(json!({"s": world.open_server(source)}), json!({})), "check", &[]).await
}

#[track_caller]
fn tool_in(listing: &Reply, name: &str) -> Value {
    let found = listing.result()["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).cloned();
    found.unwrap_or_else(|| panic!("no tool {name} among {:?}", listing.tool_names()))
}

#[track_caller]
fn assert_has(text: &str, fragment: &str) {
    assert!(text.contains(fragment), "{fragment:?} is not in {text:?}");
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    read_all(flate2::read::GzEncoder::new(bytes, flate2::Compression::fast()))
}

fn read_all(mut reader: impl std::io::Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}
