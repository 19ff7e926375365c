//! The MCP envelope, in both eras: reading requests, and writing replies.

mod envelope;
mod error;
pub mod mirror;
mod payload;
mod render;
pub mod session;

pub use envelope::{Incoming, Message, Method, Request, parse};
pub use error::RpcError;
pub use payload::Payload;
pub use render::{Answer, ResultWriter, downgraded};
pub use toolgate_core::Revision;
