//! The HTTP transport: connections, routes, and MCP's Streamable HTTP.

mod body;
mod endpoint;
mod listener;
mod router;
mod sessions;
mod stream;
mod tls;
mod watchdog;

pub use body::{Response, respond};
pub use listener::{Listener, Service};
pub use router::Router;
pub use tls::acceptor;
