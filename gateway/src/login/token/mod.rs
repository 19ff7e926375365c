//! The endpoints that a client posts forms to: `/token` with its grants, and `/revoke`.

mod assertion;
mod code;
mod endpoint;
mod refresh;
mod request;
mod revoke;

pub(super) use endpoint::respond;
pub(super) use revoke::revoke;
