//! Who holds how much, and who may take more.
//!
//! A holder may take more only while as much as it holds already stays free. So one server gets about half of the
//! pool and two get a third each, and there is room for a newcomer without any share being set aside for it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use crate::caller::CallerId;

/// A request that holds no more than this may use the part of the pool that larger ones must leave free.
const SMALL_BYTES: usize = 256 * 1024;
/// That part is the pool's size divided by this.
const SMALL_REQUESTS_DIVISOR: usize = 16;
/// A holder may have this many requests for each that stays free, since many of them are streams that cost little.
const REQUESTS_PER_FREE_ONE: usize = 2;
pub(super) const THREADS_PER_SERVER: usize = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub bytes: usize,
    /// Each may keep a connection open.
    pub requests: usize,
}

impl Amount {
    fn plus(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(other.bytes), requests: self.requests.saturating_add(other.requests) }
    }

    fn minus(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_sub(other.bytes), requests: self.requests.saturating_sub(other.requests) }
    }
}

/// What the whole process holds. The limit is given with each use, because it can change in a reload.
#[derive(Default)]
pub struct MemoryPool {
    bytes: AtomicUsize,
    requests: AtomicUsize,
    /// Tells of each large amount that is given back.
    pub(super) released: Notify,
}

/// What one server's requests hold.
pub struct ServerUsage {
    holdings: Mutex<Holdings>,
    /// For [`run_blocking`](super::run_blocking).
    pub(super) threads: Arc<Semaphore>,
}

impl Default for ServerUsage {
    fn default() -> Self {
        Self { holdings: Mutex::default(), threads: Arc::new(Semaphore::new(THREADS_PER_SERVER)) }
    }
}

#[derive(Default)]
struct Holdings {
    total: Amount,
    by_caller: HashMap<CallerId, Amount>,
}

/// One request, by whom it counts against.
#[derive(Clone, Copy)]
pub(super) struct Holder<'a> {
    pub server: &'a ServerUsage,
    /// The callers of an anonymous server are not told apart.
    pub caller: Option<CallerId>,
}

impl MemoryPool {
    pub fn held(&self) -> Amount {
        Amount { bytes: self.bytes.load(Relaxed), requests: self.requests.load(Relaxed) }
    }

    /// Adds `more` to a request that has `held`, if that is within its share of `limit`.
    pub(super) fn take(&self, holder: Holder<'_>, held: Amount, more: Amount, limit: Amount) -> bool {
        let mut holdings = holder.server.holdings.lock();
        // A caller's other requests count twice, so that the caller runs out before the server does.
        let mut others = holdings.total.minus(held);
        if let Some(of_caller) = holder.caller.and_then(|caller| holdings.by_caller.get(&caller)) {
            others = others.plus(of_caller.minus(held));
        }
        // What is held outside any request is never small, since no count of places limits how many there are of it.
        let is_request = held.requests + more.requests > 0;
        let needed_bytes = if held.bytes + more.bytes > SMALL_BYTES || !is_request {
            others.bytes + limit.bytes / SMALL_REQUESTS_DIVISOR
        } else {
            // Here the others count as small too, so that a few large ones keep no small one out.
            others.bytes.min(others.requests.saturating_mul(SMALL_BYTES))
        };
        let max_bytes = limit.bytes.saturating_sub(needed_bytes);
        let max_requests = limit.requests.saturating_sub(others.requests / REQUESTS_PER_FREE_ONE);

        if !add_within(&self.bytes, more.bytes, max_bytes) {
            return false;
        }
        if !add_within(&self.requests, more.requests, max_requests) {
            self.bytes.fetch_sub(more.bytes, Relaxed);
            return false;
        }
        holdings.total = holdings.total.plus(more);
        if let Some(caller) = holder.caller {
            let of_caller = holdings.by_caller.entry(caller).or_default();
            *of_caller = of_caller.plus(more);
        }
        true
    }

    pub(super) fn give_back(&self, holder: Holder<'_>, amount: Amount) {
        let mut holdings = holder.server.holdings.lock();
        holdings.total = holdings.total.minus(amount);
        if let Some(caller) = holder.caller
            && let Some(of_caller) = holdings.by_caller.get_mut(&caller)
        {
            *of_caller = of_caller.minus(amount);
            if *of_caller == Amount::default() {
                holdings.by_caller.remove(&caller);
            }
        }
        drop(holdings);
        self.bytes.fetch_sub(amount.bytes, Relaxed);
        self.requests.fetch_sub(amount.requests, Relaxed);
        if amount.bytes > SMALL_BYTES {
            self.released.notify_waiters();
        }
    }
}

fn add_within(counter: &AtomicUsize, more: usize, max: usize) -> bool {
    more == 0 || counter.fetch_update(Relaxed, Relaxed, |count| (count + more <= max).then_some(count + more)).is_ok()
}
