//! Why the gateway has no token to send.

use http::StatusCode;
use toolgate_core::failure::{Blame, Classify, Retry};
use toolgate_core::settings::ConfigError;

use crate::failure::Failure;

/// Why no token was issued. `Display` is fit for the model, and [`TokenError::detail`] is for the operator.
#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("the caller has no token from an identity provider to exchange")]
    NoCallerToken,
    #[error("there is no caller to name")]
    NoCaller,
    #[error("the authorization server {0}")]
    NoReply(Failure),
    #[error("the authorization server answered {} ({code})", status.as_u16())]
    Refused { status: StatusCode, code: String },
    #[error("the authorization server's reply holds no access token")]
    MissingToken,
    #[error("the authorization server issued something other than a bearer token")]
    NotBearer,
    #[error("the authorization server issued something other than an access token")]
    NotAccessToken,
    #[error("the authorization server gave back the caller's own token, which is never passed on")]
    CallerTokenReturned,
    #[error(transparent)]
    Signing(#[from] SigningError),
}

impl TokenError {
    pub fn detail(&self) -> String {
        match self {
            Self::NoReply(failure) => format!("the authorization server {}", failure.detail()),
            other => other.to_string(),
        }
    }
}

impl Classify for TokenError {
    fn blame(&self) -> Blame {
        match self {
            Self::NoCallerToken | Self::NoCaller => Blame::Caller,
            Self::NoReply(_)
            | Self::Refused { .. }
            | Self::MissingToken
            | Self::NotBearer
            | Self::NotAccessToken
            | Self::CallerTokenReturned => Blame::Upstream,
            Self::Signing(_) => Blame::Gateway,
        }
    }

    /// This is never [`Retry::Unsafe`]: whatever became of the token request, the call itself was not sent.
    fn retry(&self) -> Retry {
        match self {
            Self::NoReply(_) => Retry::Safe,
            Self::Refused { status, .. } if status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS => {
                Retry::Safe
            }
            _ => Retry::Useless,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SigningError {
    #[error("cannot make a key")]
    KeyGeneration,
    #[error("signing failed: {0}")]
    Signature(jsonwebtoken::errors::Error),
}

impl From<SigningError> for ConfigError {
    fn from(error: SigningError) -> Self {
        Self::new(error.to_string())
    }
}
