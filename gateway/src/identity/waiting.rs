//! The bound on requests that wait for an issuer.
//!
//! Each holds a connection before anything is known of its caller, so made-up tokens could otherwise take them all.

use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use toolgate_upstream::open_files;

use super::rejection::{Check, Rejection};

const MAX_WAITING: usize = 2048;

/// A count of waiting requests: of the process, or of one kind of token on one server.
#[derive(Default)]
pub(super) struct Waiting(AtomicUsize);

/// Counts until it is dropped.
struct Waiter<'a>([&'a Waiting; 2]);

impl Waiting {
    /// Counts `check` here and in `all` for as long as it waits. One that ends at once needs no room.
    pub async fn count<T>(
        &self,
        check: impl Future<Output = Result<T, Rejection>>,
        all: &Self,
    ) -> Result<T, Rejection> {
        let mut check = pin!(check);
        if let Some(verdict) = check.as_mut().now_or_never() {
            return verdict;
        }
        let _waiter = self.join(all)?;
        check.await
    }

    /// As much room must stay free as is taken here. A first waiter has a reserve, which a few floods cannot fill.
    fn join<'a>(&'a self, all: &'a Self) -> Result<Waiter<'a>, Rejection> {
        let max = MAX_WAITING.min(open_files::limit() / 8);
        let (own, total) = (self.0.fetch_add(1, Relaxed), all.0.fetch_add(1, Relaxed));
        let waiter = Waiter([self, all]);
        let has_room = if own == 0 { total < 2 * max } else { own + total < max };
        if has_room {
            Ok(waiter)
        } else {
            Err(Check::IssuerReachable.fails("too many requests are waiting for the issuer"))
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        for count in self.0 {
            count.0.fetch_sub(1, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floods_at_many_servers_leave_room_for_another_and_for_checks_that_do_not_wait() {
        let [all, quiet] = [(); 2].map(|()| Waiting::default());
        let floods = [(); 20].map(|()| Waiting::default());
        let _waiters: Vec<_> = floods.iter().flat_map(|flood| std::iter::from_fn(|| flood.join(&all).ok())).collect();
        assert!(quiet.join(&all).is_ok());
        assert!(matches!(floods[0].count(async { Ok(7) }, &all).now_or_never(), Some(Ok(7))));
    }
}
