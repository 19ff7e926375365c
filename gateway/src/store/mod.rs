//! What must be counted or remembered between requests: in memory, or in Redis where replicas share it.

mod memory;
mod pubsub;
mod records;
mod redis;

use std::time::Duration;

use bytes::Bytes;
use memory::Memory;
use pubsub::Mail;
pub use pubsub::Mailbox;
use records::Records;
pub use redis::Redis;
use toolgate_core::settings::Size;

/// Between replicas. Redis drops every subscriber that has 32 MB waiting.
pub const LARGEST_MAIL: Size = Size::mebibytes(16);

pub type Key = [u8; 16];

pub fn key(parts: &[&[u8]]) -> Key {
    let mut key = Key::default();
    key.copy_from_slice(&toolgate_core::crypto::digest(parts)[..16]);
    key
}

/// So many uses in a window that begins with the first of them.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub key: Key,
    pub uses: u32,
    pub window: Duration,
}

/// A record that lapses when it has not been renewed for `idle`.
#[derive(Clone, Copy)]
pub struct Lease {
    /// The records of one group are counted together.
    pub group: Key,
    pub key: Key,
    pub idle: Duration,
    /// No other replica needs it.
    pub is_local: bool,
}

pub type Fields = std::collections::BTreeMap<String, String>;

/// The store cannot say, so the answer has to be no.
#[derive(Debug)]
pub struct Unavailable;

pub struct Store {
    memory: Memory,
    records: Records,
    mail: Mail,
    redis: Option<Redis>,
}

impl Store {
    pub fn new(redis: Option<Redis>) -> Self {
        Self {
            memory: Memory::default(),
            records: Records::default(),
            mail: redis.as_ref().map(Redis::mail).unwrap_or_default(),
            redis,
        }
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

    fn shared(&self, is_local: bool) -> Option<&Redis> {
        self.redis.as_ref().filter(|_| !is_local)
    }

    /// Makes an empty record, unless its group has `most` already.
    pub async fn create(&self, lease: &Lease, most: usize) -> Result<bool, Unavailable> {
        match self.shared(lease.is_local) {
            Some(redis) => redis.create(lease, most).await,
            None => Ok(self.records.create(lease, most)),
        }
    }

    /// The record's fields, after setting or removing one; `None` if it has lapsed.
    pub async fn renew(
        &self,
        lease: &Lease,
        change: Option<(&str, Option<&str>)>,
    ) -> Result<Option<Fields>, Unavailable> {
        match self.shared(lease.is_local) {
            Some(redis) => redis.renew(lease, change).await,
            None => Ok(self.records.renew(lease, change)),
        }
    }

    pub async fn remove(&self, lease: &Lease) -> Result<(), Unavailable> {
        self.records.remove(lease);
        match self.shared(lease.is_local) {
            Some(redis) => redis.remove(lease).await,
            None => Ok(()),
        }
    }

    pub fn mailbox(&self, key: Key) -> Mailbox {
        self.mail.open(key)
    }

    /// Sends to the mailbox of `key`, on whichever replica it is. Without one, the message is lost.
    pub async fn post(&self, key: Key, message: Bytes, is_local: bool) {
        if !self.mail.deliver(key, message.clone(), true).await
            && let Some(redis) = self.shared(is_local).filter(|_| message.len() <= LARGEST_MAIL.0)
        {
            let _ = redis.publish(key, &message).await;
        }
    }

    /// `None` where there is no Redis.
    pub fn redis_is_up(&self) -> Option<bool> {
        self.redis.as_ref().map(Redis::is_up)
    }
}
