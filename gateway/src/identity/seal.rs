//! Sealing the state that clients carry, so that any replica can trust it and no client can read or change it.

use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;
use toolgate_core::crypto::{digest, hex, random};
use toolgate_core::settings::{At, ConfigError};
use toolgate_core::unique_id;

const MIN_SECRET_LENGTH: usize = 32;

#[derive(Clone, Default)]
pub struct Sealer {
    /// Sealers with the same id have the same keys.
    id: u64,
    /// The first key seals and any of them opens, so that keys can be rotated.
    keys: Vec<Arc<Key>>,
}

struct Key {
    /// The same in every process, and no secret.
    id: String,
    cipher: LessSafeKey,
}

pub struct Opened {
    /// This differs between any two sealings, even of the same content.
    pub id: [u8; NONCE_LEN],
    pub content: Vec<u8>,
}

impl Sealer {
    pub fn new(secrets: &[impl AsRef<[u8]>]) -> Result<Self, ConfigError> {
        let keys = secrets.iter().enumerate().map(|(position, secret)| derive_key(secret.as_ref()).at(position));
        Ok(Self { id: unique_id(), keys: keys.map(|key| key.map(Arc::new)).collect::<Result<_, _>>()? })
    }

    /// A sealer that has the keys of `other` after its own.
    pub fn followed_by(&self, other: &Self) -> Self {
        Self { id: unique_id(), keys: [self.keys.as_slice(), &other.keys].concat() }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    /// The first is that of the key which seals.
    pub fn key_ids(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(|key| key.id.as_str())
    }

    pub fn seal_json(&self, bound_to: [u8; 32], value: &impl Serialize) -> String {
        serde_json::to_vec(value).map(|json| self.seal(bound_to, &json)).unwrap_or_default()
    }

    pub fn open_json<T: DeserializeOwned>(&self, bound_to: [u8; 32], text: &str) -> Option<T> {
        serde_json::from_slice(&self.open(bound_to, text)?.content).ok()
    }

    /// The result opens only with the same `bound_to`: a [`digest`] of parts, whose first should name the purpose.
    ///
    /// If sealing fails, the result is empty, and so never opens.
    pub fn seal(&self, bound_to: [u8; 32], content: &[u8]) -> String {
        let Some(key) = self.keys.first() else { return String::new() };
        let id = random::<NONCE_LEN>();
        let nonce = Nonce::assume_unique_for_key(id);
        let mut sealed = content.to_vec();
        if key.cipher.seal_in_place_append_tag(nonce, Aad::from(bound_to), &mut sealed).is_err() {
            return String::new();
        }
        BASE64_URL_SAFE_NO_PAD.encode([id.as_slice(), &sealed].concat())
    }

    /// Returns `None` unless `text` was sealed with one of the keys and the same `bound_to`.
    pub fn open(&self, bound_to: [u8; 32], text: &str) -> Option<Opened> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let (id, sealed) = bytes.split_first_chunk::<NONCE_LEN>()?;
        for key in &self.keys {
            // A failed attempt overwrites its buffer, so each key gets a copy.
            let mut buffer = sealed.to_vec();
            let nonce = Nonce::assume_unique_for_key(*id);
            if let Ok(content) = key.cipher.open_in_place(nonce, Aad::from(bound_to), &mut buffer) {
                return Some(Opened { id: *id, content: content.to_vec() });
            }
        }
        None
    }
}

/// The [`Opened::id`] that `text` will have. This does not tell whether it opens.
pub fn id_of(text: &str) -> Option<[u8; NONCE_LEN]> {
    // Base64 has four characters for three bytes.
    let start = text.get(..NONCE_LEN / 3 * 4)?;
    BASE64_URL_SAFE_NO_PAD.decode(start).ok()?.try_into().ok()
}

fn derive_key(secret: &[u8]) -> Result<Key, ConfigError> {
    match UnboundKey::new(&AES_256_GCM_SIV, &digest(&[b"toolgate state", secret])) {
        Ok(key) if secret.len() >= MIN_SECRET_LENGTH => {
            Ok(Key { id: hex(&digest(&[b"toolgate key id", secret])[..4]), cipher: LessSafeKey::new(key) })
        }
        _ => Err(ConfigError::new(format!(
            "a key has at least {MIN_SECRET_LENGTH} characters; make one with `openssl rand -hex 32`"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn state_opens_with_any_key_of_the_ring_and_only_for_what_it_was_bound_to() {
        let old = "o".repeat(32);
        let new = "n".repeat(32);
        let sealed = Sealer::new(&[&old]).unwrap().seal(digest(&[b"ab", b"c"]), b"content");
        let rotated = Sealer::new(&[&new, &old]).unwrap();
        assert_eq!(rotated.open(digest(&[b"ab", b"c"]), &sealed).unwrap().content, b"content");
        assert!(rotated.open(digest(&[b"a", b"bc"]), &sealed).is_none());
        assert!(Sealer::new(&[&new]).unwrap().open(digest(&[b"ab", b"c"]), &sealed).is_none());
        assert!(Sealer::new(&["short"]).is_err());
    }
}
