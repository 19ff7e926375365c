//! HTTP clients and credentials for the services behind the gateway.

mod body;
mod breaker;
mod client;
mod clients;
mod connection;
pub mod credential;
mod decompress;
mod error;
mod failure;
mod headers;
mod masking;
pub mod media;
mod message;
pub mod open_files;
mod percent;
mod places;
mod pool;
mod proxy;
mod redirect;
mod room;
mod tls;
mod upstream;
pub mod write_coalescing;

pub use body::Streaming;
pub use breaker::{Attempt, CircuitBreaker, CircuitOpen, Health, Input};
pub use client::Client;
pub use clients::Clients;
pub use error::{NotSent, RequestError, SendError};
pub use failure::{Effect, Failure};
pub use headers::{HeaderSetting, HeaderValueError, resolve_headers};
pub use masking::mask;
pub use message::{Outgoing, Reply, is_read};
pub use proxy::Proxy;
pub use tls::Tls;
pub use upstream::{Upstream, UpstreamLimits};
