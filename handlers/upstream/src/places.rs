//! Sharing out the connections that the process may have to services, so that no server takes them all.
//!
//! A request holds a place for as long as it uses a connection.

use std::hash::BuildHasher;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use toolgate_core::Caller;
use toolgate_core::backoff::Backoff;

use crate::failure::Failure;
use crate::open_files;

const MAX_WAIT: Duration = Duration::from_secs(5);
/// Waiters look again by themselves, as waking all of them for each freed place would cost the other servers time.
const WAIT_BACKOFF: Backoff = Backoff::new(Duration::from_millis(5), Duration::from_millis(100));

pub(crate) static PLACES: LazyLock<Places> = LazyLock::new(|| Places::new(open_files::for_upstreams()));

pub(crate) struct Places {
    pub limit: usize,
    taken: AtomicUsize,
    /// How many places each server and each of its callers has, by a digest. Those taken while few were in use are
    /// left out, which spares the usual call the lock.
    held: Mutex<HashMap<u64, usize>>,
    hasher: RandomState,
}

/// Whose share a place counts against.
#[derive(Clone, Copy)]
pub(crate) enum Holder<'a> {
    Server {
        id: &'a str,
        caller: Option<&'a Caller>,
    },
    /// For the gateway's own requests, such as for tokens and specs, each origin has a share like a server's.
    Gateway,
}

pub(crate) struct Place {
    places: &'static Places,
    share: Option<Share>,
}

#[derive(Clone, Copy)]
struct Share {
    server: u64,
    caller: Option<u64>,
}

impl Places {
    fn new(limit: usize) -> Self {
        Self { limit, taken: AtomicUsize::new(0), held: Mutex::default(), hasher: RandomState::default() }
    }

    /// Takes a place if so few are in use that it does not matter who has them.
    pub fn take_spare(&'static self) -> Option<Place> {
        let is_spare = self.taken.fetch_add(1, Ordering::Relaxed) < self.limit / 8;
        let place = Place { places: self, share: None };
        if is_spare { Some(place) } else { None }
    }

    /// Waits for a place in the holder's share. Most of `request_timeout` is left for the request.
    pub async fn take_shared(
        &'static self,
        holder: Holder<'_>,
        origin: &str,
        request_timeout: Duration,
    ) -> Result<Place, Failure> {
        let share = self.share_of(holder, origin);
        let waiting = async {
            let mut backoff = WAIT_BACKOFF;
            loop {
                if let Some(place) = self.try_take(share) {
                    return place;
                }
                sleep(backoff.next_delay()).await;
            }
        };
        timeout(MAX_WAIT.min(request_timeout / 4), waiting).await.map_err(|_| Failure::NoConnection)
    }

    fn share_of(&self, holder: Holder<'_>, origin: &str) -> Share {
        match holder {
            Holder::Server { id, caller } => Share {
                server: self.hasher.hash_one(id),
                caller: caller.map(|caller| self.hasher.hash_one((id, caller.id()))),
            },
            Holder::Gateway => Share { server: self.hasher.hash_one(origin), caller: None },
        }
    }

    /// A server may hold only as many places as stay free. The caller's own count twice, so that one caller stops
    /// before their server does.
    fn try_take(&'static self, share: Share) -> Option<Place> {
        let mut held = self.held.lock();
        let own: usize = share.keys().filter_map(|key| held.get(&key)).sum();
        if own + self.taken.load(Ordering::Relaxed) >= self.limit {
            return None;
        }
        self.taken.fetch_add(1, Ordering::Relaxed);
        for key in share.keys() {
            *held.entry(key).or_default() += 1;
        }
        Some(Place { places: self, share: Some(share) })
    }
}

impl Share {
    fn keys(self) -> impl Iterator<Item = u64> {
        std::iter::once(self.server).chain(self.caller)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.places.taken.fetch_sub(1, Ordering::Relaxed);
        let Some(share) = self.share else { return };
        let mut held = self.places.held.lock();
        for key in share.keys() {
            match held.get_mut(&key) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(held.remove(&key)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use toolgate_core::caller::Proof;

    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(30);

    fn places() -> &'static Places {
        Box::leak(Box::new(Places::new(384)))
    }

    async fn take_all(places: &'static Places, holder: Holder<'_>, origin: &str) -> Vec<Place> {
        let mut taken = Vec::from_iter(std::iter::from_fn(|| places.take_spare()));
        while let Ok(place) = places.take_shared(holder, origin, TIMEOUT).await {
            taken.push(place);
        }
        taken
    }

    #[tokio::test(start_paused = true)]
    async fn a_caller_leaves_places_for_their_server_and_a_server_for_the_others() {
        let places = places();
        let [ann, bob] = ["ann", "bob"].map(|subject| Caller::new(json!({"sub": subject}), Proof::Asserted));
        let holders = [
            (Holder::Server { id: "a", caller: Some(&ann) }, "http://api"),
            (Holder::Server { id: "a", caller: Some(&bob) }, "http://api"),
            (Holder::Server { id: "b", caller: None }, "http://api"),
            (Holder::Gateway, "http://slow"),
            (Holder::Gateway, "http://issuer"),
        ];
        let mut taken = Vec::new();
        for (holder, origin) in holders {
            taken.push(take_all(places, holder, origin).await);
        }
        assert_eq!(Vec::from_iter(taken.iter().map(Vec::len)), [160, 38, 93, 47, 23]);

        drop(taken);
        assert_eq!((places.taken.load(Ordering::Relaxed), places.held.lock().len()), (0, 0));
    }

    #[tokio::test(start_paused = true)]
    async fn a_waiting_request_gets_a_place_that_is_freed() {
        let places = places();
        let taken = take_all(places, Holder::Gateway, "http://api").await;
        let freeing = async {
            sleep(Duration::from_secs(1)).await;
            drop(taken);
        };
        let (place, ()) = tokio::join!(places.take_shared(Holder::Gateway, "http://api", TIMEOUT), freeing);
        assert!(place.is_ok());
    }
}
