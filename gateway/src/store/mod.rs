//! What must be counted or remembered between requests: in memory, or in Redis where replicas share it.

mod memory;
mod redis;

use std::time::Duration;

use memory::Memory;
pub use redis::Redis;

pub type Key = [u8; 16];

pub fn key(parts: &[&[u8]]) -> Key {
    let mut key = Key::default();
    key.copy_from_slice(&toolgate_handlers::identity::digest(parts)[..16]);
    key
}

/// So many uses in a window that begins with the first of them.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub key: Key,
    pub uses: u32,
    pub window: Duration,
}

/// The store cannot say, so the answer has to be no.
#[derive(Debug)]
pub struct Unavailable;

#[derive(Default)]
pub struct Store {
    memory: Memory,
    redis: Option<Redis>,
}

impl Store {
    pub fn new(redis: Option<Redis>) -> Self {
        Self { memory: Memory::default(), redis }
    }

    /// Takes one use from every quota, or from none and says how long to wait. Without Redis, it counts by itself.
    pub async fn take(&self, quotas: &[Quota]) -> Result<(), Duration> {
        if let Some(redis) = &self.redis
            && let Ok(verdict) = redis.take(quotas).await
        {
            return verdict;
        }
        self.memory.take(quotas)
    }

    /// Whether this is the first time within `lifetime` that `key` is spent.
    pub async fn spend(&self, key: Key, lifetime: Duration) -> Result<bool, Unavailable> {
        let once = [Quota { key, uses: 1, window: lifetime }];
        match &self.redis {
            Some(redis) => redis.take(&once).await.map(|verdict| verdict.is_ok()),
            None => Ok(self.memory.take(&once).is_ok()),
        }
    }

    /// `None` where there is no Redis.
    pub fn redis_is_up(&self) -> Option<bool> {
        self.redis.as_ref().map(Redis::is_up)
    }
}
