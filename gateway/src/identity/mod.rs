//! Authentication: whether a token opens a server, and whose it is.

mod audience;
mod bearer;
mod cache;
mod claims;
mod credentials;
mod guard;
mod header;
mod introspection;
mod issuer;
mod keys;
mod rejection;
mod scopes;
pub mod seal;
mod subject;
mod token_kind;
mod turns;
mod waiting;

pub use bearer::bearer_token;
pub use cache::VerifiedTokens;
pub use claims::{ClaimTests, WithheldClaim};
pub use credentials::{AdmitError, Credentials};
pub use guard::{Guard, METADATA_PATH};
pub use issuer::{Issuer, Issuers};
pub use rejection::{Check, Rejection};
pub use scopes::{MAX_SCOPE_BYTES, add_scopes, check_scopes, step_up_scopes};
