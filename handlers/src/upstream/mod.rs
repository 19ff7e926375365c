//! Talking to the services behind the gateway.

mod body;
mod breaker;
mod client;
pub mod credential;
pub mod media;
mod secrets;
mod service;

pub use body::Streaming;
pub(crate) use client::is_read;
pub use client::{Client, Clients, Failure, Outgoing, Proxy, Reply, Tls};
pub(crate) use secrets::mask;
pub use service::{HeaderSetting, Upstream, UpstreamLimits, resolve_headers};
