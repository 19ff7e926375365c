//! The read API of the official MCP registry, version 0.1, for the servers that have `registry`.

mod listing;
mod routes;

pub use routes::{is_registry_path, respond};
