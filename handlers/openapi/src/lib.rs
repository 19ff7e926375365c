//! Tools from an OpenAPI document.
//!
//! A spec is loaded once. `document` reads its files and follows references, `schema` turns its schemas into JSON
//! Schema 2020-12, and `spec` uses both to lower each operation: to restate it as a tool, and as the few facts that it
//! takes to send it.
//!
//! For each call, `handler` has `request` build what is sent, `reply` turn the answer into a result, and `output` check
//! that result. Loading and calling share only `operation`, `routes` and `percent`.

mod document;
mod file_name;
mod findings;
mod handler;
mod job;
mod media_parameters;
mod operation;
mod output;
mod percent;
mod redirect;
mod reply;
mod request;
mod routes;
mod schema;
mod spec;

pub use document::{ATTACHED_SCHEME, Fetch, INLINE_NAME, display_name};
pub use handler::OpenApiHandler;
pub use spec::{OutputSchemas, Spec, SpecOptions};
