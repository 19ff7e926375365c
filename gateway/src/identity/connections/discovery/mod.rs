//! Finding an MCP server's authorization server, and becoming a client there.
//!
//! Whatever the MCP server names is as untrusted as a spec.

mod client;
mod error;
mod fetch;
mod finder;
mod hosts;
mod metadata;
mod probe;
mod registration;
mod resource;

pub use client::{DOCUMENT_PATH, OwnClient, client_document};
pub use finder::Discovery;
pub use hosts::{HostGrant, Hosts};
