//! Counters that outlive reloads.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::Outcome;

/// One server's. Nothing in it is keyed by what a caller sends.
#[derive(Default)]
pub struct Stats {
    in_flight: AtomicUsize,
    calls: [AtomicU64; Outcome::ALL.len()],
    upstream_microseconds: AtomicU64,
}

/// A place among a server's calls in flight.
pub struct InFlight<'a>(&'a Stats);

impl Stats {
    pub fn enter(&self, most: usize) -> Option<InFlight<'_>> {
        let (others, place) = (self.in_flight.fetch_add(1, Relaxed), InFlight(self));
        (others < most).then_some(place)
    }

    pub(super) fn count(&self, outcome: Outcome, upstream: Duration) {
        self.calls[outcome as usize].fetch_add(1, Relaxed);
        self.upstream_microseconds.fetch_add(upstream.as_micros() as u64, Relaxed);
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.load(Relaxed)
    }

    pub fn calls(&self, outcome: Outcome) -> u64 {
        self.calls[outcome as usize].load(Relaxed)
    }

    pub fn upstream_time(&self) -> Duration {
        Duration::from_micros(self.upstream_microseconds.load(Relaxed))
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Relaxed);
    }
}

#[derive(Default)]
pub struct Reloads {
    pub applied: AtomicU64,
    pub failed: AtomicU64,
}
