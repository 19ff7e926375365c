//! Assertions and waits that tests of any topic use.

use crate::{Gateway, Reply, eventually};

/// The HTTP status and JSON-RPC code for a tool that does not exist, or that the caller must not learn of.
pub const UNKNOWN_TOOL: (u16, i64) = (200, -32602);

#[track_caller]
pub fn assert_has(text: &str, fragment: &str) {
    assert!(text.contains(fragment), "{fragment:?} is not in: {text}");
}

/// The listed tools, sorted and joined by spaces.
#[track_caller]
pub fn names(listing: &Reply) -> String {
    Vec::from_iter(listing.tool_names()).join(" ")
}

/// Waits until an anonymous server lists just these tools.
pub async fn serves(gateway: &Gateway, server: &str, tools: &[&str]) {
    eventually(&format!("{server} serves {tools:?}"), async || {
        let reply = gateway.list(server).await;
        reply.status == 200 && reply.tool_names() == tools.iter().map(ToString::to_string).collect()
    })
    .await;
}
