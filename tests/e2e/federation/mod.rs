//! Other MCP servers as sources, and the official conformance suite through the gateway.

mod apps;
mod asking;
#[cfg(target_os = "linux")]
mod children;
mod conformance;
mod eras;
mod failures;
mod features;
mod governance;
mod handshakes;
mod hidden_fields;
mod instructions;
mod links;
mod listings;
#[cfg(target_os = "linux")]
mod memory;
pub mod mock;
mod official_servers;
mod per_caller;
mod relaying;
#[cfg(target_os = "linux")]
mod schemas;
mod shared_children;
mod sizes;
mod sse_streams;
#[cfg(target_os = "linux")]
mod stuck_children;
mod support;
mod tasks;
mod transports;
