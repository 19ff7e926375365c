//! Another MCP server as a source, over Streamable HTTP, over HTTP+SSE or as a child process.
//!
//! The server may be *modern* (revision 2026-07-28, which has no sessions) or *legacy* (any revision before it). Each
//! credential has a client of its own, and nothing that one client learns reaches another.

mod account_listener;
mod accounts;
mod channel;
mod child;
mod client;
mod connection;
mod demux;
mod endpoints;
mod error;
mod events;
mod exchange;
mod handler;
mod handshake;
mod health;
mod inbox;
mod initialize;
mod legacy_link;
mod lines;
mod links;
mod listeners;
mod lists;
mod members;
mod message;
mod nodes;
mod opening;
mod outline;
mod pace;
mod probe;
mod process;
mod request;
mod resend;
mod result;
mod room;
mod schemas;
mod session;
mod single_flight;
mod sse;
mod sse_streams;
mod task_report;
mod tasks;
mod tools;
mod transport;
mod watch;
mod watchdog;

pub use accounts::Accounts;
pub use events::EventParser;
pub use handler::{McpHandler, Protocol, ServerRequests};
pub use process::{Command, stop_children};
pub use room::Shares;
pub use schemas::{SchemaForm, SchemaSettings};
pub use transport::Address;
