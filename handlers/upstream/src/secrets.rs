//! Keeping a request's secrets out of its reply. Services repeat them in error messages and in paging links.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use memchr::memmem;

pub(super) const MASK: &str = "[secret]";
/// A shorter secret would also match ordinary text.
const SHORTEST_MASKED: usize = 8;

/// Each secret as it is, and as it would stand in a URL or in JSON that escapes slashes.
fn spellings(secrets: &[Arc<str>]) -> impl Iterator<Item = Cow<'_, str>> {
    secrets.iter().filter(|secret| secret.len() >= SHORTEST_MASKED).flat_map(|secret| {
        let in_url = Some(Cow::from(super::credential::encode_component(secret))).filter(|it| it.len() != secret.len());
        let in_json = secret.contains('/').then(|| secret.replace('/', "\\/").into());
        [Some(Cow::from(&**secret)), in_url, in_json].into_iter().flatten()
    })
}

pub fn mask(bytes: Bytes, secrets: &[Arc<str>]) -> Bytes {
    spellings(secrets).fold(bytes, |bytes, secret| masked(&bytes, &secret).unwrap_or(bytes))
}

pub(super) fn mask_headers(headers: &mut HeaderMap, secrets: &[Arc<str>]) {
    for secret in spellings(secrets) {
        for value in headers.values_mut() {
            if let Some(shown) =
                masked(value.as_bytes(), &secret).and_then(|bytes| HeaderValue::from_maybe_shared(bytes).ok())
            {
                *value = shown;
            }
        }
    }
}

fn masked(bytes: &[u8], secret: &str) -> Option<Bytes> {
    // Preparing a search costs as much as the secret is long, and a header is mostly shorter.
    memmem::find(Some(bytes).filter(|bytes| bytes.len() >= secret.len())?, secret.as_bytes())?;
    let (mut out, mut copied) = (Vec::with_capacity(bytes.len()), 0);
    for start in memmem::find_iter(bytes, secret.as_bytes()) {
        out.extend_from_slice(&bytes[copied..start]);
        out.extend_from_slice(MASK.as_bytes());
        copied = start + secret.len();
    }
    out.extend_from_slice(&bytes[copied..]);
    Some(out.into())
}
