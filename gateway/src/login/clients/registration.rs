//! Dynamic registration (RFC 7591). A client's id holds its registration, so nothing is stored.
//!
//! Anyone may register anything, so an id is no secret and needs no seal: it outlasts every change of keys. Its
//! redirect URI is checked against the configuration each time that it is used.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use toolgate_core::caller::now;
use toolgate_core::crypto::{digest, random};
use toolgate_core::json::{self, excerpt};

use super::client::{Client, Standing, plain_name};
use super::redirects::is_allowed;
use crate::login::error::{ErrorCode, OAuthError};
use crate::state::Settings;

const PREFIX: &str = "tg_client_";
/// They make each registration another client.
const SALT_BYTES: usize = 6;
const CHECKSUM_BYTES: usize = 6;
const MAX_ID_BYTES: usize = 1024;

pub(in crate::login) fn register(settings: &Settings, body: &[u8]) -> Result<Value, OAuthError> {
    let Ok(metadata @ Value::Object(_)) = serde_json::from_slice(body) else {
        return Err(ErrorCode::InvalidClientMetadata.because("The body is not a JSON object"));
    };
    let is_usable =
        |uri: &&str| settings.issuers.values().filter_map(|issuer| issuer.login()).any(|login| is_allowed(uri, login));
    // Some clients register several URIs at once, and one that is of no use here must not fail the others.
    let uris: Vec<&str> = json::strings(&metadata["redirect_uris"]).filter(is_usable).collect();
    if uris.is_empty() {
        return Err(ErrorCode::InvalidRedirectUri.because(match json::strings(&metadata["redirect_uris"]).next() {
            Some(uri) => {
                format!("{} is not on loopback, nor in the gateway's `login.redirect_uris`", excerpt(uri, 200))
            }
            None => "`redirect_uris` is missing".to_owned(),
        }));
    }
    let name = plain_name(metadata["client_name"].as_str());
    let id = encode(&name, &uris);
    if id.len() > MAX_ID_BYTES {
        return Err(
            ErrorCode::InvalidClientMetadata.because("There are too many `redirect_uris`, or they are too long")
        );
    }
    Ok(json!({
        "client_id": id,
        "client_id_issued_at": now(),
        "client_name": name,
        "redirect_uris": uris,
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    }))
}

pub(super) fn encode(name: &str, redirect_uris: &[&str]) -> String {
    let content = [&random::<SALT_BYTES>()[..], name.as_bytes(), b"\n", redirect_uris.join("\n").as_bytes()].concat();
    format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode([&checksum(&content)[..], &content].concat()))
}

pub(super) fn decode(id: &str) -> Option<Client> {
    let encoded = id.strip_prefix(PREFIX).filter(|_| id.len() <= MAX_ID_BYTES)?;
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?;
    let (stated, content) = bytes.split_at_checked(CHECKSUM_BYTES)?;
    if stated != checksum(content) {
        return None;
    }
    let mut lines = str::from_utf8(content.get(SALT_BYTES..)?).ok()?.split('\n');
    Some(Client {
        id: id.to_owned(),
        name: plain_name(lines.next()),
        standing: Standing::Registered,
        redirect_uris: lines.map(str::to_owned).collect(),
    })
}

/// It only catches an id that was cut or mistyped.
fn checksum(content: &[u8]) -> Vec<u8> {
    digest(&[content])[..CHECKSUM_BYTES].to_vec()
}
