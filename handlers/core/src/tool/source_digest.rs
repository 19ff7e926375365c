//! A digest of what a source said about a tool, which does not depend on how the gateway words it.
//!
//! Lock files hold these digests, so the way in which they are computed must never change.

use serde_json::Value;

use crate::crypto::{digest, hex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceDigest([u8; 32]);

impl SourceDigest {
    /// The order of keys does not count.
    pub fn of(mut value: Value) -> Self {
        value.sort_all_objects();
        Self(digest(&[value.to_string().as_bytes()]))
    }

    pub fn of_parts(parts: &[Self]) -> Self {
        Self(digest(&Vec::from_iter(parts.iter().map(|part| part.0.as_slice()))))
    }

    pub fn to_hex(self) -> String {
        hex(&self.0)
    }
}
