//! Concurrency limits.

use foldhash::HashMap;
use parking_lot::Mutex;
use toolgate_core::Caller;
use toolgate_core::caller::CallerId;

/// Counts what is running for one server. The limit is given with each use, because it can change in a reload.
#[derive(Default)]
pub struct Slots(Mutex<Taken>);

#[derive(Default)]
struct Taken {
    total: usize,
    by_caller: HashMap<CallerId, usize>,
}

/// It is free again when this is dropped.
pub struct Slot<'a> {
    slots: &'a Slots,
    caller: Option<CallerId>,
}

/// One caller leaves half of a server's `limit` for the others.
pub fn max_for_one_caller(limit: usize) -> usize {
    (limit / 2).max(1)
}

impl Slots {
    /// `None` if `limit` are taken already, or the caller's part of them.
    pub fn take(&self, limit: usize, caller: Option<&Caller>) -> Option<Slot<'_>> {
        let caller = caller.map(Caller::id);
        let mut taken = self.0.lock();
        if taken.total >= limit {
            return None;
        }
        if let Some(caller) = caller {
            let count = taken.by_caller.entry(caller).or_default();
            if *count >= max_for_one_caller(limit) {
                return None;
            }
            *count += 1;
        }
        taken.total += 1;
        Some(Slot { slots: self, caller })
    }

    pub fn taken(&self) -> usize {
        self.0.lock().total
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut taken = self.slots.0.lock();
        taken.total -= 1;
        if let Some(caller) = self.caller
            && let Some(count) = taken.by_caller.get_mut(&caller)
        {
            *count -= 1;
            if *count == 0 {
                taken.by_caller.remove(&caller);
            }
        }
    }
}
