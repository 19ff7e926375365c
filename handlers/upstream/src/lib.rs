//! Talking to the services behind the gateway.

mod body;
mod breaker;
mod client;
mod clients;
mod connection;
pub mod credential;
pub mod media;
mod pool;
mod secrets;
mod service;
pub mod write_coalescing;

pub use body::Streaming;
pub use client::{Client, Failure, Outgoing, Reply, is_read};
pub use clients::{Clients, Proxy, Tls};
pub use secrets::mask;
pub use service::{HeaderSetting, Upstream, UpstreamLimits, resolve_headers};
