//! Counters that outlive reloads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use super::Outcome;

/// One server's. Nothing in it is keyed by what a caller sends.
#[derive(Default)]
pub struct Stats {
    in_flight: AtomicUsize,
    open_streams: AtomicUsize,
    calls: [AtomicU64; Outcome::ALL.len()],
    microseconds: AtomicU64,
    upstream_microseconds: AtomicU64,
}

/// One of a limited number of places, which is free again when this is dropped.
pub struct Place<'a>(&'a AtomicUsize);

impl<'a> Place<'a> {
    fn take(count: &'a AtomicUsize, most: usize) -> Option<Self> {
        let (others, place) = (count.fetch_add(1, Relaxed), Self(count));
        (others < most).then_some(place)
    }
}

impl Stats {
    pub fn enter(&self, most: usize) -> Option<Place<'_>> {
        Place::take(&self.in_flight, most)
    }

    pub fn open_stream(&self, most: usize) -> Option<Place<'_>> {
        Place::take(&self.open_streams, most)
    }

    pub fn open_streams(&self) -> usize {
        self.open_streams.load(Relaxed)
    }

    pub(super) fn count(&self, outcome: Outcome, total: Duration, upstream: Duration) {
        self.microseconds.fetch_add(total.as_micros() as u64, Relaxed);
        self.calls[outcome as usize].fetch_add(1, Relaxed);
        self.upstream_microseconds.fetch_add(upstream.as_micros() as u64, Relaxed);
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.load(Relaxed)
    }

    pub fn calls(&self, outcome: Outcome) -> u64 {
        self.calls[outcome as usize].load(Relaxed)
    }

    pub fn all_calls(&self) -> u64 {
        self.calls.iter().map(|count| count.load(Relaxed)).sum()
    }

    pub fn total_time(&self) -> Duration {
        Duration::from_micros(self.microseconds.load(Relaxed))
    }

    pub fn upstream_time(&self) -> Duration {
        Duration::from_micros(self.upstream_microseconds.load(Relaxed))
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[derive(Default)]
pub struct Reloads {
    pub applied: AtomicU64,
    pub failed: AtomicU64,
}
