//! Taking turns between servers at an issuer's introspection endpoint.
//!
//! Anyone can make up tokens, and must be able neither to flood the issuer nor to keep others from it.

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

use super::waiting::Waiting;

const MAX_REQUESTS: usize = 64;
/// One queue leaves room, so that the others need not even wait for a turn.
const MAX_REQUESTS_OF_QUEUE: usize = 48;

/// The requests that one issuer is sent at a time.
pub(super) struct Places(Semaphore);

/// Where some of one server's tokens wait for a place.
pub(super) struct Queue {
    pub waiting: Waiting,
    share: Semaphore,
    /// Only the holder waits for a place. Places are given in order, so the queues get one each in turn.
    head: Mutex<()>,
}

pub(super) struct Turn<'a> {
    _share: SemaphorePermit<'a>,
    _place: SemaphorePermit<'a>,
}

impl Default for Places {
    fn default() -> Self {
        Self(Semaphore::new(MAX_REQUESTS))
    }
}

impl Default for Queue {
    fn default() -> Self {
        Self { waiting: Waiting::default(), share: Semaphore::new(MAX_REQUESTS_OF_QUEUE), head: Mutex::new(()) }
    }
}

impl Queue {
    /// Neither semaphore is ever closed, so there always is a turn in the end.
    pub async fn wait<'a>(&'a self, places: &'a Places) -> Option<Turn<'a>> {
        let share = self.share.acquire().await.ok()?;
        let _head = self.head.lock().await;
        Some(Turn { _share: share, _place: places.0.acquire().await.ok()? })
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_quiet_queue_waits_for_one_request_of_each_flood() {
        let places = Places::default();
        let [first, second, quiet] = [(); 3].map(|()| Queue::default());
        let mut running = Vec::new();
        let mut waiting = Vec::new();
        for (flood, expected) in [(&first, MAX_REQUESTS_OF_QUEUE), (&second, MAX_REQUESTS)] {
            for _ in 0..200 {
                let mut wait = Box::pin(flood.wait(&places));
                match (&mut wait).now_or_never() {
                    Some(turn) => running.push(turn),
                    None => waiting.push(wait),
                }
            }
            assert_eq!(running.len(), expected);
        }
        let mut wait = Box::pin(quiet.wait(&places));
        assert!((&mut wait).now_or_never().is_none());
        running.truncate(MAX_REQUESTS - 2);
        assert!(wait.now_or_never().is_some());
    }
}
