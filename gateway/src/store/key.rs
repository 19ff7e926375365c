//! The keys of the store. They are digests, so they have one size and give no name away.

use toolgate_core::crypto::digest;

pub type Key = [u8; 16];

pub fn key(parts: &[&[u8]]) -> Key {
    let mut key = Key::default();
    key.copy_from_slice(&digest(parts)[..16]);
    key
}
