//! What stands behind a tool: the [`Handler`] trait, the catalogue that curates a handler's tools, and the handlers
//! themselves. Nothing here knows about listeners, tokens or rules; the `toolgate` crate brings those.

pub mod arguments;
pub mod bursts;
pub mod caller;
pub mod catalogue;
pub mod files;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod handler;
pub mod identity;
pub mod interner;
pub mod json;
pub mod mcp;
pub mod mirror;
pub mod module;
pub mod openapi;
pub mod pauses;
pub mod requester;
pub mod result;
mod revision;
pub mod schema;
pub mod search;
pub mod settings;
pub mod tool;
pub mod trim;
pub mod upstream;

pub use arguments::Arguments;
pub use caller::Caller;
pub use handler::{BoxFuture, Call, Handler, Interruption};
pub use module::{Context, Module};
pub use requester::Requester;
pub use result::{Content, ToolResult};
pub use revision::Revision;
pub use tool::{Tool, ToolSet};
