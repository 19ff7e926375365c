//! Who a token's claims say that its holder is.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::Value;

use crate::crypto::digest;

/// Begins the subject of a client that has no `sub`, so that it is never that of a user with the same name.
const CLIENT_PREFIX: &str = "client_id:";
/// Begins the subject of a token without `sub` that may be a user's.
const VIA_CLIENT_PREFIX: &str = "via_client:";
/// Goes before a `sub` that could be mistaken for either.
const USER_PREFIX: &str = "sub:";

/// Claims that describe a token or its client, and so cannot tell one user from another.
const IMPERSONAL_CLAIMS: [&str; 17] = [
    "iss",
    "aud",
    "resource",
    "exp",
    "expires_in",
    "nbf",
    "iat",
    "jti",
    "scope",
    "scp",
    "azp",
    "cid",
    "active",
    "typ",
    "token_type",
    "token_use",
    "ver",
];

/// The claims that a token which a client got for itself is not known to have. Any of them may name a user.
pub fn possible_user_claims(claims: &Value) -> impl Iterator<Item = (&String, &Value)> {
    claims.as_object().into_iter().flatten().filter(|(name, value)| !value.is_null() && !is_impersonal(name, value))
}

fn is_impersonal(name: &str, value: &Value) -> bool {
    match name {
        "grant_type" | "gty" => matches!(value.as_str(), Some("client_credentials" | "client-credentials")),
        // Besides `client_id`, Duende begins each claim about a client so.
        _ => name.starts_with("client_") || IMPERSONAL_CLAIMS.contains(&name),
    }
}

pub(crate) fn subject_in(claims: &Value) -> String {
    match (claims["sub"].as_str(), claims["client_id"].as_str()) {
        (Some(sub), _) if looks_like_a_clients(sub) => format!("{USER_PREFIX}{sub}"),
        (Some(sub), _) => sub.to_owned(),
        (None, Some(client)) => subject_of_client(client, claims),
        (None, None) => String::new(),
    }
}

fn looks_like_a_clients(sub: &str) -> bool {
    let rest = sub.trim_start_matches(USER_PREFIX);
    rest.starts_with(CLIENT_PREFIX) || rest.starts_with(VIA_CLIENT_PREFIX)
}

/// Tokens that differ in a claim which may name a user are different callers.
fn subject_of_client(client: &str, claims: &Value) -> String {
    if possible_user_claims(claims).next().is_none() {
        return format!("{CLIENT_PREFIX}{client}");
    }
    let mut others: Value = possible_user_claims(claims).map(|(name, value)| (name.clone(), value.clone())).collect();
    others.sort_all_objects();
    let digest = digest(&[others.to_string().as_bytes()]);
    format!("{VIA_CLIENT_PREFIX}{client}:{}", BASE64_URL_SAFE_NO_PAD.encode(&digest[..16]))
}
