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

/// Whom memory counts against, and in which pool.
#[derive(Clone)]
pub struct Share {
    pub pool: Arc<MemoryPool>,
    pub server: Arc<ServerUsage>,
    pub caller: Option<CallerId>,
    pub limit: Amount,
}

/// Bytes of a reservation that are given back by themselves when this is dropped, such as those of a queued message.
pub struct Part {
    reservation: Reservation,
    bytes: usize,
}

struct Inner {
    share: Share,
    /// So many of its bytes are not taken from the pool.
    uncounted_bytes: usize,
    state: Mutex<State>,
}

struct State {
    /// What has been taken from the pool.
    held: Amount,
    /// The bytes that have been asked for.
    used: usize,
    /// The bytes of all [`Part`]s, which are not among `used`.
    in_parts: usize,
    /// This much stays held, however little is needed.
    min_bytes: usize,
    was_refused: bool,
}

impl Share {
    /// An empty reservation for work that is no client's request, and so takes no place.
    pub fn reservation(&self) -> Reservation {
        self.reservation_beyond(0)
    }

    /// As [`Share::reservation`], and its first `uncounted_bytes` are granted however full the pool is.
    pub fn reservation_beyond(&self, uncounted_bytes: usize) -> Reservation {
        Reservation::holding(self.clone(), Amount::default(), uncounted_bytes)
    }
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
        Ok(Self::holding(Share { pool: pool.clone(), server: server.clone(), caller, limit }, held, 0))
    }

    fn holding(share: Share, held: Amount, uncounted_bytes: usize) -> Self {
        let state = Mutex::new(State { held, used: 0, in_parts: 0, min_bytes: held.bytes, was_refused: false });
        Self(Arc::new(Inner { share, uncounted_bytes, state }))
    }

    /// A part that has no bytes yet.
    pub fn part(&self) -> Part {
        Part { reservation: self.clone(), bytes: 0 }
    }

    pub fn try_part(&self, bytes: usize) -> Result<Part, NoRoom> {
        let mut part = self.part();
        part.try_resize(bytes)?;
        Ok(part)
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
        if Box::pin(wait_for_room(&self.0.share.pool, || self.try_grow(bytes))).await.is_ok() {
            return Ok(());
        }
        self.0.state.lock().was_refused = true;
        Err(NoRoom)
    }

    pub fn try_grow(&self, bytes: usize) -> Result<(), NoRoom> {
        let mut state = self.0.state.lock();
        let used = state.used.saturating_add(bytes);
        self.0.cover(used.saturating_add(state.in_parts), &mut state)?;
        state.used = used;
        Ok(())
    }

    /// Holds `bytes` in all from now on, as when nothing is left of a request but its answer.
    pub fn try_resize(&self, bytes: usize) -> Result<(), NoRoom> {
        let mut state = self.0.state.lock();
        self.0.cover(bytes.saturating_add(state.in_parts), &mut state)?;
        state.used = bytes;
        self.0.give_back_spare(&mut state);
        Ok(())
    }

    /// Gives back all but `bytes`, also of what every request begins with.
    pub fn shrink_to(&self, bytes: usize) {
        let mut state = self.0.state.lock();
        state.used = state.used.min(bytes);
        state.min_bytes = state.min_bytes.min(bytes);
        self.0.give_back_spare(&mut state);
    }

    /// Keeps only the bytes, for work that goes on without its client's connection.
    pub fn give_back_place(&self) {
        let requests = std::mem::take(&mut self.0.state.lock().held.requests);
        self.0.share.pool.give_back(self.0.holder(), Amount { bytes: 0, requests });
    }

    pub(super) fn server(&self) -> &ServerUsage {
        &self.0.share.server
    }

    /// The bytes that have been asked for.
    pub fn used(&self) -> usize {
        self.0.state.lock().used
    }

    /// Whether it has waited for room in vain.
    pub fn was_refused(&self) -> bool {
        self.0.state.lock().was_refused
    }

    /// The same bytes, which keep this reservation until they and all their slices are dropped.
    pub fn attach_to(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(ReservedBytes { bytes, _room: self })
    }
}

impl Part {
    pub fn try_resize(&mut self, bytes: usize) -> Result<(), NoRoom> {
        if bytes == self.bytes {
            return Ok(());
        }
        let inner = &self.reservation.0;
        let mut state = inner.state.lock();
        let in_parts = state.in_parts.saturating_sub(self.bytes).saturating_add(bytes);
        inner.cover(state.used.saturating_add(in_parts), &mut state)?;
        state.in_parts = in_parts;
        self.bytes = bytes;
        inner.give_back_spare(&mut state);
        Ok(())
    }

    /// As [`Part::try_resize`], and waits a few seconds for room.
    pub async fn resize(&mut self, bytes: usize) -> Result<(), NoRoom> {
        if self.try_resize(bytes).is_ok() {
            return Ok(());
        }
        let pool = self.reservation.0.share.pool.clone();
        Box::pin(wait_for_room(&pool, || self.try_resize(bytes))).await
    }

    /// Leaves its bytes to the reservation, as if that had grown by them.
    pub fn keep(mut self) {
        let bytes = std::mem::take(&mut self.bytes);
        let mut state = self.reservation.0.state.lock();
        state.in_parts = state.in_parts.saturating_sub(bytes);
        state.used = state.used.saturating_add(bytes);
    }

    /// The same bytes, which keep this part until they and all their slices are dropped.
    pub fn attach_to(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(ReservedBytes { bytes, _room: self })
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        // Shrinking needs no room.
        let _ = self.try_resize(0);
    }
}

async fn wait_for_room(pool: &MemoryPool, mut take: impl FnMut() -> Result<(), NoRoom>) -> Result<(), NoRoom> {
    let waiting = async {
        loop {
            let released = pin!(pool.released.notified());
            if take().is_ok() {
                return;
            }
            let _ = timeout(RECHECK_INTERVAL, released).await;
        }
    };
    timeout(MAX_WAIT, waiting).await.map_err(|_| NoRoom)
}

impl fmt::Debug for Reservation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.state.lock().held.fmt(formatter)
    }
}

impl Inner {
    fn holder(&self) -> Holder<'_> {
        Holder { server: &self.share.server, caller: self.share.caller }
    }

    fn cover(&self, bytes: usize, state: &mut State) -> Result<(), NoRoom> {
        // A request that the limits on sizes allow must be able to run on an idle gateway, however small the pool is.
        let needed = bytes.saturating_sub(self.uncounted_bytes).min(self.share.limit.bytes / 2);
        if needed > state.held.bytes {
            let more = Amount { bytes: needed - state.held.bytes, requests: 0 };
            if !self.share.pool.take(self.holder(), state.held, more, self.share.limit) {
                return Err(NoRoom);
            }
            state.held.bytes = needed;
        }
        Ok(())
    }

    fn give_back_spare(&self, state: &mut State) {
        let needed =
            state.used.saturating_add(state.in_parts).saturating_sub(self.uncounted_bytes).max(state.min_bytes);
        if state.held.bytes > needed {
            self.share.pool.give_back(self.holder(), Amount { bytes: state.held.bytes - needed, requests: 0 });
            state.held.bytes = needed;
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let held = self.state.get_mut().held;
        self.share.pool.give_back(self.holder(), held);
    }
}

struct ReservedBytes<T> {
    bytes: Bytes,
    _room: T,
}

impl<T> AsRef<[u8]> for ReservedBytes<T> {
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
        let mut parts = Vec::new();
        for _ in 0..20_000 {
            let bytes = random.usize(..400 * MIB) >> random.usize(..20);
            held.extend(take(&pool, &servers[random.usize(..5)], &random.u8(..4).to_string(), bytes));
            if !held.is_empty() {
                let position = random.usize(..held.len());
                match random.u8(..7) {
                    4 => parts.extend(held[position].try_part(bytes)),
                    5 => parts.pop().into_iter().for_each(Part::keep),
                    6 => parts.truncate(random.usize(..=parts.len())),
                    0 => drop(held.swap_remove(position)),
                    1 => held[position].shrink_to(bytes),
                    2 => _ = held[position].try_resize(bytes),
                    _ => _ = held[position].try_grow(bytes),
                }
            }
            assert!(pool.held().bytes <= LIMIT.bytes);
        }
        held.clear();
        parts.clear();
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
