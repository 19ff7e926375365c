//! An issuer's `login`: the gateway as a client of the identity provider, and what it grants to whom.

mod provider;
mod settings;

pub use provider::ProviderError;
pub use settings::{ListedClient, Login};
pub use toolgate_upstream::credential::{AuthorizationRequest, TokenReply as ProviderReply};
