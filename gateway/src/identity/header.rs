//! A JWT's header. That of `jsonwebtoken` cannot be read when it names Ed25519 as RFC 9864 does.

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

impl Header {
    pub fn of(token: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let text = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').next().unwrap_or_default())?;
        Ok(serde_json::from_slice(&text)?)
    }
}

/// By its name in a header or a key.
pub(super) fn algorithm(name: &str) -> Option<Algorithm> {
    if name == "Ed25519" { Some(Algorithm::EdDSA) } else { name.parse().ok() }
}
