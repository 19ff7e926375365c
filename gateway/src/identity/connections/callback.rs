//! Where a third party sends a browser back to.

use toolgate_core::crypto::{digest, hex};
use toolgate_core::settings::HttpUrl;

/// What follows names one third party.
pub const CALLBACK_PATH: &str = "/connections/callback/";

/// Each token endpoint has its own, so that no server is sent a code that another has issued (RFC 9700, section 4.4).
pub fn redirect_uri(public_url: &str, token_url: &HttpUrl) -> String {
    format!("{public_url}{CALLBACK_PATH}{}", callback_id(token_url))
}

pub(super) fn callback_id(token_url: &HttpUrl) -> String {
    hex(&digest(&[b"callback", token_url.0.as_str().as_bytes()])[..16])
}
