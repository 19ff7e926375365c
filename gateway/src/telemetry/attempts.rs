//! Counting sign-ins and refreshes by how they ended.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub struct Attempts {
    ok: AtomicU64,
    refused: AtomicU64,
    unavailable: AtomicU64,
}

impl Attempts {
    /// `status` is that of the reply that ended the attempt.
    pub fn count(&self, status: http::StatusCode) {
        let counter = if status.is_server_error() {
            &self.unavailable
        } else if status.is_client_error() {
            &self.refused
        } else {
            &self.ok
        };
        counter.fetch_add(1, Relaxed);
    }

    pub fn by_outcome(&self) -> [(&'static str, u64); 3] {
        [("ok", &self.ok), ("refused", &self.refused), ("unavailable", &self.unavailable)]
            .map(|(outcome, counter)| (outcome, counter.load(Relaxed)))
    }
}
