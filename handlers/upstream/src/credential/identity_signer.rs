//! JWTs that the gateway signs itself, to tell an API who is calling.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use toolgate_core::caller::now;
use toolgate_core::settings::{ConfigError, Period};

use super::cache::TokenEntry;
use super::context::{CredentialContext, Identity};
use super::error::TokenError;
use super::settings::SignedIdentity;
use super::signing_keys::SigningKeys;

const DEFAULT_LIFETIME: Period = Period::seconds(60);
const ALLOWED_LIFETIME_SECONDS: RangeInclusive<u64> = 2..=3600;
/// These cannot be copied from the caller's token.
const RESERVED_CLAIMS: [&str; 9] = ["iss", "sub", "aud", "exp", "iat", "nbf", "sub_id", "server", "tool"];

pub(super) struct IdentitySigner {
    keys: Arc<SigningKeys>,
    audience: String,
    copied_claims: Vec<String>,
    lifetime: Duration,
}

impl IdentitySigner {
    pub fn new(settings: &SignedIdentity, context: &CredentialContext<'_>) -> Result<Self, ConfigError> {
        let Some(keys) = context.signing_keys else {
            return Err(ConfigError::new("the configuration has no `signing_keys` to sign with"));
        };
        if let Some(name) = settings.claims.iter().find(|name| RESERVED_CLAIMS.contains(&name.as_str())) {
            return Err(ConfigError::new(format!("the gateway sets `{name}` itself")).at("claims"));
        }
        if let Some(name) = settings.claims.iter().find(|name| name.starts_with('/')) {
            return Err(ConfigError::new(format!("`{name}` is a pointer; only whole claims are copied")).at("claims"));
        }
        let lifetime = settings.lifetime.unwrap_or(DEFAULT_LIFETIME).0;
        if !ALLOWED_LIFETIME_SECONDS.contains(&lifetime.as_secs()) {
            return Err(ConfigError::new("the lifetime is between 2s and 1h").at("lifetime"));
        }
        let audience = settings.audience.as_deref().unwrap_or(context.audience).to_owned();
        Ok(Self { keys: keys.clone(), audience, copied_claims: settings.claims.clone(), lifetime })
    }

    pub fn sign(&self, identity: Identity<'_>) -> Result<TokenEntry, TokenError> {
        let caller = identity.caller.ok_or(TokenError::NoCaller)?;
        let issued_at = now();
        let mut claims = json!({
            "sub": caller.subject,
            // A subject is only unique within its issuer, so RFC 9493's claim names both.
            "sub_id": {"format": "iss_sub", "iss": caller.issuer, "sub": caller.subject},
            "aud": self.audience,
            "iat": issued_at,
            "exp": caller.expires_at.min(issued_at + self.lifetime.as_secs()),
            "server": identity.server,
            "tool": identity.tool,
        });
        for name in &self.copied_claims {
            if let Some(value) = caller.claims.get(name) {
                claims[name] = value.clone();
            }
        }
        let token = self.keys.sign(claims)?;
        // The token is reused for only half its life, so that it is still good when it arrives.
        Ok(TokenEntry::token(&token, self.lifetime / 2, Some(caller.expires_at)))
    }
}
