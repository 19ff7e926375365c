//! Counters that outlive reloads.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use toolgate_core::memory::ServerUsage;

use super::outcome::Outcome;
use crate::limits::Slots;

/// The counters of one server. Nothing in it is keyed by what a caller sends.
#[derive(Default)]
pub struct Stats {
    pub call_slots: Slots,
    pub stream_slots: Slots,
    pub memory: Arc<ServerUsage>,
    pub cached_lists: Arc<ServerUsage>,
    pub notifications_lost: AtomicU64,
    calls: [AtomicU64; Outcome::ALL.len()],
    microseconds: AtomicU64,
    upstream_microseconds: AtomicU64,
}

impl Stats {
    pub(super) fn count(&self, outcome: Outcome, total: Duration, upstream: Duration) {
        self.microseconds.fetch_add(total.as_micros() as u64, Relaxed);
        self.calls[outcome as usize].fetch_add(1, Relaxed);
        self.upstream_microseconds.fetch_add(upstream.as_micros() as u64, Relaxed);
    }

    pub fn open_streams(&self) -> usize {
        self.stream_slots.taken()
    }

    pub fn in_flight(&self) -> usize {
        self.call_slots.taken()
    }

    pub fn calls(&self, outcome: Outcome) -> u64 {
        self.calls[outcome as usize].load(Relaxed)
    }

    pub fn all_calls(&self) -> u64 {
        self.calls.iter().map(|count| count.load(Relaxed)).sum()
    }

    /// A call that took several requests counts once.
    pub fn ended_calls(&self) -> u64 {
        Outcome::ALL.into_iter().filter(|outcome| !outcome.is_waiting()).map(|outcome| self.calls(outcome)).sum()
    }

    pub fn total_time(&self) -> Duration {
        Duration::from_micros(self.microseconds.load(Relaxed))
    }

    pub fn upstream_time(&self) -> Duration {
        Duration::from_micros(self.upstream_microseconds.load(Relaxed))
    }
}

#[derive(Default)]
pub struct Reloads {
    pub applied: AtomicU64,
    pub failed: AtomicU64,
}
