//! Authentication: whether a token opens a server, and whose it is.

mod access_token;
mod api_key;
mod audience;
mod bearer;
mod cache;
mod chosen_issuers;
mod claims;
#[expect(unused_imports, reason = "for the pages on which people connect")]
pub mod connections;
mod credential_kind;
mod credentials;
mod directory;
mod discovery;
mod guard;
mod header;
mod introspection;
mod issuer;
mod keys;
pub mod login;
pub mod prefix;
mod rejection;
mod scopes;
pub mod seal;
mod subject;
mod token_kind;
mod turns;
mod waiting;

pub use access_token::{ACCESS_TOKEN_SECONDS, AccessToken, ProviderToken};
pub use api_key::{API_KEY_ISSUER, NewApiKey, api_key_id};
pub use audience::is_same_audience;
pub use bearer::bearer_token;
pub use cache::VerifiedTokens;
pub use claims::{ClaimTests, WithheldClaim};
pub use credential_kind::CredentialKind;
pub use credentials::{AdmitError, Credentials};
pub use directory::Directory;
pub use guard::{Guard, MAX_TOKEN_BYTES, METADATA_PATH};
pub use issuer::{Issuer, Issuers, SignedToken};
pub use rejection::{Check, Rejection};
pub use scopes::{MAX_SCOPE_BYTES, add_scopes, check_scopes, step_up_scopes};
