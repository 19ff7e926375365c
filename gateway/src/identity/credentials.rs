//! Admitting a caller who does not come with an HTTP request: over stdio, in a command, or in the console.

use std::sync::Arc;

use serde_json::Value;
use toolgate_core::Caller;
use toolgate_core::settings::SecretValue;

use super::api_key::API_KEY_ISSUER;
use super::cache::VerifiedTokens;
use super::credential_kind::CredentialKind;
use super::guard::Guard;
use super::rejection::Rejection;

/// What is offered as proof of who calls.
#[derive(Clone)]
pub enum Credentials {
    None,
    Token(String),
    /// A token in a file, which is read again when it changes.
    TokenFile(SecretValue),
    /// Claims that nothing vouches for, to try rules out.
    Claims(Value),
}

pub enum AdmitError {
    /// The server needs a caller. Each interface has its own words for how to name one.
    NoCredentials,
    Rejected(Rejection),
}

impl Credentials {
    pub fn kind(&self) -> Option<CredentialKind> {
        match self {
            Self::None => None,
            Self::Token(token) => Some(CredentialKind::of(without_scheme(token))),
            Self::TokenFile(token) => Some(CredentialKind::of(without_scheme(&token.expose()))),
            Self::Claims(claims) if claims["iss"] == API_KEY_ISSUER => Some(CredentialKind::ClaimsOfKey),
            Self::Claims(_) => Some(CredentialKind::IssuersToken),
        }
    }

    /// The caller, as a server with this guard takes them. An anonymous server has neither.
    pub async fn admit(
        &self,
        guard: Option<&Guard>,
        tokens: &VerifiedTokens,
    ) -> Result<Option<Arc<Caller>>, AdmitError> {
        let Some(guard) = guard else { return Ok(None) };
        let admitted = match self {
            Self::None => return Err(AdmitError::NoCredentials),
            Self::Token(token) => guard.admit(without_scheme(token), tokens).await,
            Self::TokenFile(token) => guard.admit(without_scheme(&token.expose()), tokens).await,
            Self::Claims(claims) => guard.admit_claims(claims.clone()),
        };
        admitted.map(Some).map_err(AdmitError::Rejected)
    }
}

/// People paste a token with the rest of its header.
fn without_scheme(token: &str) -> &str {
    token.trim().trim_start_matches("Bearer ")
}
