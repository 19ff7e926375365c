//! Telling a bearer access token from the other tokens that an issuer signs with the same keys.

use serde_json::Value;

use super::rejection::{Check, Rejection};
use crate::config::IssuerConfig;

/// Refuses a token if anything shows that it is not a bearer access token. `header_type` is its header's `typ`.
pub(super) fn check_is_access_token(
    issuer: &IssuerConfig,
    header_type: Option<&str>,
    claims: &Value,
) -> Result<(), Rejection> {
    if claims.get("cnf").is_some() {
        return Err(Check::Kind.fails("it has `cnf`, so it is bound to a key, and the gateway cannot check the proof"));
    }
    let header_type = header_type.unwrap_or_default().to_ascii_lowercase();
    let header_type = header_type.trim_start_matches("application/");
    if header_type == "at+jwt" {
        return Ok(());
    }
    if header_type.ends_with("+jwt") || header_type.contains("id_token") {
        return Err(other_kind(&format!("its type is `{header_type}`")));
    }
    if let Some(name) = claim_stating_other_kind(claims) {
        return Err(other_kind(&format!("`{name}` is {}", claims[name])));
    }
    if let Some(name) = claim_implying_other_kind(issuer, claims) {
        return Err(other_kind(&format!("it has `{name}`")));
    }
    Ok(())
}

fn other_kind(evidence: &str) -> Rejection {
    Check::Kind.fails(format!("{evidence}, so this is an ID token or another kind; send the access token"))
}

/// Cognito states a token's kind in `token_use`, and Keycloak in `typ`.
fn claim_stating_other_kind(claims: &Value) -> Option<&'static str> {
    let lowercase = |name: &str| claims[name].as_str().map(str::to_ascii_lowercase);
    if lowercase("token_use").is_some_and(|kind| !kind.starts_with("access")) {
        return Some("token_use");
    }
    if matches!(lowercase("typ").as_deref(), Some("id" | "refresh" | "offline" | "logout")) {
        return Some("typ");
    }
    None
}

/// Only ID tokens have the hashes. An access token may have `nonce` or `events`, but it then has scopes as well.
fn claim_implying_other_kind(issuer: &IssuerConfig, claims: &Value) -> Option<&'static str> {
    let has = |name: &str| claims.get(name).is_some();
    let has_scopes = has("scope") || has("scp");
    let signs = [
        ("at_hash", !issuer.allow_at_hash),
        ("c_hash", true),
        ("nonce", !has_scopes && !issuer.allow_at_hash),
        ("events", !has_scopes),
    ];
    signs.into_iter().find(|(name, is_telling)| *is_telling && has(name)).map(|(name, _)| name)
}
