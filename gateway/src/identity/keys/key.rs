//! One public key of an issuer.

use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey};
use serde_json::{Value, json};
use toolgate_core::json;

use crate::identity::header;

pub struct Key {
    pub(super) id: Option<String>,
    /// The key decides the algorithm. A token only says which of these it used.
    algorithms: Vec<Algorithm>,
    public: DecodingKey,
    pub(super) jwk: Value,
    is_withdrawn: AtomicBool,
}

impl Key {
    /// `None` for a key that is not for asymmetric signatures.
    pub(super) fn from_jwk(jwk: &Value) -> Option<Self> {
        let algorithms = algorithms_of(jwk);
        if algorithms.is_empty() || !is_for_verifying(jwk) {
            return None;
        }
        let public = DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(key_material(jwk)?).ok()?).ok()?;
        let id = jwk["kid"].as_str().map(str::to_owned);
        Some(Self { id, algorithms, public, jwk: jwk.clone(), is_withdrawn: false.into() })
    }

    /// Whether the issuer has stopped listing it, so that the tokens which it signed are no longer good.
    pub fn is_withdrawn(&self) -> bool {
        self.is_withdrawn.load(Ordering::Relaxed)
    }

    pub(super) fn withdraw(&self) {
        self.is_withdrawn.store(true, Ordering::Relaxed);
    }

    /// Where the token or the key has no id, the key has to be tried.
    pub(super) fn may_have_id(&self, id: Option<&str>) -> bool {
        id.is_none() || self.id.is_none() || self.id.as_deref() == id
    }

    pub(super) fn is_for(&self, algorithm: Algorithm) -> bool {
        self.algorithms.contains(&algorithm)
    }

    pub(super) fn has_signed(&self, token: &str, algorithm: Algorithm) -> bool {
        let (message, signature) = token.rsplit_once('.').unwrap_or_default();
        jsonwebtoken::crypto::verify(signature, message.as_bytes(), &self.public, algorithm).unwrap_or(false)
    }
}

/// The members that make up the key itself, in the form of RFC 7518. Issuers also write numbers in standard or padded
/// Base64, with a sign byte, or without the leading zeros of a coordinate.
fn key_material(jwk: &Value) -> Option<Value> {
    let number = |name: &str, width: usize| {
        let text = jwk[name].as_str()?.replace(['=', '\r', '\n'], "").replace('+', "-").replace('/', "_");
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let digits: Vec<u8> = bytes.into_iter().skip_while(|byte| *byte == 0).collect();
        let zeros = vec![0; width.saturating_sub(digits.len())];
        Some(BASE64_URL_SAFE_NO_PAD.encode([zeros, digits].concat()))
    };
    let curve = &jwk["crv"];
    let width = if curve == "P-384" { 48 } else { 32 };
    match jwk["kty"].as_str()? {
        "RSA" => Some(json!({"kty": "RSA", "n": number("n", 1)?, "e": number("e", 1)?})),
        "EC" => Some(json!({"kty": "EC", "crv": curve, "x": number("x", width)?, "y": number("y", width)?})),
        "OKP" => Some(json!({"kty": "OKP", "crv": curve, "x": number("x", width)?})),
        _ => None,
    }
}

fn algorithms_of(jwk: &Value) -> Vec<Algorithm> {
    use Algorithm::{ES256, ES384, EdDSA, PS256, PS384, PS512, RS256, RS384, RS512};
    let mut algorithms = match (jwk["kty"].as_str(), jwk["crv"].as_str()) {
        (Some("RSA"), _) => vec![RS256, RS384, RS512, PS256, PS384, PS512],
        (Some("EC"), Some("P-256")) => vec![ES256],
        (Some("EC"), Some("P-384")) => vec![ES384],
        (Some("OKP"), Some("Ed25519")) => vec![EdDSA],
        _ => Vec::new(),
    };
    if let Some(stated) = jwk["alg"].as_str() {
        algorithms.retain(|algorithm| header::algorithm(stated) == Some(*algorithm));
    }
    algorithms
}

fn is_for_verifying(jwk: &Value) -> bool {
    jwk.get("use").is_none_or(|purpose| purpose == "sig")
        && jwk.get("key_ops").is_none_or(|operations| json::strings(operations).any(|operation| operation == "verify"))
}
