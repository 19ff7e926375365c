//! Tokens that have been verified, so that a signature is checked once and not on every request.

use std::sync::Arc;

use quick_cache::sync::Cache;
use quick_cache::{Equivalent, Weighter};
use toolgate_core::Caller;
use toolgate_core::caller::now;

use super::keys::Key;

const CAPACITY_BYTES: u64 = 128 << 20;
const ESTIMATED_TOKENS: usize = 30_000;

/// A token that its issuer vouches for.
#[derive(Clone)]
pub(super) struct VerifiedToken {
    pub caller: Arc<Caller>,
    /// The first second since 1970 in which the token is no longer valid.
    pub valid_until: u64,
    /// The key that signed it. An opaque token has none.
    pub key: Option<Arc<Key>>,
    /// The id of the guard that it was first shown to, if that admitted it. No other guard takes this as a verdict.
    pub admitted_by: Option<u64>,
}

impl VerifiedToken {
    fn is_still_valid(&self) -> bool {
        now() < self.valid_until && !self.key.as_ref().is_some_and(|key| key.is_withdrawn())
    }
}

/// Tokens are kept by issuer. An issuer whose configuration changes gets a new id, and so starts with none.
pub struct VerifiedTokens(Cache<CacheKey, VerifiedToken, EstimatedBytes>);

impl Default for VerifiedTokens {
    fn default() -> Self {
        Self(Cache::with_weighter(ESTIMATED_TOKENS, CAPACITY_BYTES, EstimatedBytes))
    }
}

impl VerifiedTokens {
    pub(super) fn get(&self, issuer_id: u64, token: &str) -> Option<VerifiedToken> {
        self.0.get(&BorrowedKey { issuer_id, token }).filter(VerifiedToken::is_still_valid)
    }

    pub(super) fn insert(&self, issuer_id: u64, token: &str, verified: VerifiedToken) {
        self.0.insert(CacheKey { issuer_id, token: token.into() }, verified);
    }
}

#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    issuer_id: u64,
    token: Box<str>,
}

/// Looks a token up without copying it. It must hash as [`CacheKey`] does, so the fields are in the same order.
#[derive(Hash)]
struct BorrowedKey<'a> {
    issuer_id: u64,
    token: &'a str,
}

impl Equivalent<CacheKey> for BorrowedKey<'_> {
    fn equivalent(&self, key: &CacheKey) -> bool {
        self.issuer_id == key.issuer_id && *self.token == *key.token
    }
}

#[derive(Clone)]
struct EstimatedBytes;

impl Weighter<CacheKey, VerifiedToken> for EstimatedBytes {
    /// An entry holds the token twice, and its claims as a tree.
    fn weight(&self, key: &CacheKey, _: &VerifiedToken) -> u64 {
        4 * key.token.len() as u64 + 1500
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use toolgate_core::caller::Proof;

    use super::*;

    fn token_valid_until(valid_until: u64) -> VerifiedToken {
        let caller = Arc::new(Caller::new(json!({"sub": "ann"}), Proof::Asserted));
        VerifiedToken { caller, valid_until, key: None, admitted_by: None }
    }

    #[test]
    fn a_token_is_found_only_under_its_issuer_and_while_it_is_valid() {
        let cache = VerifiedTokens::default();
        cache.insert(1, "valid", token_valid_until(now() + 60));
        cache.insert(1, "expired", token_valid_until(now()));
        assert!(cache.get(1, "valid").is_some());
        assert!(cache.get(2, "valid").is_none());
        assert!(cache.get(1, "expired").is_none());
    }
}
