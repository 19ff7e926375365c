//! A token issuer with one key.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use toolgate_core::caller::now;

#[derive(Clone)]
pub struct Issuer {
    pub url: String,
    pub header: Header,
    /// The private key, in PKCS #8 PEM.
    pub pem: String,
    key: EncodingKey,
}

impl Issuer {
    /// With a new key, and a new id for it.
    pub fn new(url: &str, algorithm: Algorithm) -> Self {
        let on_curve = |curve| EcdsaKeyPair::generate(curve).unwrap().to_pkcs8v1().unwrap().as_ref().to_vec();
        let (der, read): (_, fn(&[u8]) -> _) = match algorithm {
            Algorithm::ES256 => (on_curve(&ECDSA_P256_SHA256_FIXED_SIGNING), EncodingKey::from_ec_pem),
            Algorithm::ES384 => (on_curve(&ECDSA_P384_SHA384_FIXED_SIGNING), EncodingKey::from_ec_pem),
            Algorithm::EdDSA => {
                (Ed25519KeyPair::generate().unwrap().to_pkcs8v1().unwrap().as_ref().to_vec(), EncodingKey::from_ed_pem)
            }
            _ => {
                let pair = aws_lc_rs::rsa::KeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
                (pair.as_der().unwrap().as_ref().to_vec(), EncodingKey::from_rsa_pem)
            }
        };
        let lines: Vec<String> = der.chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk)).collect();
        let pem = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", lines.join("\n"));
        let header = Header { kid: Some(format!("key-{}", fastrand::u32(..))), ..Header::new(algorithm) };
        Self { url: url.into(), header, key: read(pem.as_bytes()).unwrap(), pem }
    }

    /// The public key.
    pub fn jwk(&self) -> Value {
        crate::merged(
            json!(Jwk::from_encoding_key(&self.key, self.header.alg).unwrap()),
            json!({"kid": self.header.kid}),
        )
    }

    pub fn jwks(&self) -> Value {
        json!({"keys": [self.jwk()]})
    }

    /// `claims` are laid over `iss`, `sub` and `exp`; null takes one out.
    pub fn token(&self, claims: Value) -> String {
        let claims = crate::merged(json!({"iss": self.url, "sub": "user-1", "exp": now() + 3600}), claims);
        jsonwebtoken::encode(&self.header, &claims, &self.key).unwrap()
    }
}
