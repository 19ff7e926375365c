//! toolgate, a multi-tenant MCP gateway.
//!
//! `load` compiles a `config` into a `snapshot`, off the request path. A request then goes one way:
//! `http` routes it, `auth` checks its token, `mcp` reads its envelope, and `dispatch` asks `policy`, counts it in
//! `store`, runs a handler and tells `telemetry`.

mod admin;
mod auth;
mod cli;
mod config;
mod demo;
mod dispatch;
mod http;
mod kubernetes;
mod load;
mod lock;
mod mcp;
mod policy;
mod seal;
mod serve;
mod server;
mod session;
mod snapshot;
mod stdio;
mod store;
mod telemetry;

pub use cli::{Toolgate, main};
pub use toolgate_handlers as handlers;
pub use toolgate_handlers::{Context, Module};

/// The private parsers that the targets in `fuzz/` exercise.
#[cfg(fuzzing)]
pub mod fuzzing {
    pub use crate::mcp::{Incoming, Message, mirror, parse};
    pub use crate::seal::Sealer;
}
