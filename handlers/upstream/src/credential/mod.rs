//! What a request carries upstream in place of the caller's token.

mod cache;
mod carrier;
mod context;
mod error;
mod identity_signer;
mod issued;
mod oauth_client;
mod resolved;
mod settings;
mod signing_keys;
mod token_endpoint;

pub use cache::TokenCache;
pub use context::{CredentialContext, Identity};
pub use error::{SigningError, TokenError};
pub use oauth_client::OAuthClient;
pub use resolved::Credential;
pub use settings::{ApiKey, Basic, ClientAuth, CredentialSettings, KeyLocation, SignedIdentity, TokenRequest};
pub use signing_keys::SigningKeys;

pub use crate::percent::COMPONENT;
