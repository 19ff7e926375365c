//! What the tests of this folder share.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, Reply, World, get_order, merged};

use crate::federation::mock::{Era, MockMcp};

pub const MASK: &str = "[redacted]";
pub const EMAIL: &str = "ada@example.com";
pub const ALL_PATTERNS: [&str; 5] = ["email", "card", "iban", "us_ssn", "secret"];

/// The anonymous server `a` in front of the orders API.
pub struct Api {
    pub world: World,
    pub gateway: Gateway,
}

impl Api {
    pub async fn under(rules: Value) -> Self {
        let world = World::new().await;
        let gateway = world.gateway(json!({"a": redacting(&world, rules)})).await;
        Self { world, gateway }
    }

    pub async fn relay(&self, answer: Answer) -> Reply {
        self.world.api.answer(answer);
        get_order(&self.gateway, "a").await
    }

    /// The text that a client gets for this JSON.
    pub async fn json(&self, json: &str) -> String {
        self.relay(Answer::bytes("application/json", json.to_owned())).await.success()
    }
}

pub fn redacting(world: &World, rules: Value) -> Value {
    merged(world.open_server(json!({})), json!({"redact": rules}))
}

/// The anonymous server `a`, with sessions, in front of an MCP server.
pub async fn mcp_under(era: Era, rules: Value) -> (World, Gateway, MockMcp) {
    let (world, upstream) = (World::new().await, MockMcp::start(era).await);
    let server = json!({"auth": "anonymous", "sessions": {}, "sources": [upstream.source(json!({}))], "redact": rules});
    let gateway = world.gateway(json!({"a": server})).await;
    (world, gateway, upstream)
}
