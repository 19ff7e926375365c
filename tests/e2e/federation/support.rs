//! What the tests of this folder share.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;
use toolgate_tests::{Gateway, World, peer};

/// A gateway with the anonymous server `a`, which has sessions.
pub async fn in_front_of(sources: &[Value]) -> (World, Gateway) {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": open_server(sources)})).await;
    (world, gateway)
}

pub fn open_server(sources: &[Value]) -> Value {
    json!({"auth": "anonymous", "sessions": {}, "sources": sources})
}

/// Starts a server of `tests/peers/federation`, and returns it with its URL. Port 0 is any.
pub async fn start_server(script: &str, port: u16) -> (Child, String) {
    let mut command = peer(&format!("federation/{script}"));
    let mut process = command.arg(port.to_string()).stdout(Stdio::piped()).spawn().unwrap();
    let mut url = String::new();
    BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut url).await.unwrap();
    (process, url.trim().to_owned())
}
