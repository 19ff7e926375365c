//! Reading who a person is from the provider's ID token (OpenID Connect Core, section 3.1.3.7).

use serde_json::{Map, Value};
use toolgate_core::json;

use crate::identity::login::Login;
use crate::identity::{Check, Issuer, Rejection, check_can_be_stored};

/// These describe one token of the provider's, or the gateway as its client, and not the person.
const TOKEN_CLAIMS: [&str; 19] = [
    "aud",
    "azp",
    "client_id",
    "resource",
    "exp",
    "iat",
    "nbf",
    "jti",
    "nonce",
    "at_hash",
    "c_hash",
    "s_hash",
    "rt_hash",
    "scope",
    "scp",
    "typ",
    "token_use",
    "cnf",
    "aio",
];

/// The person's claims. The ID token of a refresh is not asked for a `nonce`.
pub(super) async fn verified_claims(
    issuer: &Issuer,
    login: &Login,
    id_token: &str,
    nonce: Option<&str>,
) -> Result<Map<String, Value>, Rejection> {
    let claims = issuer.verify_signed(id_token).await?.claims;
    let client_id = login.provider.client_id();
    let audiences: Vec<&str> = json::strings(&claims["aud"]).collect();
    // With several audiences, only `azp` says to which of them it was issued.
    let is_ours = if claims["azp"].is_null() { audiences == [client_id] } else { claims["azp"] == client_id };
    if !is_ours || !audiences.contains(&client_id) {
        return Err(Check::Audience.fails(format!("`aud` is {}, and `azp` {}", claims["aud"], claims["azp"])));
    }
    if nonce.is_some_and(|nonce| claims["nonce"] != nonce) {
        return Err(Check::Kind.fails("its `nonce` is not that of this sign-in"));
    }
    personal_claims(issuer, claims)
}

/// Those of `claims` that are about the person, who has `iss` and `sub` in the end.
pub(super) fn personal_claims(issuer: &Issuer, mut claims: Value) -> Result<Map<String, Value>, Rejection> {
    issuer.take_subject(&mut claims)?;
    check_can_be_stored(&claims, "sub")?;
    match claims {
        Value::Object(mut claims) if claims.get("sub").and_then(Value::as_str).is_some_and(|sub| !sub.is_empty()) => {
            claims.retain(|name, _| !TOKEN_CLAIMS.contains(&name.as_str()));
            claims.insert("iss".to_owned(), issuer.url().into());
            Ok(claims)
        }
        _ => Err(Check::Subject.fails("`sub` is missing, empty or not text")),
    }
}
