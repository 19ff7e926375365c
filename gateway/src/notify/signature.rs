//! The symmetric signature of Standard Webhooks.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};

/// The least that the standard allows.
const MIN_KEY_BYTES: usize = 24;

pub(super) struct SigningKey(hmac::Key);

#[derive(Debug, thiserror::Error)]
#[error("the secret must be `whsec_` and then at least {MIN_KEY_BYTES} bytes in base64")]
pub(super) struct MalformedSecret;

impl SigningKey {
    pub fn parse(secret: &str) -> Result<Self, MalformedSecret> {
        let encoded = secret.strip_prefix("whsec_").ok_or(MalformedSecret)?;
        match STANDARD_PAD_INDIFFERENT.decode(encoded) {
            Ok(key) if key.len() >= MIN_KEY_BYTES => Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &key))),
            _ => Err(MalformedSecret),
        }
    }

    /// The value of `webhook-signature`.
    pub fn sign(&self, id: &str, timestamp: u64, body: &[u8]) -> String {
        let mut context = hmac::Context::with_key(&self.0);
        context.update(format!("{id}.{timestamp}.").as_bytes());
        context.update(body);
        format!("v1,{}", STANDARD.encode(context.sign()))
    }
}
