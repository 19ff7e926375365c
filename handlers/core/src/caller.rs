//! Who is calling.

use std::hash::{BuildHasher, RandomState};
use std::sync::{LazyLock, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use crate::crypto::digest;
use crate::json;
use crate::subject::subject_in;

/// Where issuers name the client: RFC 9068, OpenID Connect, Okta and Entra ID.
const CLIENT_CLAIMS: [&str; 4] = ["client_id", "azp", "cid", "appid"];

/// Whoever a server has admitted. It has no `Debug`, so that the token cannot slip into a log.
pub struct Caller {
    pub issuer: String,
    /// The token's `sub`, or else one that is made from its `client_id`. No two callers of an issuer have the same.
    pub subject: String,
    pub claims: Value,
    /// The scopes in the claims `scope` and `scp`.
    pub scopes: Vec<String>,
    /// The token's `exp`, in seconds since 1970.
    pub expires_at: u64,
    id: CallerId,
    client_id: Option<Box<str>>,
    proof: Proof,
    fingerprint: OnceLock<[u8; 32]>,
}

/// Tells callers apart in this process's counts of who holds what. It is the same for all of a caller's tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallerId(u64);

impl CallerId {
    pub fn of(issuer: &str, subject: &str) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(HASHER.hash_one((issuer, subject)))
    }
}

/// How a caller showed who they are.
pub enum Proof {
    /// An access token that was verified. Only an exchange with an authorization server may send it anywhere.
    Bearer(String),
    /// One of the gateway's own tokens or API keys, which is never sent anywhere.
    Issued(Box<IssuedToken>),
    /// The operator stated the claims, to try rules out. Nothing vouches for them.
    Asserted,
}

pub struct IssuedToken {
    pub token: String,
    /// The id of the sign-in or of the key, by which it is revoked.
    pub id: String,
    /// The identity provider's access token for the person, where the server exchanges it.
    pub provider_token: Option<String>,
}

impl Caller {
    /// A claim that is absent counts as empty.
    pub fn new(claims: Value, proof: Proof) -> Self {
        let issuer = claims["iss"].as_str().unwrap_or_default();
        let subject = subject_in(&claims);
        Self {
            id: CallerId::of(issuer, &subject),
            issuer: issuer.to_owned(),
            subject,
            client_id: CLIENT_CLAIMS.iter().find_map(|name| claims[name].as_str()).map(Box::from),
            scopes: scopes_in(&claims),
            expires_at: claims["exp"].as_f64().unwrap_or_default() as u64,
            proof,
            fingerprint: OnceLock::new(),
            claims,
        }
    }

    /// A claim by its plain name, or by a JSON Pointer when `name` starts with `/`. A null claim counts as absent.
    pub fn claim(&self, name: &str) -> Option<&Value> {
        let claim = if name.starts_with('/') { self.claims.pointer(name) } else { self.claims.get(name) };
        claim.filter(|value| !value.is_null())
    }

    /// The claims that the issuer left out of the token and says to fetch elsewhere, as Entra ID does past 200 groups.
    pub fn withheld_claims(&self) -> impl Iterator<Item = &str> {
        let named = json::members(&self.claims["_claim_names"]).map(|(name, _)| name.as_str());
        let groups = if self.claims.get("hasgroups").is_some() { Some("groups") } else { None };
        named.chain(groups)
    }

    /// Whether `name`, which is written as for [`Caller::claim`], is a withheld claim or a part of one.
    pub fn claim_is_withheld(&self, name: &str) -> bool {
        let top_level_name = match name.strip_prefix('/') {
            Some(pointer) => pointer.split('/').next().unwrap_or_default(),
            None => name,
        };
        self.withheld_claims().any(|withheld| withheld == top_level_name)
    }

    pub fn id(&self) -> CallerId {
        self.id
    }

    /// The application that the token was issued to.
    pub fn client_id(&self) -> Option<&str> {
        self.client_id.as_deref()
    }

    pub fn has_scope(&self, scope: &str) -> bool {
        self.scopes.iter().any(|held| held == scope)
    }

    pub fn proof(&self) -> &Proof {
        &self.proof
    }

    /// The token from the caller's identity provider, if there is one.
    pub fn bearer_token(&self) -> Option<&str> {
        match &self.proof {
            Proof::Bearer(token) => Some(token),
            Proof::Issued(issued) => issued.provider_token.as_deref(),
            Proof::Asserted => None,
        }
    }

    /// The token or key that the caller showed.
    pub fn presented_token(&self) -> Option<&str> {
        match &self.proof {
            Proof::Bearer(token) => Some(token),
            Proof::Issued(issued) => Some(&issued.token),
            Proof::Asserted => None,
        }
    }

    /// A digest that is the same for every request with this proof and these claims, and for no other.
    pub fn fingerprint(&self) -> [u8; 32] {
        *self.fingerprint.get_or_init(|| {
            let token = self.presented_token().unwrap_or_default();
            digest(&[token.as_bytes(), self.claims.to_string().as_bytes()])
        })
    }
}

/// Issuers write scopes as a list or as one text with spaces, under either of two names.
fn scopes_in(claims: &Value) -> Vec<String> {
    let texts = json::strings(&claims["scope"]).chain(json::strings(&claims["scp"]));
    texts.flat_map(str::split_ascii_whitespace).map(str::to_owned).collect()
}

/// The current time, in seconds since 1970.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs())
}
