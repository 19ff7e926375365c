//! What the tests of this folder share.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, World};

/// Writes a spec of these paths, and returns a source that serves it.
pub fn source_of(world: &World, paths: Value, changes: Value) -> Value {
    let name = format!("spec-{}.json", fastrand::u32(..));
    world.write(
        &name,
        json!({"openapi": "3.1.0", "info": {"title": "Test", "version": "1"}, "paths": paths}).to_string(),
    );
    toolgate_tests::merged(world.source(json!({"openapi": name})), changes)
}

/// A path with one operation, which takes a body of this schema.
pub fn post(name: &str, media_type: &str, schema: Value) -> Value {
    json!({"post": {"operationId": name, "requestBody": {"content": {media_type: {"schema": schema}}}}})
}

/// The HTTP status that a server gives a token.
pub async fn status(gateway: &Gateway, server: &str, token: &str) -> u16 {
    gateway.list(server).token(token).await.status
}
