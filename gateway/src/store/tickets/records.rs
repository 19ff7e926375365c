//! Keeping tickets in memory or in Redis.

use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use foldhash::HashMap;
use parking_lot::Mutex;
use redis::Script;
use toolgate_core::crypto::hex;
use toolgate_core::ledger::{Holder, Tenant};

use crate::store::key::Key;
use crate::store::redis::{Redis, Unavailable};
use crate::store::scripts::{key_name, script};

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
    async fn insert(
        &self,
        holder: Holder,
        key: Key,
        lifetime: Duration,
        forgotten: Vec<Key>,
    ) -> Result<(), Unavailable>;

    /// Marks `key` as spent if it is on record, and returns the state that it had, in one step.
    async fn spend(&self, tenant: Tenant, key: Key) -> Result<TicketState, Unavailable>;
}

#[derive(Default)]
pub struct MemoryRecords(Mutex<HashMap<Key, TicketState>>);

#[async_trait]
impl Records for MemoryRecords {
    async fn insert(&self, _: Holder, key: Key, _: Duration, forgotten: Vec<Key>) -> Result<(), Unavailable> {
        let mut states = self.0.lock();
        states.insert(key, TicketState::Unspent);
        for key in forgotten {
            states.remove(&key);
        }
        Ok(())
    }

    async fn spend(&self, _: Tenant, key: Key) -> Result<TicketState, Unavailable> {
        Ok(match self.0.lock().get_mut(&key) {
            Some(state) => std::mem::replace(state, TicketState::Spent),
            None => TicketState::Unknown,
        })
    }
}

/// About what a ticket takes in Redis.
const TICKET_BYTES: usize = 768;

/// Returns whether the ticket was recorded. `KEYS` are the ticket and the sets of its server's and its caller's, and
/// `ARGV` has its lifetime.
static INSERT: LazyLock<Script> = LazyLock::new(|| {
    script(&format!(
        "local issued_in = history()
        local tickets = math.max(count(KEYS[2]), 2 * count(KEYS[3])) + 1
        if not issued_in or not fits(tickets * {TICKET_BYTES}) then return 0 end
        redis.call('HSET', KEYS[1], 'history', issued_in)
        redis.call('PEXPIRE', KEYS[1], ARGV[1])
        enlist(KEYS[2], KEYS[1], ARGV[1])
        enlist(KEYS[3], KEYS[1], ARGV[1])
        return 1"
    ))
});

/// Returns how often the ticket has now been shown, or 0 if it is not on record. A ticket from another history counts as
/// not on record, since its spending may have been undone.
static SPEND: LazyLock<Script> = LazyLock::new(|| {
    script(
        "local issued_in = redis.call('HGET', KEYS[1], 'history')
        if not issued_in or issued_in ~= history() then return 0 end
        return redis.call('HINCRBY', KEYS[1], 'shown', 1)",
    )
});

#[async_trait]
impl Records for Redis {
    /// Redis bounds the tickets of all replicas together, so it need not forget those that one has too many.
    async fn insert(&self, holder: Holder, key: Key, lifetime: Duration, _: Vec<Key>) -> Result<(), Unavailable> {
        let tag = holder.tenant().to_bytes();
        let of_caller = format!("tickets:{}", hex(&holder.caller_bytes()));
        let mut invocation = INSERT.key(key_name(&tag, &hex(&key)));
        invocation.key(key_name(&tag, "tickets")).key(key_name(&tag, &of_caller)).arg(lifetime.as_millis() as u64);
        if self.invoke::<bool>(&invocation).await? { Ok(()) } else { Err(Unavailable) }
    }

    async fn spend(&self, tenant: Tenant, key: Key) -> Result<TicketState, Unavailable> {
        Ok(match self.invoke::<u64>(&SPEND.key(key_name(&tenant.to_bytes(), &hex(&key)))).await? {
            0 => TicketState::Unknown,
            1 => TicketState::Unspent,
            _ => TicketState::Spent,
        })
    }
}
