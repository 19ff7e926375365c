//! Concurrency limits.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Counts what is running. The limit is given with each use, because it can change in a reload.
#[derive(Default)]
pub struct Slots {
    taken: AtomicUsize,
}

/// It is free again when this is dropped.
pub struct Slot<'a>(&'a Slots);

impl Slots {
    /// `None` if `limit` are taken already.
    pub fn take(&self, limit: usize) -> Option<Slot<'_>> {
        let others = self.taken.fetch_add(1, Relaxed);
        let slot = Slot(self);
        if others < limit { Some(slot) } else { None }
    }

    pub fn taken(&self) -> usize {
        self.taken.load(Relaxed)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.taken.fetch_sub(1, Relaxed);
    }
}
