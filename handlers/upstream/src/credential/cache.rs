//! Tokens that were fetched or signed, kept until shortly before they expire.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use quick_cache::Weighter;
use quick_cache::sync::Cache;

const CAPACITY_BYTES: u64 = 64 << 20;
/// Calls that waited for a failed request share its failure, and do not each ask again.
const REFUSAL_KEPT: Duration = Duration::from_millis(250);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub id: u64,
    pub caller: Option<[u8; 32]>,
    pub tool: Option<Box<str>>,
}

#[derive(Clone)]
pub(super) struct Issued {
    token: Result<Arc<str>, Arc<str>>,
    good_until: SystemTime,
}

impl Issued {
    /// `latest` is the expiry of the caller's own token, in seconds since 1970.
    pub fn token(token: &str, lifetime: Duration, latest: Option<u64>) -> Self {
        let margin = (lifetime / 5).min(Duration::from_secs(30));
        let own_end = SystemTime::now() + (lifetime - margin);
        let latest = latest.and_then(|seconds| UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
        Self { token: Ok(token.into()), good_until: latest.map_or(own_end, |latest| latest.min(own_end)) }
    }

    pub fn refusal(reason: String) -> Self {
        Self { token: Err(reason.into()), good_until: SystemTime::now() + REFUSAL_KEPT }
    }

    fn is_stale(&self) -> bool {
        SystemTime::now() >= self.good_until
    }
}

#[derive(Clone)]
struct ByLength;

impl Weighter<Key, Issued> for ByLength {
    fn weight(&self, _: &Key, issued: &Issued) -> u64 {
        let (Ok(text) | Err(text)) = &issued.token;
        text.len() as u64 + 200
    }
}

/// One for the whole gateway, so that its bound does not grow with the number of servers.
pub struct TokenCache(Cache<Key, Issued, ByLength>);

impl Default for TokenCache {
    fn default() -> Self {
        Self(Cache::with_weighter(50_000, CAPACITY_BYTES, ByLength))
    }
}

impl TokenCache {
    pub(super) fn current(&self, key: &Key) -> Option<Arc<str>> {
        self.0.get(key).filter(|issued| !issued.is_stale())?.token.ok()
    }

    /// Of concurrent calls, one runs `issue` and the others wait for it.
    pub(super) async fn get_or_issue(&self, key: Key, issue: impl Future<Output = Issued>) -> Result<Arc<str>, String> {
        self.0.remove_if(&key, Issued::is_stale);
        let issue = async { Ok::<_, std::convert::Infallible>(issue.await) };
        let Ok(issued) = self.0.get_or_insert_async(&key, issue).await;
        issued.token.map_err(|reason| reason.to_string())
    }

    pub(super) fn forget(&self, key: &Key) {
        self.0.remove_if(key, |_| true);
    }
}
