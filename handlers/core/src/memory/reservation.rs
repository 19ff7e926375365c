//! What one request has taken from the pool.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::task::futures::TaskLocalFuture;
use tokio::time::timeout;

use super::pool::{Amount, Holder, MemoryPool, ServerUsage};
use crate::caller::CallerId;
use crate::failure::{Blame, Classify, Retry};

/// How long a request waits for room.
const MAX_WAIT: Duration = Duration::from_secs(3);
/// Small amounts that are given back wake nobody, so a waiting request also looks this often.
const RECHECK_INTERVAL: Duration = Duration::from_millis(100);
/// Every request takes this at its start. It covers a small body and a small reply, which then take no lock.
const INITIAL_BYTES: usize = 32 * 1024;

tokio::task_local! {
    static CURRENT: Option<Reservation>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("The gateway has no room for this request just now; `limits.memory` and its open files are shared by all")]
pub struct NoRoom;

impl Classify for NoRoom {
    fn blame(&self) -> Blame {
        Blame::Gateway
    }

    fn retry(&self) -> Retry {
        Retry::After(Duration::from_secs(1))
    }
}

/// One request's place and bytes, which are given back when the last clone is dropped.
#[derive(Clone)]
pub struct Reservation(Arc<Inner>);

struct Inner {
    pool: Arc<MemoryPool>,
    server: Arc<ServerUsage>,
    caller: Option<CallerId>,
    limit: Amount,
    state: Mutex<State>,
}

struct State {
    /// What has been taken from the pool.
    held: Amount,
    /// The bytes that have been asked for.
    used: usize,
    was_refused: bool,
}

impl Reservation {
    /// Takes a place for a request. It does not wait, since a request without a place would not be counted.
    pub fn take(
        pool: &Arc<MemoryPool>,
        server: &Arc<ServerUsage>,
        caller: Option<CallerId>,
        limit: Amount,
    ) -> Result<Self, NoRoom> {
        let held = Amount { bytes: INITIAL_BYTES, requests: 1 };
        if !pool.take(Holder { server, caller }, Amount::default(), held, limit) {
            return Err(NoRoom);
        }
        let state = Mutex::new(State { held, used: 0, was_refused: false });
        Ok(Self(Arc::new(Inner { pool: pool.clone(), server: server.clone(), caller, limit, state })))
    }

    /// The reservation of the request that this task is working for.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(Clone::clone).ok().flatten()
    }

    /// Makes `reservation` the current one during `work`, so that whatever reads a reply for it can count the bytes.
    pub fn scope<F: Future>(reservation: Option<Self>, work: F) -> TaskLocalFuture<Option<Self>, F> {
        CURRENT.scope(reservation, work)
    }

    /// Reserves `bytes` more, and waits a few seconds for room.
    pub async fn grow(&self, bytes: usize) -> Result<(), NoRoom> {
        if self.try_grow(bytes).is_ok() {
            return Ok(());
        }
        // Boxed, so that a plain call's future stays small.
        if Box::pin(timeout(MAX_WAIT, self.wait_to_grow(bytes))).await.is_ok() {
            return Ok(());
        }
        self.0.state.lock().was_refused = true;
        Err(NoRoom)
    }

    async fn wait_to_grow(&self, bytes: usize) {
        loop {
            let released = pin!(self.0.pool.released.notified());
            if self.try_grow(bytes).is_ok() {
                return;
            }
            let _ = timeout(RECHECK_INTERVAL, released).await;
        }
    }

    pub fn try_grow(&self, bytes: usize) -> Result<(), NoRoom> {
        let mut state = self.0.state.lock();
        let used = state.used.saturating_add(bytes);
        self.0.cover(&mut state, used)
    }

    /// Holds `bytes` in all from now on, as when nothing is left of a request but its answer.
    pub fn try_resize(&self, bytes: usize) -> Result<(), NoRoom> {
        let mut state = self.0.state.lock();
        self.0.cover(&mut state, bytes)?;
        self.0.keep_only(&mut state, bytes.max(INITIAL_BYTES));
        Ok(())
    }

    /// Gives back all but `bytes`, also of what every request begins with.
    pub fn shrink_to(&self, bytes: usize) {
        self.0.keep_only(&mut self.0.state.lock(), bytes);
    }

    /// Whether it has waited for room in vain.
    pub fn was_refused(&self) -> bool {
        self.0.state.lock().was_refused
    }

    /// The same bytes, which keep this reservation until they and all their slices are dropped.
    pub fn attach_to(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(ReservedBytes { bytes, _reservation: self })
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.state.lock().held.fmt(formatter)
    }
}

impl Inner {
    fn holder(&self) -> Holder<'_> {
        Holder { server: &self.server, caller: self.caller }
    }

    fn cover(&self, state: &mut State, used: usize) -> Result<(), NoRoom> {
        // A request that the limits on sizes allow must be able to run on an idle gateway, however small the pool is.
        let needed = used.min(self.limit.bytes / 2);
        if needed > state.held.bytes {
            let more = Amount { bytes: needed - state.held.bytes, requests: 0 };
            if !self.pool.take(self.holder(), state.held, more, self.limit) {
                return Err(NoRoom);
            }
            state.held.bytes = needed;
        }
        state.used = used;
        Ok(())
    }

    fn keep_only(&self, state: &mut State, bytes: usize) {
        state.used = state.used.min(bytes);
        if state.held.bytes > bytes {
            self.pool.give_back(self.holder(), Amount { bytes: state.held.bytes - bytes, requests: 0 });
            state.held.bytes = bytes;
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let held = self.state.get_mut().held;
        self.pool.give_back(self.holder(), held);
    }
}

struct ReservedBytes {
    bytes: Bytes,
    _reservation: Reservation,
}

impl AsRef<[u8]> for ReservedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;
    const LIMIT: Amount = Amount { bytes: 512 * MIB, requests: 100_000 };

    fn take(
        pool: &Arc<MemoryPool>,
        server: &Arc<ServerUsage>,
        caller: &str,
        bytes: usize,
    ) -> Result<Reservation, NoRoom> {
        let reservation = Reservation::take(pool, server, Some(CallerId::of("issuer", caller)), LIMIT)?;
        reservation.try_grow(bytes)?;
        Ok(reservation)
    }

    fn take_all(pool: &Arc<MemoryPool>, server: &Arc<ServerUsage>, caller: &str, bytes: usize) -> Vec<Reservation> {
        std::iter::from_fn(|| take(pool, server, caller, bytes).ok()).collect()
    }

    #[test]
    fn a_caller_and_a_server_leave_room_for_the_largest_calls_of_others() {
        for bytes in [0, 200 * 1024, MIB, 48 * MIB, 64 * MIB] {
            let pool = Arc::default();
            let server = Arc::default();
            let mut held = take_all(&pool, &server, "ann", bytes);
            assert!(held.len() >= 2);
            assert!(take(&pool, &server, "bob", 64 * MIB).is_ok(), "{bytes}");
            for caller in 0..20 {
                held.extend(take_all(&pool, &server, &caller.to_string(), bytes));
            }
            assert!(take(&pool, &Arc::default(), "ann", 128 * MIB).is_ok(), "{bytes}");
        }
    }

    #[test]
    fn small_calls_pass_when_large_ones_have_taken_all_that_they_may() {
        let pool = Arc::default();
        let servers: Vec<Arc<ServerUsage>> = (0..100).map(|_| Arc::default()).collect();
        let held: Vec<_> = servers.iter().map(|server| take_all(&pool, server, "ann", MIB)).collect();
        assert!(take(&pool, &Arc::default(), "bob", MIB).is_err());
        assert!(take(&pool, &Arc::default(), "bob", 100 * 1024).is_ok());

        drop(held);
        let _largest = ["ann", "bob", "eve"].map(|caller| take_all(&pool, &servers[0], caller, 64 * MIB));
        assert!(take(&pool, &servers[0], "ann", 100 * 1024).is_ok());
    }

    #[test]
    fn any_order_of_changes_stays_within_the_limit_and_gives_all_back() {
        let mut random = fastrand::Rng::with_seed(7);
        let pool = Arc::default();
        let servers: Vec<Arc<ServerUsage>> = (0..5).map(|_| Arc::default()).collect();
        let mut held = Vec::new();
        for _ in 0..20_000 {
            let bytes = random.usize(..400 * MIB) >> random.usize(..20);
            held.extend(take(&pool, &servers[random.usize(..5)], &random.u8(..4).to_string(), bytes));
            if !held.is_empty() {
                let position = random.usize(..held.len());
                match random.u8(..4) {
                    0 => drop(held.swap_remove(position)),
                    1 => held[position].shrink_to(bytes),
                    2 => _ = held[position].try_resize(bytes),
                    _ => _ = held[position].try_grow(bytes),
                }
            }
            assert!(pool.held().bytes <= LIMIT.bytes);
        }
        held.clear();
        assert_eq!(pool.held(), Amount::default());
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_waits_for_room_until_the_last_byte_of_another_is_dropped() {
        let pool = Arc::default();
        let server = Arc::default();
        let reply = take(&pool, &server, "ann", 200 * MIB).unwrap().attach_to(Bytes::from_static(b"reply"));
        let rest = reply.slice(3..);
        drop(reply);
        let waiting = take(&pool, &server, "ann", 0).unwrap();
        assert_eq!(waiting.grow(200 * MIB).await, Err(NoRoom));
        let (grown, ()) = tokio::join!(waiting.grow(200 * MIB), async { drop(rest) });
        assert_eq!(grown, Ok(()));
    }
}
