//! Tokens that have been verified, so that a signature is checked once and not on every request.

use std::sync::Arc;

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use quick_cache::{Equivalent, UnitWeighter};
use toolgate_core::Caller;
use toolgate_core::caller::now;
use toolgate_core::json::weight::{self, NODE_BYTES};
use toolgate_core::ledger::{Holder, Ledger, Tenant};

use super::keys::Key;
use super::waiting::Waiting;

const CAPACITY_BYTES: usize = 128 << 20;
/// Roughly what an entry takes besides its token and its claims.
const ENTRY_BYTES: usize = 1000;
const BYTES_PER_SCOPE: usize = 64;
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
pub struct VerifiedTokens {
    tokens: Cache<CacheKey, VerifiedToken>,
    /// Decides which tokens give way, so that one server's or caller's many do not push out the others'.
    ledger: Mutex<Ledger<CacheKey>>,
    /// The requests of all servers whose tokens are not verified yet.
    pub(super) waiting: Waiting,
}

impl Default for VerifiedTokens {
    fn default() -> Self {
        // The cache has room for more than the ledger allows, and so evicts nothing by itself.
        let tokens = Cache::with_weighter(ESTIMATED_TOKENS, (4 * CAPACITY_BYTES / ENTRY_BYTES) as u64, UnitWeighter);
        Self { tokens, ledger: Mutex::new(Ledger::new(CAPACITY_BYTES)), waiting: Waiting::default() }
    }
}

impl VerifiedTokens {
    pub(super) fn get(&self, issuer_id: u64, token: &str) -> Option<VerifiedToken> {
        self.tokens.get(&BorrowedKey { issuer_id, token }).filter(VerifiedToken::is_still_valid)
    }

    /// Whether the issuer has vouched for the token before, even if it must be asked again.
    pub(super) fn has_seen(&self, issuer_id: u64, token: &str) -> bool {
        self.tokens.contains_key(&BorrowedKey { issuer_id, token })
    }

    /// The token counts against the share of `tenant`, unless it is here already.
    pub(super) fn insert(&self, tenant: Tenant, issuer_id: u64, token: &str, verified: VerifiedToken) {
        let key = CacheKey { issuer_id, token: token.into() };
        let holder = Holder::new(tenant, Some(&verified.caller));
        let expires = verified.valid_until.max(verified.caller.claims["exp"].as_u64().unwrap_or(0));
        let bytes = bytes_of_entry(token, &verified.caller);
        let mut ledger = self.ledger.lock();
        let is_new = !self.tokens.contains_key(&key);
        self.tokens.insert(key.clone(), verified);
        if is_new {
            for forgotten in ledger.add(holder, key, bytes, expires) {
                self.tokens.remove(&forgotten);
            }
        }
    }
}

/// The claims are weighed apart from the token, since a tree of many short groups is far larger than its text, and an
/// opaque token does not hold them.
fn bytes_of_entry(token: &str, caller: &Caller) -> usize {
    // The key and the caller each have the token, and one of the gateway's own may have the provider's inside it.
    let texts = 3 * token.len();
    ENTRY_BYTES + texts + NODE_BYTES * weight::of_value(&caller.claims) + BYTES_PER_SCOPE * caller.scopes.len()
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct CacheKey {
    issuer_id: u64,
    token: Arc<str>,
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
    fn one_servers_tokens_do_not_push_out_anothers() {
        let cache = VerifiedTokens::default();
        cache.insert(Tenant::named("quiet"), 1, "quiet", token_valid_until(now() + 600));
        let long = |number: usize| format!("{number}{}", "x".repeat(32_000));
        for number in 0..1500 {
            cache.insert(Tenant::named("noisy"), 1, &long(number), token_valid_until(now() + 600));
        }
        assert!(cache.get(1, "quiet").is_some());
        assert!(cache.get(1, &long(0)).is_none());
    }

    #[test]
    fn short_tokens_with_many_claims_fill_the_cache() {
        let cache = VerifiedTokens::default();
        let caller = Arc::new(Caller::new(json!({"sub": "ann", "groups": vec!["g"; 2000]}), Proof::Asserted));
        let as_many_as_fit = CAPACITY_BYTES / (2000 * size_of::<serde_json::Value>());
        for number in 0..=as_many_as_fit {
            let verified = VerifiedToken { caller: caller.clone(), ..token_valid_until(now() + 600) };
            cache.insert(Tenant::named("a"), 1, &number.to_string(), verified);
        }
        assert!(cache.get(1, "0").is_none());
        assert!(cache.get(1, &as_many_as_fit.to_string()).is_some());
    }

    #[test]
    fn a_token_is_found_only_under_its_issuer_and_while_it_is_valid() {
        let cache = VerifiedTokens::default();
        cache.insert(Tenant::named("a"), 1, "valid", token_valid_until(now() + 60));
        cache.insert(Tenant::named("a"), 1, "expired", token_valid_until(now()));
        assert!(cache.get(1, "valid").is_some());
        assert!(cache.get(2, "valid").is_none());
        assert!(cache.get(1, "expired").is_none());
    }
}
