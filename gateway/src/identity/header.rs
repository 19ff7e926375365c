//! A JWT's header. The type in `jsonwebtoken` cannot read one that names Ed25519 as RFC 9864 does.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::Algorithm;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
pub(super) struct Header {
    pub alg: String,
    pub kid: Option<String>,
    pub typ: Option<String>,
    pub crit: Option<IgnoredAny>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum JwtHeaderError {
    #[error(transparent)]
    Base64(#[from] base64::DecodeError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

impl Header {
    pub fn of(token: &str) -> Result<Self, JwtHeaderError> {
        let encoded = token.split('.').next().unwrap_or_default();
        let text = BASE64_URL_SAFE_NO_PAD.decode(encoded)?;
        Ok(serde_json::from_slice(&text)?)
    }
}

/// Finds an algorithm by the name that a header or a key gives it.
pub(super) fn algorithm(name: &str) -> Option<Algorithm> {
    if name == "Ed25519" { Some(Algorithm::EdDSA) } else { name.parse().ok() }
}
