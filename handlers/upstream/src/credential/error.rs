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
    #[error("the reply of AWS STS holds no keys")]
    MissingKeys,
    #[error("the authorization server issued something other than a bearer token")]
    NotBearer,
    #[error("the authorization server issued something other than an access token")]
    NotAccessToken,
    #[error("the authorization server gave back the caller's own token, which is never passed on")]
    CallerTokenReturned,
    #[error("the user has not connected their account")]
    NotConnected,
    /// With the reason.
    #[error("this caller cannot use a personal account, as {0}")]
    CannotConnect(&'static str),
    /// With the cause, which is for the operator.
    #[error("the user's connection is not available just now; try again later")]
    Unavailable(String),
    /// With the cause, which is for the operator.
    #[error("it has no authorization server that the gateway can use; the gateway's log says why")]
    NotDiscovered(String),
    #[error(transparent)]
    Signing(#[from] SigningError),
}

impl TokenError {
    pub fn detail(&self) -> String {
        match self {
            Self::NoReply(failure) => format!("the authorization server {}", failure.detail()),
            Self::Unavailable(cause) | Self::NotDiscovered(cause) => cause.clone(),
            other => other.to_string(),
        }
    }

    /// Whether the code or the refresh token is dead. Any other failure may pass.
    pub fn is_invalid_grant(&self) -> bool {
        matches!(self, Self::Refused { status, code } if code == "invalid_grant" && !status.is_server_error())
    }

    /// Whether the authorization server does not know the client, or its secret.
    pub fn is_invalid_client(&self) -> bool {
        matches!(self, Self::Refused { status, code } if code == "invalid_client" && !status.is_server_error())
    }
}

impl Classify for TokenError {
    fn blame(&self) -> Blame {
        match self {
            Self::NoCallerToken | Self::NoCaller | Self::NotConnected | Self::CannotConnect(_) => Blame::Caller,
            Self::NoReply(_)
            | Self::Refused { .. }
            | Self::MissingToken
            | Self::MissingKeys
            | Self::NotBearer
            | Self::NotDiscovered(_)
            | Self::NotAccessToken
            | Self::CallerTokenReturned => Blame::Upstream,
            Self::Signing(_) | Self::Unavailable(_) => Blame::Gateway,
        }
    }

    /// This is never [`Retry::Unsafe`]: whatever became of the token request, the call itself was not sent.
    fn retry(&self) -> Retry {
        match self {
            Self::NoReply(_) | Self::Unavailable(_) => Retry::Safe,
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
