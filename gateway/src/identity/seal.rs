//! Sealing the state that clients carry, so that any replica can trust it and no client can read or change it.

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use toolgate_core::crypto::{digest, random};
use toolgate_core::settings::{At, ConfigError};

const SHORTEST_KEY: usize = 32;

/// The first key seals, and all open.
pub struct Sealer(Vec<LessSafeKey>);

pub struct Opened {
    /// Differs between any two sealings.
    pub id: [u8; NONCE_LEN],
    pub content: Vec<u8>,
}

impl Sealer {
    pub fn new(secrets: &[impl AsRef<[u8]>]) -> Result<Self, ConfigError> {
        let key = |secret: &[u8]| {
            let too_short =
                || format!("a key has at least {SHORTEST_KEY} characters; make one with `openssl rand -hex 32`");
            let key = UnboundKey::new(&AES_256_GCM_SIV, &digest(&[b"toolgate state", secret])).ok();
            key.filter(|_| secret.len() >= SHORTEST_KEY).map(LessSafeKey::new).ok_or_else(too_short)
        };
        secrets
            .iter()
            .enumerate()
            .map(|(position, it)| key(it.as_ref()).at(position))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// The result opens only with the same `bound_to`, whose first part should name the purpose.
    pub fn seal(&self, bound_to: &[&[u8]], content: &[u8]) -> String {
        let (id, mut sealed) = (random::<NONCE_LEN>(), content.to_vec());
        let seal = |key: &LessSafeKey| {
            key.seal_in_place_append_tag(Nonce::assume_unique_for_key(id), Aad::from(digest(bound_to)), &mut sealed)
                .ok()
        };
        match self.0.first().and_then(seal) {
            Some(()) => BASE64_URL_SAFE_NO_PAD.encode([&id[..], &sealed].concat()),
            None => String::new(),
        }
    }

    pub fn open(&self, bound_to: &[&[u8]], text: &str) -> Option<Opened> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let (id, sealed) = bytes.split_first_chunk::<NONCE_LEN>()?;
        self.0.iter().find_map(|key| {
            let mut sealed = sealed.to_vec();
            let content =
                key.open_in_place(Nonce::assume_unique_for_key(*id), Aad::from(digest(bound_to)), &mut sealed);
            Some(Opened { id: *id, content: content.ok()?.to_vec() })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn state_opens_with_any_key_of_the_ring_and_only_for_what_it_was_bound_to() {
        let (old, new) = ("o".repeat(32), "n".repeat(32));
        let sealed = Sealer::new(&[&old]).unwrap().seal(&[b"ab", b"c"], b"content");
        let rotated = Sealer::new(&[&new, &old]).unwrap();
        assert_eq!(rotated.open(&[b"ab", b"c"], &sealed).unwrap().content, b"content");
        assert!(rotated.open(&[b"a", b"bc"], &sealed).is_none());
        assert!(Sealer::new(&[&new]).unwrap().open(&[b"ab", b"c"], &sealed).is_none());
        assert!(Sealer::new(&["short"]).is_err());
    }
}
