//! Talking to the services behind the gateway.

mod body;
mod breaker;
mod client;
pub mod credential;
pub mod media;
mod service;

pub(crate) use client::is_read;
pub use client::{Client, Clients, Failure, Outgoing, Proxy, Reply, Tls};
pub use service::{HeaderSetting, Upstream, UpstreamLimits, resolve_headers};
