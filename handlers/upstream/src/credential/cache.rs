//! Tokens that were fetched or signed, kept until shortly before they expire.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::error::TokenError;

const CAPACITY_BYTES: u64 = 64 << 20;
const ESTIMATED_ENTRIES: usize = 50_000;
/// Roughly what an entry takes besides its token or error.
const ENTRY_OVERHEAD_BYTES: u64 = 200;
/// Roughly what an error takes.
const ERROR_BYTES: u64 = 128;
/// A token is dropped a fifth of its lifetime early, but no earlier than this.
const MAX_EXPIRY_MARGIN: Duration = Duration::from_secs(30);
/// An error is kept briefly, so that the calls that waited for a failed request do not each ask again.
const ERROR_TTL: Duration = Duration::from_millis(250);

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
    outcome: Result<Arc<str>, Arc<TokenError>>,
    expires: SystemTime,
}

impl TokenEntry {
    /// The entry does not outlast `caller_expiry`, which is that of the caller's own token in seconds since 1970.
    pub fn token(token: &str, lifetime: Duration, caller_expiry: Option<u64>) -> Self {
        let margin = (lifetime / 5).min(MAX_EXPIRY_MARGIN);
        let mut expires = SystemTime::now() + (lifetime - margin);
        if let Some(seconds) = caller_expiry
            && let Some(caller_expiry) = UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
        {
            expires = expires.min(caller_expiry);
        }
        Self { outcome: Ok(token.into()), expires }
    }

    pub fn error(error: TokenError) -> Self {
        Self { outcome: Err(Arc::new(error)), expires: SystemTime::now() + ERROR_TTL }
    }

    fn is_expired(&self) -> bool {
        SystemTime::now() >= self.expires
    }
}

#[derive(Clone)]
struct ByteWeighter;

impl Weighter<TokenKey, TokenEntry> for ByteWeighter {
    fn weight(&self, _: &TokenKey, entry: &TokenEntry) -> u64 {
        let content_bytes = match &entry.outcome {
            Ok(token) => token.len() as u64,
            Err(_) => ERROR_BYTES,
        };
        content_bytes + ENTRY_OVERHEAD_BYTES
    }
}

/// The whole gateway has one, so that its bound does not grow with the number of servers.
pub struct TokenCache(Cache<TokenKey, TokenEntry, ByteWeighter>);

impl Default for TokenCache {
    fn default() -> Self {
        Self(Cache::with_weighter(ESTIMATED_ENTRIES, CAPACITY_BYTES, ByteWeighter))
    }
}

impl TokenCache {
    pub(super) fn get(&self, key: &TokenKey) -> Option<Arc<str>> {
        let entry = self.0.get(key)?;
        if entry.is_expired() { None } else { entry.outcome.ok() }
    }

    /// Of concurrent calls for one key, one runs `issue` and the others wait for its outcome.
    pub(super) async fn get_or_issue(
        &self,
        key: TokenKey,
        issue: impl Future<Output = TokenEntry>,
    ) -> Result<Arc<str>, Arc<TokenError>> {
        self.0.remove_if(&key, TokenEntry::is_expired);
        let issue = async { Ok::<_, Infallible>(issue.await) };
        let Ok(entry) = self.0.get_or_insert_async(&key, issue).await;
        entry.outcome
    }

    pub(super) fn invalidate(&self, key: &TokenKey) {
        // Unlike `remove`, this leaves alone an entry that is still being issued.
        self.0.remove_if(key, |_| true);
    }
}
