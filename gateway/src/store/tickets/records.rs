//! Keeping tickets in memory or in Redis.

use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use foldhash::HashMap;
use parking_lot::Mutex;
use redis::Script;

use crate::store::key::Key;
use crate::store::redis::{Redis, Unavailable, key_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TicketState {
    Unspent,
    Spent,
    /// It was recorded elsewhere, or has been forgotten.
    Unknown,
}

#[async_trait]
pub trait Records: Send + Sync {
    /// Records `key` as unspent, and removes `forgotten`.
    async fn insert(&self, key: Key, lifetime: Duration, forgotten: Vec<Key>) -> Result<(), Unavailable>;

    /// Marks `key` as spent if it is on record, and returns the state that it had, in one step.
    async fn spend(&self, key: Key) -> Result<TicketState, Unavailable>;
}

#[derive(Default)]
pub struct MemoryRecords(Mutex<HashMap<Key, TicketState>>);

#[async_trait]
impl Records for MemoryRecords {
    async fn insert(&self, key: Key, _: Duration, forgotten: Vec<Key>) -> Result<(), Unavailable> {
        let mut states = self.0.lock();
        states.insert(key, TicketState::Unspent);
        for key in forgotten {
            states.remove(&key);
        }
        Ok(())
    }

    async fn spend(&self, key: Key) -> Result<TicketState, Unavailable> {
        Ok(match self.0.lock().get_mut(&key) {
            Some(state) => std::mem::replace(state, TicketState::Spent),
            None => TicketState::Unknown,
        })
    }
}

/// A ticket's value is how often it has been shown. `ARGV` has the lifetime of the first key; the others are removed.
static INSERT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "redis.call('SET', KEYS[1], 0, 'PX', ARGV[1])
        for i = 2, #KEYS do redis.call('DEL', KEYS[i]) end
        return 0",
    )
});

/// Returns how often the ticket has now been shown, or 0 if it is not on record.
static SPEND: LazyLock<Script> = LazyLock::new(|| {
    Script::new("if redis.call('EXISTS', KEYS[1]) == 0 then return 0 end return redis.call('INCR', KEYS[1])")
});

/// More keys than this are forgotten at once only when they have expired, and Redis removes those by itself.
const MAX_REMOVED_KEYS: usize = 16;

#[async_trait]
impl Records for Redis {
    async fn insert(&self, key: Key, lifetime: Duration, forgotten: Vec<Key>) -> Result<(), Unavailable> {
        let mut invocation = INSERT.key(key_name(&key));
        invocation.arg(lifetime.as_millis() as u64);
        for key in forgotten.iter().rev().take(MAX_REMOVED_KEYS) {
            invocation.key(key_name(key));
        }
        self.invoke::<u64>(&invocation).await.map(drop)
    }

    async fn spend(&self, key: Key) -> Result<TicketState, Unavailable> {
        Ok(match self.invoke::<u64>(&SPEND.key(key_name(&key))).await? {
            0 => TicketState::Unknown,
            1 => TicketState::Unspent,
            _ => TicketState::Spent,
        })
    }
}
