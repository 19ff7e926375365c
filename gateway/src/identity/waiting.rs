//! The bound on requests that wait for an issuer.
//!
//! Each holds a connection before anything is known of its caller, so made-up tokens could otherwise take them all.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use toolgate_upstream::open_files;

use super::rejection::{Check, Rejection};

const MAX_WAITING: usize = 2048;

/// A count of waiting requests: of the process, or of one kind of token on one server.
#[derive(Default)]
pub(super) struct Waiting(AtomicUsize);

/// Counts until it is dropped.
pub(super) struct Waiter<'a>([&'a Waiting; 2]);

impl Waiting {
    /// Counts one more here and in `all`, unless that would leave less room than is taken here.
    pub fn join<'a>(&'a self, all: &'a Self) -> Result<Waiter<'a>, Rejection> {
        let max = MAX_WAITING.min(open_files::limit() / 8);
        let taken = self.0.fetch_add(1, Relaxed) + all.0.fetch_add(1, Relaxed);
        let waiter = Waiter([self, all]);
        if taken >= max {
            return Err(Check::IssuerReachable.fails("too many requests are waiting for the issuer"));
        }
        Ok(waiter)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        for count in self.0 {
            count.0.fetch_sub(1, Relaxed);
        }
    }
}
