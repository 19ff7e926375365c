//! What the tests of this folder share.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;
use toolgate_handlers::mcp::EventParser;
use toolgate_tests::{Gateway, LEGACY, Reply, Rpc, World, merged, peer};

/// Longer than any test.
pub const FOR_EVER: Duration = Duration::from_secs(3600);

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

/// The listed tools, sorted and joined by spaces.
#[track_caller]
pub fn names(listing: &Reply) -> String {
    Vec::from_iter(listing.tool_names()).join(" ")
}

#[track_caller]
pub fn assert_has(text: &str, fragment: &str) {
    assert!(text.contains(fragment), "{fragment:?} is not in: {text}");
}

/// An older client's session with the server `a`.
pub struct Session<'a> {
    gateway: &'a Gateway,
    id: String,
}

impl<'a> Session<'a> {
    pub async fn open(gateway: &'a Gateway, capabilities: Value) -> Self {
        let client = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": LEGACY, "capabilities": capabilities, "clientInfo": client});
        let reply = gateway.rpc("a", "initialize", params).revision(LEGACY).await;
        Self { gateway, id: reply.header("mcp-session-id").to_owned() }
    }

    pub fn call(&self, tool: &str) -> Rpc {
        self.gateway.call("a", tool, json!({})).revision(LEGACY).header("mcp-session-id", &self.id)
    }

    /// Sends a response or a notification.
    pub async fn tell(&self, message: Value) {
        let body = merged(json!({"jsonrpc": "2.0"}), message).to_string();
        assert_eq!(self.call("").raw_body(body).await.status, 202);
    }
}

/// The messages of a reply that is a stream, as they come.
pub struct Events(reqwest::Response, EventParser);

impl Events {
    pub async fn of(request: Rpc) -> Self {
        let response = request.open().await.unwrap();
        if response.headers()["content-type"] != "text/event-stream" {
            panic!("not a stream: {:?}", Reply::read(response).await);
        }
        Self(response, EventParser::new(1 << 20))
    }

    pub async fn next(&mut self) -> Value {
        loop {
            match self.1.next_event().unwrap() {
                Some(data) => return serde_json::from_slice(&data).unwrap(),
                None => self.1.feed(&self.0.chunk().await.unwrap().expect("the stream has ended")),
            }
        }
    }
}
