//! JWTs that the gateway signs itself, to tell an API who is calling.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use jsonwebtoken::jwk::{Jwk, JwkSet, PublicKeyUse, ThumbprintHash};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use toolgate_core::caller::now;
use toolgate_core::settings::{At, ConfigError, Period};

use super::{CredentialContext, Identity, Issued, Reason, SignedIdentity};

const USUAL_LIFETIME: Period = Period::seconds(60);
const OWN_CLAIMS: [&str; 9] = ["iss", "sub", "aud", "exp", "iat", "nbf", "sub_id", "server", "tool"];

/// The first key signs. All are published, so that a key can be brought in and phased out.
pub struct SigningKeys {
    issuer: String,
    header: Header,
    key: EncodingKey,
    published: String,
}

impl SigningKeys {
    /// `pems` are private keys: RSA, P-256, P-384 or Ed25519. Without any, there is nothing to sign with.
    pub fn new(issuer: &str, pems: &[impl AsRef<[u8]>]) -> Result<Option<Self>, ConfigError> {
        let unusable = || "this is not an RSA, P-256, P-384 or Ed25519 private key in PKCS #8 PEM".to_owned();
        let keys =
            pems.iter().enumerate().map(|(position, pem)| parse_key(pem.as_ref()).ok_or_else(unusable).at(position));
        Ok(Self::of_keys(issuer, keys.collect::<Result<_, _>>()?))
    }

    /// A key that lives only as long as this value.
    pub fn throwaway(issuer: &str) -> Result<Self, String> {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).and_then(|pair| pair.to_pkcs8v1());
        let key = pair.ok().and_then(|der| with_public_half(Algorithm::ES256, EncodingKey::from_ec_der(der.as_ref())));
        Self::of_keys(issuer, key.into_iter().collect()).ok_or_else(|| "cannot make a key".to_owned())
    }

    fn of_keys(issuer: &str, keys: Vec<(Header, EncodingKey, Jwk)>) -> Option<Self> {
        let published = json!(JwkSet { keys: keys.iter().map(|(.., public)| public.clone()).collect() }).to_string();
        keys.into_iter().next().map(|(header, key, _)| Self { issuer: issuer.to_owned(), header, key, published })
    }

    /// The public keys, as a JWK Set.
    pub fn published(&self) -> &str {
        &self.published
    }

    /// Signs `claims` as coming from this issuer.
    pub fn sign(&self, mut claims: Value) -> Result<String, String> {
        claims["iss"] = self.issuer.as_str().into();
        jsonwebtoken::encode(&self.header, &claims, &self.key).map_err(|error| format!("signing failed: {error}"))
    }
}

fn parse_key(pem: &[u8]) -> Option<(Header, EncodingKey, Jwk)> {
    let candidates = [
        (Algorithm::ES256, EncodingKey::from_ec_pem(pem)),
        (Algorithm::ES384, EncodingKey::from_ec_pem(pem)),
        (Algorithm::EdDSA, EncodingKey::from_ed_pem(pem)),
        (Algorithm::RS256, EncodingKey::from_rsa_pem(pem)),
    ];
    candidates.into_iter().find_map(|(algorithm, key)| with_public_half(algorithm, key.ok()?))
}

/// `None` if `key` is not one for `algorithm`.
fn with_public_half(algorithm: Algorithm, key: EncodingKey) -> Option<(Header, EncodingKey, Jwk)> {
    jsonwebtoken::crypto::sign(b"", &key, algorithm).ok()?;
    let mut public = Jwk::from_encoding_key(&key, algorithm).ok()?;
    public.common.key_id = Some(public.thumbprint(ThumbprintHash::SHA256).ok()?);
    public.common.public_key_use = Some(PublicKeyUse::Signature);
    let mut header = Header::new(algorithm);
    header.kid.clone_from(&public.common.key_id);
    Some((header, key, public))
}

pub(super) struct IdentitySigner {
    keys: Arc<SigningKeys>,
    audience: String,
    copied_claims: Vec<String>,
    lifetime: Duration,
}

impl IdentitySigner {
    pub fn new(settings: &SignedIdentity, context: &CredentialContext<'_>) -> Result<Self, ConfigError> {
        let keys = context.signing_keys.ok_or("the configuration has no `signing_keys` to sign with".to_owned())?;
        if let Some(name) = settings.claims.iter().find(|name| OWN_CLAIMS.contains(&name.as_str())) {
            return Err(ConfigError::new(format!("the gateway sets `{name}` itself")).at("claims"));
        }
        if let Some(name) = settings.claims.iter().find(|name| name.starts_with('/')) {
            return Err(ConfigError::new(format!("`{name}` is a pointer; only whole claims are copied")).at("claims"));
        }
        let lifetime = settings.lifetime.unwrap_or(USUAL_LIFETIME).0;
        if !(2..=3600).contains(&lifetime.as_secs()) {
            return Err(ConfigError::new("the lifetime is between 2s and 1h").at("lifetime"));
        }
        let audience = settings.audience.as_deref().unwrap_or(context.audience).to_owned();
        Ok(Self { keys: keys.clone(), audience, copied_claims: settings.claims.clone(), lifetime })
    }

    pub fn sign(&self, identity: Identity<'_>) -> Result<Issued, Reason> {
        let caller = identity.caller.ok_or("there is no caller to name".to_owned())?;
        let issued_at = now();
        let mut claims = json!({
            "sub": caller.subject,
            // RFC 9493: a subject is only unique within its issuer.
            "sub_id": {"format": "iss_sub", "iss": caller.issuer, "sub": caller.subject},
            "aud": self.audience,
            "iat": issued_at,
            "exp": caller.expires_at.min(issued_at + self.lifetime.as_secs()),
            "server": identity.server,
            "tool": identity.tool,
        });
        for (name, value) in self.copied_claims.iter().filter_map(|name| Some((name, caller.claims.get(name)?))) {
            claims[name] = value.clone();
        }
        // Reused for only half its life, so that it is still good when it arrives.
        Ok(Issued::token(&self.keys.sign(claims)?, self.lifetime / 2, Some(caller.expires_at)))
    }
}
