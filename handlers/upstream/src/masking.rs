//! Keeping a request's secrets out of its reply. Services repeat them in error messages and in paging links.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use memchr::memmem;

use crate::percent::encode_component;

pub(crate) const MASK: &str = "[secret]";
/// A shorter secret would also match ordinary text.
const MIN_MASKED_LENGTH: usize = 8;

/// Replaces each of `secrets` in `bytes` with a mask.
pub fn mask(mut bytes: Bytes, secrets: &[Arc<str>]) -> Bytes {
    for secret in spellings(secrets) {
        if let Some(masked) = replace_secret(&bytes, &secret) {
            bytes = masked;
        }
    }
    bytes
}

pub(crate) fn mask_headers(headers: &mut HeaderMap, secrets: &[Arc<str>]) {
    for secret in spellings(secrets) {
        for value in headers.values_mut() {
            if let Some(masked) = replace_secret(value.as_bytes(), &secret)
                && let Ok(masked) = HeaderValue::from_maybe_shared(masked)
            {
                *value = masked;
            }
        }
    }
}

/// Each secret as it is, and as it would stand in a URL or in JSON that escapes slashes.
fn spellings(secrets: &[Arc<str>]) -> impl Iterator<Item = Cow<'_, str>> {
    secrets
        .iter()
        .filter(|secret| secret.len() >= MIN_MASKED_LENGTH)
        .flat_map(|secret| [Some(Cow::from(&**secret)), url_spelling(secret), json_spelling(secret)])
        .flatten()
}

/// Returns `None` if a URL spells the secret as it is.
fn url_spelling(secret: &str) -> Option<Cow<'_, str>> {
    let encoded = Cow::from(encode_component(secret));
    if encoded.len() == secret.len() { None } else { Some(encoded) }
}

/// Returns `None` if the secret has no slash to escape.
fn json_spelling(secret: &str) -> Option<Cow<'_, str>> {
    if secret.contains('/') { Some(secret.replace('/', "\\/").into()) } else { None }
}

/// Returns `None`, and allocates nothing, if `secret` is not in `bytes`.
fn replace_secret(bytes: &[u8], secret: &str) -> Option<Bytes> {
    // Preparing a search takes time in proportion to the secret's length, and most headers are too short to hold it.
    if bytes.len() < secret.len() || memmem::find(bytes, secret.as_bytes()).is_none() {
        return None;
    }
    let mut masked = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for start in memmem::find_iter(bytes, secret.as_bytes()) {
        masked.extend_from_slice(&bytes[copied..start]);
        masked.extend_from_slice(MASK.as_bytes());
        copied = start + secret.len();
    }
    masked.extend_from_slice(&bytes[copied..]);
    Some(masked.into())
}
