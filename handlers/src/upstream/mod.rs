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

pub use body::Streaming;
pub(crate) use client::is_read;
pub use client::{Client, Failure, Outgoing, Reply};
pub use clients::{Clients, Proxy, Tls};
pub(crate) use secrets::mask;
pub use service::{HeaderSetting, Upstream, UpstreamLimits, resolve_headers};
