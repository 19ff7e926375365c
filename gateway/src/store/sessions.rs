//! The records of sessions: small sets of fields that expire when they are left alone.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dashmap::DashMap;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;
use toolgate_core::caller::CallerId;
use toolgate_core::crypto::hex;
use toolgate_core::memory::{Amount, MemoryPool, NoRoom, Reservation, ServerUsage};

use super::key::Key;
use super::redis::Unavailable;

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
const FULL_SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// What all records in memory may take, in fair shares.
const MEMORY_LIMIT: Amount = Amount { bytes: 256 << 20, requests: usize::MAX };
/// About what an empty record takes, and each field besides its text.
pub(super) const RECORD_BYTES: usize = 768;
pub(super) const FIELD_BYTES: usize = 64;

/// Names a record, which expires when it has not been renewed for `idle_timeout`.
#[derive(Clone, Copy)]
pub struct Lease {
    /// The records of one group are counted together.
    pub group: Key,
    /// So are those of one owner within it.
    pub owner: Option<Key>,
    pub key: Key,
    pub idle_timeout: Duration,
}

pub type Fields = BTreeMap<String, String>;

#[derive(Clone, Copy)]
pub enum Change<'a> {
    Nothing,
    Set { name: &'a str, value: &'a str },
    Remove { name: &'a str },
}

#[async_trait]
pub trait Sessions: Send + Sync {
    /// Makes an empty record, unless its group has `max` already, or its owner `max_for_owner`, or either its share of
    /// memory. Returns whether it did.
    async fn create(&self, lease: &Lease, max: usize, max_for_owner: usize) -> Result<bool, Unavailable>;

    /// Applies `change`, restarts the idle timeout and returns the fields. `None` if the record has expired.
    async fn renew(&self, lease: &Lease, change: Change<'_>) -> Result<Option<Fields>, Unavailable>;

    async fn remove(&self, lease: &Lease) -> Result<(), Unavailable>;
}

#[derive(Default)]
pub struct MemorySessions {
    groups: DashMap<Key, Group, foldhash::fast::RandomState>,
    memory: Arc<MemoryPool>,
    last_full_sweep: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Group {
    records: HashMap<Key, Record>,
    count_by_owner: HashMap<Key, usize>,
    usage: Arc<ServerUsage>,
    last_sweep: Option<Instant>,
}

impl Group {
    fn remove(&mut self, key: &Key) {
        if let Some(Record { owner: Some(owner), .. }) = self.records.remove(key)
            && let Some(count) = self.count_by_owner.get_mut(&owner)
        {
            *count -= 1;
            if *count == 0 {
                self.count_by_owner.remove(&owner);
            }
        }
    }

    fn remove_expired(&mut self, now: Instant) {
        let expired = self.records.iter().filter(|(_, record)| record.expires <= now);
        let keys: Vec<Key> = expired.map(|(key, _)| *key).collect();
        for key in &keys {
            self.remove(key);
        }
    }
}

struct Record {
    owner: Option<Key>,
    expires: Instant,
    fields: Fields,
    reservation: Reservation,
}

impl Record {
    /// Reserves what the record takes once the field `changed` takes `field_bytes`.
    fn reserve(&self, changed: &str, field_bytes: usize) -> Result<(), NoRoom> {
        let others = self.fields.iter().filter(|(name, _)| *name != changed);
        let in_others: usize = others.map(|(name, value)| FIELD_BYTES + name.len() + value.len()).sum();
        let bytes = RECORD_BYTES + in_others + field_bytes;
        self.reservation.try_resize(bytes)?;
        self.reservation.shrink_to(bytes);
        Ok(())
    }
}

impl MemorySessions {
    /// A group is otherwise swept only when it gets a record, and one that is no longer used must not keep its memory.
    fn sweep_all_if_due(&self, now: Instant) {
        let mut last_sweep = self.last_full_sweep.lock();
        if last_sweep.is_none_or(|last| now >= last + FULL_SWEEP_INTERVAL) {
            *last_sweep = Some(now);
            drop(last_sweep);
            self.groups.retain(|_, group| {
                group.remove_expired(now);
                !group.records.is_empty()
            });
        }
    }
}

#[async_trait]
impl Sessions for MemorySessions {
    async fn create(&self, lease: &Lease, max: usize, max_for_owner: usize) -> Result<bool, Unavailable> {
        let now = Instant::now();
        self.sweep_all_if_due(now);
        let mut group = self.groups.entry(lease.group).or_default();
        if group.last_sweep.is_none_or(|last| now >= last + SWEEP_INTERVAL.min(lease.idle_timeout)) {
            group.remove_expired(now);
            group.last_sweep = Some(now);
        }
        if group.records.len() >= max {
            return Ok(false);
        }
        let caller = lease.owner.map(|owner| CallerId::of("", &hex(&owner)));
        let Ok(reservation) = Reservation::take(&self.memory, &group.usage, caller, MEMORY_LIMIT) else {
            return Ok(false);
        };
        reservation.shrink_to(RECORD_BYTES);
        if let Some(owner) = lease.owner {
            let count = group.count_by_owner.entry(owner).or_default();
            if *count >= max_for_owner {
                return Ok(false);
            }
            *count += 1;
        }
        group.records.insert(
            lease.key,
            Record { owner: lease.owner, expires: now + lease.idle_timeout, fields: Fields::new(), reservation },
        );
        Ok(true)
    }

    async fn renew(&self, lease: &Lease, change: Change<'_>) -> Result<Option<Fields>, Unavailable> {
        let now = Instant::now();
        let Some(mut group) = self.groups.get_mut(&lease.group) else { return Ok(None) };
        let Some(record) = group.records.get_mut(&lease.key).filter(|record| record.expires > now) else {
            return Ok(None);
        };
        record.expires = now + lease.idle_timeout;
        match change {
            Change::Nothing => {}
            Change::Set { name, value } => {
                record.reserve(name, FIELD_BYTES + name.len() + value.len()).map_err(|_| Unavailable)?;
                record.fields.insert(name.to_owned(), value.to_owned());
            }
            Change::Remove { name } => {
                record.fields.remove(name);
                record.reserve(name, 0).map_err(|_| Unavailable)?;
            }
        }
        Ok(Some(record.fields.clone()))
    }

    async fn remove(&self, lease: &Lease) -> Result<(), Unavailable> {
        if let Some(mut group) = self.groups.get_mut(&lease.group) {
            group.remove(&lease.key);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::key::key;

    fn lease(owner: &str, number: usize) -> Lease {
        let owner = key(&[owner.as_bytes()]);
        let idle_timeout = Duration::from_secs(600);
        Lease { group: key(&[b"server"]), owner: Some(owner), key: key(&[&owner, &number.to_le_bytes()]), idle_timeout }
    }

    #[tokio::test]
    async fn one_owner_s_large_records_leave_memory_for_others() {
        let sessions = MemorySessions::default();
        let value = "x".repeat(200 * 1024);
        let fill = async |lease: Lease| {
            sessions.create(&lease, 10_000, 5_000).await == Ok(true)
                && sessions.renew(&lease, Change::Set { name: "large", value: &value }).await.is_ok()
        };
        let mut filled = 0;
        while fill(lease("ann", filled)).await {
            filled += 1;
        }
        assert!((100..MEMORY_LIMIT.bytes / 2 / value.len()).contains(&filled), "{filled}");
        assert!(fill(lease("bob", 0)).await);
    }
}
