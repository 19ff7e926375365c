//! API keys. One is its prefix, its id and 128 random bits; only its digest is stored.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::{Map, Value};
use toolgate_core::Caller;
use toolgate_core::caller::{IssuedToken, Proof, now};
use toolgate_core::crypto::{digest, hex, is_same_secret, random};

use super::prefix;
use crate::store::database::{ApiKeyRow, ServerRef};

/// The `iss` of every key's caller.
pub const API_KEY_ISSUER: &str = "api-key";
const ID_BYTES: usize = 8;
const SECRET_BYTES: usize = 16;
const RESERVED_CLAIMS: [&str; 4] = ["iss", "sub", "aud", "exp"];
const MAX_SUBJECT_BYTES: usize = 256;
/// Every replica keeps every key in memory.
const MAX_CLAIMS_BYTES: usize = 4096;

/// A key that is yet to be stored.
pub struct NewApiKey {
    /// This is known only now.
    pub key: String,
    pub row: ApiKeyRow,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NewApiKeyError {
    #[error("a subject has 1 to {MAX_SUBJECT_BYTES} bytes, and no control character")]
    Subject,
    #[error("the claims cannot set `{0}`")]
    ReservedClaim(&'static str),
    #[error("the claims take over {MAX_CLAIMS_BYTES} bytes")]
    LargeClaims,
}

impl NewApiKey {
    /// Without a `lifetime`, it lasts until it is revoked.
    pub fn new(
        server: ServerRef,
        subject: &str,
        claims: Map<String, Value>,
        lifetime: Option<Duration>,
    ) -> Result<Self, NewApiKeyError> {
        if !(1..=MAX_SUBJECT_BYTES).contains(&subject.len()) || subject.contains(char::is_control) {
            return Err(NewApiKeyError::Subject);
        }
        if let Some(name) = RESERVED_CLAIMS.into_iter().find(|name| claims.contains_key(*name)) {
            return Err(NewApiKeyError::ReservedClaim(name));
        }
        let claims = Value::Object(claims).to_string();
        if claims.len() > MAX_CLAIMS_BYTES {
            return Err(NewApiKeyError::LargeClaims);
        }
        let id = hex(&random::<ID_BYTES>());
        let key = format!("{}{id}{}", prefix::API_KEY, hex(&random::<SECRET_BYTES>()));
        let created_at = now();
        let expires_at = lifetime.map(|lifetime| created_at.saturating_add(lifetime.as_secs()));
        let digest = digest_of(&key);
        let row = ApiKeyRow {
            id,
            server,
            subject: subject.to_owned(),
            claims,
            digest,
            created_by: None,
            created_at,
            expires_at,
        };
        Ok(Self { key, row })
    }
}

/// The id in a text that has the form of a key.
pub fn api_key_id(key: &str) -> Option<&str> {
    let rest = key.strip_prefix(prefix::API_KEY)?;
    if rest.len() == 2 * (ID_BYTES + SECRET_BYTES) { rest.get(..2 * ID_BYTES) } else { None }
}

/// A key that the database has.
pub(super) struct ApiKey {
    pub row: ApiKeyRow,
    /// Made when the key is first shown.
    caller: OnceLock<Arc<Caller>>,
}

impl ApiKey {
    pub fn new(row: ApiKeyRow) -> Self {
        Self { row, caller: OnceLock::new() }
    }

    /// The key's caller, if `key` is this key.
    pub fn caller(&self, key: &str) -> Option<Arc<Caller>> {
        if let Some(caller) = self.caller.get() {
            return is_same_secret(caller.presented_token()?.as_bytes(), key.as_bytes()).then(|| caller.clone());
        }
        if !is_same_secret(digest_of(key).as_bytes(), self.row.digest.as_bytes()) {
            return None;
        }
        Some(self.caller.get_or_init(|| self.new_caller(key).into()).clone())
    }

    fn new_caller(&self, key: &str) -> Caller {
        let mut claims: Map<String, Value> = serde_json::from_str(&self.row.claims).unwrap_or_default();
        claims.insert("iss".to_owned(), API_KEY_ISSUER.into());
        claims.insert("sub".to_owned(), self.row.subject.clone().into());
        if let Some(expires_at) = self.row.expires_at {
            claims.insert("exp".to_owned(), expires_at.into());
        }
        let issued = IssuedToken { token: key.to_owned(), id: self.row.id.clone(), provider_token: None };
        let mut caller = Caller::new(claims.into(), Proof::Issued(issued.into()));
        caller.expires_at = self.row.expires_at.unwrap_or(u64::MAX);
        caller
    }
}

fn digest_of(key: &str) -> String {
    hex(&digest(&[b"API key", key.as_bytes()]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn new_key(subject: &str, claims: Value) -> Result<NewApiKey, NewApiKeyError> {
        NewApiKey::new(ServerRef::in_files("a".into()), subject, serde_json::from_value(claims).unwrap(), None)
    }

    #[test]
    fn only_the_whole_key_gives_its_caller_also_after_it_has_been_shown() {
        let NewApiKey { key, row } = new_key("ci", json!({"scope": "read"})).unwrap();
        assert_eq!(api_key_id(&key), Some(&*row.id));
        let stored = ApiKey::new(row);
        let altered = format!("{}x", &key[..key.len() - 1]);
        for _ in 0..2 {
            assert!(stored.caller(&altered).is_none());
            let caller = stored.caller(&key).unwrap();
            assert_eq!((&*caller.issuer, &*caller.subject, caller.has_scope("read")), ("api-key", "ci", true));
            assert_eq!(caller.bearer_token(), None);
        }
    }

    #[test]
    fn a_key_cannot_claim_to_be_somebody_else() {
        for name in RESERVED_CLAIMS {
            assert_eq!(new_key("ci", json!({name: "x"})).err(), Some(NewApiKeyError::ReservedClaim(name)));
        }
        assert_eq!(new_key("", json!({})).err(), Some(NewApiKeyError::Subject));
    }
}
