//! The HTTP transport: connections, routes, and MCP's Streamable HTTP.

mod body;
mod endpoint;
mod listener;
mod long_stream;
mod router;
mod sessions;
mod stream;
mod tls;
mod watchdog;

pub use body::{Response, read as read_body, respond};
pub use endpoint::{Endpoint, respond as answer_mcp};
pub use listener::{Listener, Service};
pub use router::{Router, names_host};
pub use tls::acceptor;
