//! A token issuer with one key.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair, EcdsaSigningAlgorithm,
    Ed25519KeyPair,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use toolgate_core::caller::now;

use crate::merged;

#[derive(Clone)]
pub struct Issuer {
    pub url: String,
    pub header: Header,
    /// The private key, in PKCS #8 PEM.
    pub pem: String,
    key: EncodingKey,
}

impl Issuer {
    /// An issuer with a new key, under a new key id.
    pub fn new(url: &str, algorithm: Algorithm) -> Self {
        let pem = to_pem(&generate_key(algorithm));
        let key = match algorithm {
            Algorithm::ES256 | Algorithm::ES384 => EncodingKey::from_ec_pem(pem.as_bytes()),
            Algorithm::EdDSA => EncodingKey::from_ed_pem(pem.as_bytes()),
            _ => EncodingKey::from_rsa_pem(pem.as_bytes()),
        };
        let header = Header { kid: Some(format!("key-{}", fastrand::u32(..))), ..Header::new(algorithm) };
        Self { url: url.into(), header, key: key.unwrap(), pem }
    }

    /// The public key.
    pub fn jwk(&self) -> Value {
        let jwk = Jwk::from_encoding_key(&self.key, self.header.alg).unwrap();
        merged(json!(jwk), json!({"kid": self.header.kid}))
    }

    pub fn jwks(&self) -> Value {
        json!({"keys": [self.jwk()]})
    }

    /// A token whose `claims` are laid over the default `iss`, `sub` and `exp`. Null takes one out.
    pub fn token(&self, claims: Value) -> String {
        let claims = merged(json!({"iss": self.url, "sub": "user-1", "exp": now() + 3600}), claims);
        jsonwebtoken::encode(&self.header, &claims, &self.key).unwrap()
    }
}

/// A new private key, in PKCS #8 DER.
fn generate_key(algorithm: Algorithm) -> Vec<u8> {
    match algorithm {
        Algorithm::ES256 => generate_ecdsa_key(&ECDSA_P256_SHA256_FIXED_SIGNING),
        Algorithm::ES384 => generate_ecdsa_key(&ECDSA_P384_SHA384_FIXED_SIGNING),
        Algorithm::EdDSA => Ed25519KeyPair::generate().unwrap().to_pkcs8v1().unwrap().as_ref().to_vec(),
        _ => {
            let pair = aws_lc_rs::rsa::KeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
            pair.as_der().unwrap().as_ref().to_vec()
        }
    }
}

fn generate_ecdsa_key(curve: &'static EcdsaSigningAlgorithm) -> Vec<u8> {
    EcdsaKeyPair::generate(curve).unwrap().to_pkcs8v1().unwrap().as_ref().to_vec()
}

fn to_pem(der: &[u8]) -> String {
    // 48 bytes make one line of 64 characters.
    let lines: Vec<String> = der.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)).collect();
    format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", lines.join("\n"))
}
