//! MCP in both eras: reading messages, answering each method, and writing replies. It does not know which transport
//! they travel by.

mod blocks;
mod client;
mod client_channel;
mod empty_lists;
mod envelope;
mod error;
mod exchange;
mod listing;
mod methods;
pub mod mirror;
pub mod notices;
mod outline;
mod payload;
mod relay;
mod render;
mod reserve;
pub mod session;
mod structured;
mod tasks;
mod tools;

pub use client_channel::{Outlet, outlet};
pub use envelope::{Incoming, Message, Method, parse};
pub use error::{RpcError, challenge};
pub use exchange::Exchange;
pub use methods::respond;
pub use outline::Outline;
pub use payload::Payload;
pub use render::{Answer, tool_result_text};
