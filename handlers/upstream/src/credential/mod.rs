//! What a request carries upstream in place of the caller's token.

mod aws;
mod cache;
mod carrier;
mod code_flow;
mod context;
mod error;
mod identity_signer;
mod issued;
mod oauth_client;
mod resolved;
mod settings;
mod signing_keys;
mod sts;
mod token_endpoint;
mod token_reply;
mod user_tokens;

pub use cache::{TokenCache, time_of_use};
pub use code_flow::{AuthorizationRequest, CodeFlow};
pub use context::{CredentialContext, Identity};
pub use error::{SigningError, TokenError};
pub use oauth_client::OAuthClient;
pub use resolved::Credential;
pub use settings::{
    ApiKey, AwsSigV4, Basic, ClientAuth, ClientRegistration, CredentialSettings, KeyLocation, SignedIdentity,
    TokenRequest, UserOAuth, UserToken, WebIdentity,
};
pub use signing_keys::SigningKeys;
pub use token_reply::TokenReply;
pub use user_tokens::{Account, UserTokens};

pub use crate::percent::COMPONENT;
