//! The keys with which the gateway signs JWTs.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use jsonwebtoken::jwk::{Jwk, JwkSet, PublicKeyUse, ThumbprintHash};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use toolgate_core::settings::ConfigError;

use super::error::SigningError;

/// The first key signs. All are published, so that a key can be brought in and phased out.
pub struct SigningKeys {
    issuer: String,
    header: Header,
    private: EncodingKey,
    published: String,
}

impl SigningKeys {
    /// `pems` are private keys: RSA, P-256, P-384 or Ed25519. Returns `None` if there are none.
    pub fn new(issuer: &str, pems: &[impl AsRef<[u8]>]) -> Result<Option<Self>, ConfigError> {
        let mut pairs = Vec::new();
        for (position, pem) in pems.iter().enumerate() {
            let Some(pair) = KeyPair::from_pem(pem.as_ref()) else {
                let message = "this is not an RSA, P-256, P-384 or Ed25519 private key in PKCS #8 PEM";
                return Err(ConfigError::new(message).at(position));
            };
            pairs.push(pair);
        }
        Ok(Self::from_pairs(issuer, pairs))
    }

    /// Generates a key that lives only as long as this value.
    pub fn ephemeral(issuer: &str) -> Result<Self, SigningError> {
        let pair = KeyPair::generate().ok_or(SigningError::KeyGeneration)?;
        Self::from_pairs(issuer, vec![pair]).ok_or(SigningError::KeyGeneration)
    }

    fn from_pairs(issuer: &str, pairs: Vec<KeyPair>) -> Option<Self> {
        let public_keys = JwkSet { keys: pairs.iter().map(|pair| pair.public.clone()).collect() };
        let KeyPair { header, private, .. } = pairs.into_iter().next()?;
        Some(Self { issuer: issuer.to_owned(), header, private, published: json!(public_keys).to_string() })
    }

    /// The public keys, as a JWK Set.
    pub fn published(&self) -> &str {
        &self.published
    }

    /// Signs `claims`, which is an object, as coming from this issuer.
    pub fn sign(&self, mut claims: Value) -> Result<String, SigningError> {
        claims["iss"] = self.issuer.as_str().into();
        jsonwebtoken::encode(&self.header, &claims, &self.private).map_err(SigningError::Signature)
    }
}

struct KeyPair {
    /// The header of the tokens that this key signs.
    header: Header,
    private: EncodingKey,
    public: Jwk,
}

impl KeyPair {
    fn from_pem(pem: &[u8]) -> Option<Self> {
        let candidates = [
            (Algorithm::ES256, EncodingKey::from_ec_pem(pem)),
            (Algorithm::ES384, EncodingKey::from_ec_pem(pem)),
            (Algorithm::EdDSA, EncodingKey::from_ed_pem(pem)),
            (Algorithm::RS256, EncodingKey::from_rsa_pem(pem)),
        ];
        candidates.into_iter().find_map(|(algorithm, private)| Self::new(algorithm, private.ok()?))
    }

    fn generate() -> Option<Self> {
        let der = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).ok()?.to_pkcs8v1().ok()?;
        Self::new(Algorithm::ES256, EncodingKey::from_ec_der(der.as_ref()))
    }

    /// Returns `None` if `private` is not a key for `algorithm`, which a trial signature shows.
    fn new(algorithm: Algorithm, private: EncodingKey) -> Option<Self> {
        jsonwebtoken::crypto::sign(b"", &private, algorithm).ok()?;
        let mut public = Jwk::from_encoding_key(&private, algorithm).ok()?;
        let key_id = public.thumbprint(ThumbprintHash::SHA256).ok()?;
        public.common.key_id = Some(key_id.clone());
        public.common.public_key_use = Some(PublicKeyUse::Signature);
        let mut header = Header::new(algorithm);
        header.kid = Some(key_id);
        Some(Self { header, private, public })
    }
}
