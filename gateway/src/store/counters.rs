//! Counting uses in fixed windows, for rate limits.

use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use dashmap::{DashMap, Entry};
use foldhash::HashMap;
use parking_lot::Mutex;
use redis::Script;
use tokio::time::Instant;
use toolgate_core::crypto::hex;
use toolgate_core::ledger::Tenant;

use super::key::Key;
use super::redis::{Redis, Unavailable};
use super::scripts::{key_name, script};

/// About 100 MB. Forgetting an open window would lift a limit, so past its share, a server is refused new ones instead.
const MAX_WINDOWS: usize = 2_000_000;
/// A server may have this many, however full the table is.
const GUARANTEED_WINDOWS: usize = 256;
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);
/// About what a window takes in Redis.
const WINDOW_BYTES: usize = 320;

/// So many uses in a window that begins with the first of them.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub key: Key,
    pub tenant: Tenant,
    pub uses: u32,
    pub window: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Granted,
    Exhausted { retry_after: Duration },
}

#[async_trait]
pub trait Counters: Send + Sync {
    /// Takes one use from every quota, or from none. They are all one server's.
    async fn take(&self, quotas: &[Quota]) -> Result<Verdict, Unavailable>;
}

#[derive(Default)]
pub struct MemoryCounters {
    windows: DashMap<Key, Window, foldhash::fast::RandomState>,
    shares: Mutex<Shares>,
    last_sweep: Mutex<Option<Instant>>,
}

struct Window {
    ends: Instant,
    used: u32,
    tenant: Tenant,
}

/// How many windows are open.
#[derive(Default)]
struct Shares {
    total: usize,
    by_tenant: HashMap<Tenant, usize>,
}

impl Shares {
    /// A server holds no more than is still free, so any number of them leave room for one more.
    fn take(&mut self, tenant: Tenant) -> bool {
        let held = self.by_tenant.entry(tenant).or_default();
        if *held >= MAX_WINDOWS.saturating_sub(self.total).max(GUARANTEED_WINDOWS) {
            return false;
        }
        *held += 1;
        self.total += 1;
        true
    }

    fn give_back(&mut self, ended: &HashMap<Tenant, usize>) {
        self.total -= ended.values().sum::<usize>();
        self.by_tenant.retain(|tenant, held| {
            *held -= ended.get(tenant).unwrap_or(&0);
            *held > 0
        });
    }
}

#[async_trait]
impl Counters for MemoryCounters {
    async fn take(&self, quotas: &[Quota]) -> Result<Verdict, Unavailable> {
        Ok(self.take_now(quotas))
    }
}

impl MemoryCounters {
    /// As [`Counters::take`], which cannot fail here.
    pub fn take_now(&self, quotas: &[Quota]) -> Verdict {
        let now = Instant::now();
        for (taken, quota) in quotas.iter().enumerate() {
            let verdict = self.take_one(quota, now);
            if verdict != Verdict::Granted {
                self.give_back(&quotas[..taken]);
                return verdict;
            }
        }
        Verdict::Granted
    }

    fn take_one(&self, quota: &Quota, now: Instant) -> Verdict {
        let fresh = || Window { ends: now + quota.window, used: 0, tenant: quota.tenant };
        let mut window = match self.windows.get_mut(&quota.key) {
            Some(window) => window,
            None => {
                self.sweep_if_due(now);
                match self.windows.entry(quota.key) {
                    Entry::Occupied(opened_meanwhile) => opened_meanwhile.into_ref(),
                    Entry::Vacant(place) if self.shares.lock().take(quota.tenant) => place.insert(fresh()),
                    Entry::Vacant(_) => return Verdict::Exhausted { retry_after: SWEEP_INTERVAL },
                }
            }
        };
        if window.ends <= now {
            *window = fresh();
        }
        if window.used >= quota.uses {
            return Verdict::Exhausted { retry_after: window.ends - now };
        }
        window.used += 1;
        Verdict::Granted
    }

    fn give_back(&self, quotas: &[Quota]) {
        for quota in quotas {
            if let Some(mut window) = self.windows.get_mut(&quota.key) {
                window.used = window.used.saturating_sub(1);
            }
        }
    }

    fn sweep_if_due(&self, now: Instant) {
        let Some(mut last_sweep) = self.last_sweep.try_lock() else { return };
        if last_sweep.is_none_or(|last| now >= last + SWEEP_INTERVAL) {
            *last_sweep = Some(now);
            let mut ended = HashMap::default();
            self.windows.retain(|_, window| {
                if window.ends <= now {
                    *ended.entry(window.tenant).or_default() += 1;
                }
                window.ends > now
            });
            self.shares.lock().give_back(&ended);
        }
    }
}

/// Returns 0, or the milliseconds to wait. The first key is the set of the server's windows, and `ARGV` has the uses and
/// window of each other key.
static TAKE: LazyLock<Script> = LazyLock::new(|| {
    let retry_millis = SWEEP_INTERVAL.as_millis();
    script(&format!(
        "local wait, new = 0, 0
        for i = 2, #KEYS do
            local used = redis.call('GET', KEYS[i])
            if not used then
                new = new + 1
            elseif tonumber(used) >= tonumber(ARGV[2 * i - 3]) then
                wait = math.max(wait, redis.call('PTTL', KEYS[i]), 1)
            end
        end
        if wait > 0 then return wait end
        if new > 0 and not fits((count(KEYS[1]) + new) * {WINDOW_BYTES}) then return {retry_millis} end
        for i = 2, #KEYS do
            if redis.call('INCR', KEYS[i]) == 1 then
                redis.call('PEXPIRE', KEYS[i], ARGV[2 * i - 2])
                enlist(KEYS[1], KEYS[i], ARGV[2 * i - 2])
            end
        end
        return 0"
    ))
});

#[async_trait]
impl Counters for Redis {
    async fn take(&self, quotas: &[Quota]) -> Result<Verdict, Unavailable> {
        let Some(first) = quotas.first() else { return Ok(Verdict::Granted) };
        let tag = first.tenant.to_bytes();
        let mut invocation = TAKE.key(key_name(&tag, "windows"));
        for quota in quotas {
            invocation.key(key_name(&tag, &hex(&quota.key))).arg(quota.uses).arg(quota.window.as_millis() as u64);
        }
        Ok(match self.invoke(&invocation).await? {
            0 => Verdict::Granted,
            wait => Verdict::Exhausted { retry_after: Duration::from_millis(wait) },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_that_open_all_the_windows_they_can_leave_some_for_another() {
        let mut shares = Shares::default();
        let mut fill = |name: &str| {
            let tenant = Tenant::named(name);
            (0..).take_while(|_| shares.take(tenant)).count()
        };
        assert_eq!(fill("first"), MAX_WINDOWS / 2);
        for flood in 0..30 {
            assert!(fill(&flood.to_string()) >= GUARANTEED_WINDOWS);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn ended_windows_go_back_to_their_server() {
        let tenant = Tenant::named("a");
        let counters = MemoryCounters::default();
        counters.shares.lock().total = MAX_WINDOWS;
        let take = |key: usize| {
            counters.take_now(&[Quota { key: (key as u128).to_be_bytes(), tenant, uses: 1, window: SWEEP_INTERVAL }])
        };
        assert!((0..GUARANTEED_WINDOWS).all(|key| take(key) == Verdict::Granted));
        assert_ne!(take(GUARANTEED_WINDOWS), Verdict::Granted);
        tokio::time::advance(SWEEP_INTERVAL).await;
        assert_eq!(take(GUARANTEED_WINDOWS), Verdict::Granted);
    }

    #[tokio::test(start_paused = true)]
    async fn a_refusal_says_when_the_window_ends() {
        let quota = [Quota { key: [0; 16], tenant: Tenant::named("a"), uses: 1, window: Duration::from_secs(60) }];
        let counters = MemoryCounters::default();
        assert_eq!(counters.take_now(&quota), Verdict::Granted);
        tokio::time::advance(Duration::from_secs(20)).await;
        assert_eq!(counters.take_now(&quota), Verdict::Exhausted { retry_after: Duration::from_secs(40) });
        tokio::time::advance(Duration::from_secs(40)).await;
        assert_eq!(counters.take_now(&quota), Verdict::Granted);
    }
}
