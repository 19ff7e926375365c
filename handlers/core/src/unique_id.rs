//! Ids that are unique within this process.

use std::sync::atomic::{AtomicU64, Ordering};

/// A number that this process hands out once, for keying caches.
pub fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
