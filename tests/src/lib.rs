//! The harness of the end-to-end tests and benchmarks: the real gateway as a process, and mock peers on loopback.

mod api;
mod certificates;
mod client;
mod gateway;
mod issuer;
mod peer;
mod redis_server;
mod world;

use std::time::{Duration, Instant};

pub use api::{Answer, MockApi, Seen};
pub use certificates::Authority;
pub use client::{LEGACY, MODERN, Reply, Rpc};
pub use gateway::{Gateway, Output, binary, run};
pub use issuer::Issuer;
pub use peer::{peer, peer_path, run_peer};
pub use redis_server::RedisServer;
pub use world::{ORDERS_SPEC, PUBLIC_URL, World, merged};

/// Long enough for a busy machine. Nothing that passes waits for it.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Waits until `holds`, and fails the test with `what` if it never does.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds().await {
        assert!(Instant::now() < deadline, "still not so: {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// A port that nothing listens on, for programs that cannot be told to pick one.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
