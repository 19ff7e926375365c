//! Tools from stored GraphQL operations.
//!
//! `operations` checks the operations against the `schema`, which is written out or comes by `introspection`, and makes
//! a tool of each. For each call, `handler` sends the stored text with the arguments as its variables, and `reply` turns
//! the answer into a result. Nothing that a caller gives becomes part of that text.

mod descriptions;
mod fragments;
mod handler;
mod inputs;
pub mod introspection;
mod operations;
mod reply;
mod request;
mod schema;
mod text;

pub use handler::GraphQlHandler;
pub use operations::Operations;
pub use text::Text;
