//! What the gateway and every source of tools share: the [`Handler`] trait, tools and their schemas, callers, results,
//! strict JSON, and the kinds of value that configuration is made of. Nothing here uses the network.

pub mod apps;
pub mod arguments;
pub mod backoff;
pub mod budget;
pub mod caller;
pub mod crypto;
pub mod failure;
pub mod files;
pub mod handler;
pub mod image;
pub mod interner;
pub mod json;
pub mod ledger;
pub mod lists;
pub mod memory;
pub mod mirror;
pub mod paging;
pub mod requester;
pub mod reserved;
pub mod result;
mod revision;
pub mod rpc_code;
pub mod schema;
pub mod settings;
mod source_task;
pub mod subject;
pub mod tasks;
pub mod tool;
mod trace_context;
mod unique_id;

pub use arguments::Arguments;
pub use caller::Caller;
pub use futures_util::future::BoxFuture;
pub use handler::{Call, Handler};
pub use requester::Requester;
pub use result::{Content, Interruption, ToolResult};
pub use revision::Revision;
pub use tool::{Tool, ToolSet};
pub use trace_context::TraceContext;
pub use unique_id::unique_id;
