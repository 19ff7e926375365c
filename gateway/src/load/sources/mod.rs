//! The sources of a server. Each kind has one file here, and one arm in `plan`.

mod backend;
mod connector;
mod context;
mod discovery;
mod documents;
mod graphql;
mod mcp;
mod module;
mod openapi;
mod plan;
mod spec_copy;

pub use context::SourceContext;
pub use mcp::stop_children;
pub use plan::{Revision, SourcePlan, Tools};
