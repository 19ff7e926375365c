//! toolgate, a multi-tenant MCP gateway.
//!
//! A program embeds it with [`Toolgate`], and adds tools of its own as a [`Module`] or a [`handlers::Handler`].

// Proving that the future of a request is `Send` goes deeper than the default.
#![recursion_limit = "256"]

// Each of these imports only from those above it, which `tests/e2e/structure` checks.
mod config;

mod store;

mod identity;

mod catalogue;

mod redact;

mod policy;

mod limits;

mod telemetry;

mod notify;

mod state;

mod pages;

mod login;

mod call;

mod portal;

mod registry;

mod mcp;

mod load;

mod transport;

mod management;

mod admin;

mod cli;

#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;

pub use cli::{Toolgate, main};
pub use toolgate_module::{Context, Module};

/// What it takes to write a handler of your own.
pub mod handlers {
    pub use toolgate_core::{
        Arguments, BoxFuture, Call, Caller, Content, Handler, Interruption, Requester, Tool, ToolResult, ToolSet,
    };
    pub use toolgate_module::{Context, Module};

    pub mod json {
        pub use toolgate_core::json::JsonText;
    }

    pub mod result {
        pub use toolgate_core::result::{Content, Media, ToolResult};
    }
}
