//! The management API: tenants, keys, blocks, connections, approvals and usage. Commands share its logic.
//!
//! An operation is an async function with a line in its file's `operations`. Its types make the OpenAPI document.

mod access;
mod approvals;
pub mod blocks;
mod connections;
mod context;
mod follower;
pub mod keys;
mod openapi;
mod operation;
mod paging;
mod problem;
mod routes;
mod templates;
mod tenant_rows;
mod tenants;
mod usage;

pub use access::admit_operator;
pub use follower::Follower;
pub use routes::{Management, document};
pub use tenant_rows::read_tenants;
