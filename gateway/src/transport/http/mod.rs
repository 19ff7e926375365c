//! The HTTP transport: connections, routes, and MCP's Streamable HTTP.

mod authenticate;
mod body;
mod connections;
mod endpoint;
mod forms;
mod head;
mod legacy_sse;
mod listener;
mod long_stream;
mod router;
mod sessions;
mod stream;
mod tls;
mod watchdog;

pub use body::{Response, read_unreserved, respond};
pub use endpoint::respond as answer_mcp;
pub use head::{Endpoint, names_host};
pub use listener::{Listener, Service};
pub use router::Router;
pub use tls::acceptor;
