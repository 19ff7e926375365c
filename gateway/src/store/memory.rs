//! Counting in this process.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Key, Quota};

/// About 100 MB. Forgetting an open window would lift a limit, so past this, new ones are refused instead.
const MOST_WINDOWS: usize = 2_000_000;
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Memory {
    windows: DashMap<Key, Window, foldhash::fast::RandomState>,
    count: AtomicUsize,
    swept: Mutex<Option<Instant>>,
}

struct Window {
    ends: Instant,
    used: u32,
}

impl Memory {
    pub fn take(&self, quotas: &[Quota]) -> Result<(), Duration> {
        let now = Instant::now();
        for (taken, quota) in quotas.iter().enumerate() {
            if let Err(wait) = self.take_one(quota, now) {
                for mut window in quotas[..taken].iter().filter_map(|quota| self.windows.get_mut(&quota.key)) {
                    window.used = window.used.saturating_sub(1);
                }
                return Err(wait);
            }
        }
        Ok(())
    }

    fn take_one(&self, quota: &Quota, now: Instant) -> Result<(), Duration> {
        let fresh = || Window { ends: now + quota.window, used: 0 };
        let mut window = match self.windows.get_mut(&quota.key) {
            Some(window) => window,
            None => {
                self.make_room(now)?;
                self.windows.entry(quota.key).or_insert_with(fresh)
            }
        };
        if window.ends <= now {
            *window = fresh();
        }
        if window.used >= quota.uses {
            return Err(window.ends - now);
        }
        window.used += 1;
        Ok(())
    }

    fn make_room(&self, now: Instant) -> Result<(), Duration> {
        if let Some(mut swept) =
            self.swept.try_lock().filter(|swept| swept.is_none_or(|last| now >= last + SWEEP_INTERVAL))
        {
            *swept = Some(now);
            self.windows.retain(|_, window| window.ends > now);
            self.count.store(self.windows.len(), Ordering::Relaxed);
        }
        if self.count.fetch_add(1, Ordering::Relaxed) < MOST_WINDOWS { Ok(()) } else { Err(SWEEP_INTERVAL) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_refused_call_uses_up_no_other_quota_and_windows_end() {
        let quota = |id, uses| Quota { key: [id; 16], uses, window: Duration::from_secs(60) };
        let (memory, server) = (Memory::default(), quota(0, 2));
        assert_eq!(memory.take(&[server, quota(1, 1)]), Ok(()));
        tokio::time::advance(Duration::from_secs(20)).await;
        assert_eq!(memory.take(&[server, quota(1, 1)]), Err(Duration::from_secs(40)));
        assert_eq!(memory.take(&[server, quota(2, 1)]), Ok(()));
        assert!(memory.take(&[server, quota(3, 1)]).is_err());
        tokio::time::advance(Duration::from_secs(40)).await;
        assert_eq!(memory.take(&[server, quota(1, 1)]), Ok(()));
    }
}
