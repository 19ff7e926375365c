//! Tokens that were fetched or signed, kept until shortly before they expire.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use quick_cache::UnitWeighter;
use quick_cache::sync::Cache;
use toolgate_core::ledger::{Holder, Ledger};
use toolgate_core::unique_id;

use super::error::TokenError;

const CAPACITY_BYTES: usize = 64 << 20;
const ESTIMATED_ENTRIES: usize = 50_000;
/// Roughly what an entry takes besides its token or error.
const ENTRY_OVERHEAD_BYTES: usize = 500;
/// Roughly what an error takes.
const ERROR_BYTES: usize = 128;
/// A token is dropped a fifth of its lifetime early, but no earlier than this.
const MAX_EXPIRY_MARGIN: Duration = Duration::from_secs(30);
/// An error is kept briefly, so that the calls that waited for a failed request do not each ask again.
const ERROR_TTL: Duration = Duration::from_millis(250);

/// How long a token with this lifetime is sent before it is replaced.
pub fn time_of_use(lifetime: Duration) -> Duration {
    lifetime - (lifetime / 5).min(MAX_EXPIRY_MARGIN)
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct TokenKey {
    /// This stands for the server and for every setting of the credential.
    pub credential_id: u64,
    /// The fingerprint of the caller, if the token differs from caller to caller.
    pub caller: Option<[u8; 32]>,
    /// The tool, if the token names it.
    pub tool: Option<Box<str>>,
}

#[derive(Clone)]
pub(super) struct TokenEntry {
    /// Tells it from the entries that its key had before, which the ledger may still list.
    id: u64,
    outcome: Result<Arc<str>, Arc<TokenError>>,
    expires: SystemTime,
}

impl TokenEntry {
    /// The entry does not outlast `caller_expiry`, which is that of the caller's own token in seconds since 1970.
    pub fn token(token: &str, lifetime: Duration, caller_expiry: Option<u64>) -> Self {
        let mut expires = SystemTime::now() + time_of_use(lifetime);
        if let Some(seconds) = caller_expiry
            && let Some(caller_expiry) = UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
        {
            expires = expires.min(caller_expiry);
        }
        Self { id: unique_id(), outcome: Ok(token.into()), expires }
    }

    pub fn error(error: TokenError) -> Self {
        Self { id: unique_id(), outcome: Err(Arc::new(error)), expires: SystemTime::now() + ERROR_TTL }
    }

    fn is_expired(&self) -> bool {
        SystemTime::now() >= self.expires
    }

    fn content_bytes(&self) -> usize {
        self.outcome.as_ref().map_or(ERROR_BYTES, |token| token.len())
    }
}

/// The whole gateway has one, so that its bound does not grow with the number of servers.
pub struct TokenCache {
    entries: Cache<TokenKey, TokenEntry>,
    /// Decides which entries give way, so that one server's or caller's many do not push out the others'.
    ledger: Mutex<Ledger<(TokenKey, u64)>>,
}

impl Default for TokenCache {
    fn default() -> Self {
        // The cache has room for more than the ledger allows, and so evicts nothing by itself.
        let room = (4 * CAPACITY_BYTES / ENTRY_OVERHEAD_BYTES) as u64;
        let entries = Cache::with_weighter(ESTIMATED_ENTRIES, room, UnitWeighter);
        Self { entries, ledger: Mutex::new(Ledger::new(CAPACITY_BYTES)) }
    }
}

impl TokenCache {
    pub(super) fn get(&self, key: &TokenKey) -> Option<Arc<str>> {
        let entry = self.entries.get(key)?;
        if entry.is_expired() { None } else { entry.outcome.ok() }
    }

    /// Of concurrent calls for one key, one runs `issue` and the others wait for its outcome.
    pub(super) async fn get_or_issue(
        &self,
        holder: Holder,
        key: TokenKey,
        issue: impl Future<Output = TokenEntry>,
    ) -> Result<Arc<str>, Arc<TokenError>> {
        self.entries.remove_if(&key, TokenEntry::is_expired);
        let place = match self.entries.get_value_or_guard_async(&key).await {
            Ok(entry) => return entry.outcome,
            Err(place) => place,
        };
        let entry = issue.await;
        let _ = place.insert(entry.clone());
        let weight = ENTRY_OVERHEAD_BYTES + entry.content_bytes() + 2 * key.tool.as_deref().map_or(0, str::len);
        let expires = entry.expires.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() + 1);
        let forgotten = self.ledger.lock().add(holder, (key, entry.id), weight, expires);
        for (key, id) in forgotten {
            self.entries.remove_if(&key, |entry| entry.id == id);
        }
        entry.outcome
    }

    /// A refusal that comes late leaves alone the token that has replaced `refused`.
    pub(super) fn invalidate(&self, key: &TokenKey, refused: &str) {
        self.entries.remove_if(key, |entry| entry.outcome.as_deref().is_ok_and(|token| token == refused));
    }
}

#[cfg(test)]
mod tests {
    use toolgate_core::ledger::Tenant;

    use super::*;

    fn key(credential_id: u64) -> TokenKey {
        TokenKey { credential_id, caller: None, tool: None }
    }

    async fn issue(cache: &TokenCache, server: &str, number: u64, bytes: usize) {
        let entry = TokenEntry::token(&"x".repeat(bytes), Duration::from_secs(600), None);
        cache.get_or_issue(Holder::new(Tenant::named(server), None), key(number), async { entry }).await.unwrap();
    }

    #[tokio::test]
    async fn one_servers_tokens_do_not_push_out_anothers() {
        let cache = TokenCache::default();
        issue(&cache, "quiet", 0, 1000).await;
        for number in 1..=100 {
            issue(&cache, "noisy", number, 1 << 20).await;
        }
        assert_eq!([0, 1, 100].map(|number| cache.get(&key(number)).is_some()), [true, false, true]);
    }

    #[tokio::test]
    async fn a_token_does_not_give_way_in_place_of_the_one_that_it_replaced() {
        let cache = TokenCache::default();
        for _ in 0..2 {
            cache.invalidate(&key(0), &cache.get(&key(0)).unwrap_or_default());
            issue(&cache, "a", 0, CAPACITY_BYTES / 2).await;
        }
        assert!(cache.get(&key(0)).is_some());
    }

    #[tokio::test]
    async fn only_the_token_that_was_refused_is_dropped() {
        let cache = TokenCache::default();
        issue(&cache, "a", 0, 10).await;
        cache.invalidate(&key(0), "an earlier one");
        cache.invalidate(&key(0), &cache.get(&key(0)).unwrap());
        assert!(cache.get(&key(0)).is_none());
    }
}
