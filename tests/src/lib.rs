//! The harness of the end-to-end tests and benchmarks: the real gateway as a process, and mock peers on loopback.

mod api;
mod certificates;
mod checks;
mod client;
mod events;
mod gateway;
mod issuer;
mod mcp_upstream;
mod metrics;
mod orders;
mod peer;
mod redis_server;
mod session;
mod sockets;
mod specs;
mod world;

use std::time::{Duration, Instant};

pub use api::{Answer, MockApi, Seen, gzip};
pub use certificates::{Authority, server_tls};
pub use checks::{UNKNOWN_TOOL, assert_has, names, serves};
pub use client::{LEGACY, MODERN, Reply, Rpc, consented, http_client};
pub use events::Events;
pub use gateway::{Gateway, Output, binary, run};
pub use issuer::Issuer;
pub use mcp_upstream::{mcp_tool, serve_mcp};
pub use metrics::{metric_becomes, metrics, with_admin};
pub use orders::{get_order, order, refund};
pub use peer::{peer, peer_path, run_peer};
pub use redis_server::RedisServer;
pub use session::{Session, SseClient, initialize};
pub use sockets::{connect, free_port, until_closed};
pub use specs::{published, spec_with};
pub use world::{ORDERS_SPEC, PUBLIC_URL, World, merged};

/// Long enough for a busy machine. Nothing that passes waits for it.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// Longer than any test.
pub const FOREVER: Duration = Duration::from_secs(3600);

/// Waits until `holds`, and fails the test with `what` if it never does.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds().await {
        assert!(Instant::now() < deadline, "still not so: {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// `name` is as in `TERM` or `HUP`.
pub fn signal(pid: u32, name: &str) {
    let kill = std::process::Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status();
    assert!(kill.unwrap().success());
}
