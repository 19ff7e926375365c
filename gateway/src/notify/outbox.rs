//! The notifications that are yet to be delivered. They are kept in memory, by the replica that made them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolgate_core::caller::now;

use super::webhook::{Undelivered, Webhook};
use crate::telemetry::Stats;

/// One server gets at most half of the room that the others leave.
const MAX_WAITING: usize = 1024;
/// Each takes a connection.
const MAX_SENDING_PER_SERVER: usize = 2;
/// The seconds before each retry.
const BACKOFF: [u64; 7] = [1, 5, 30, 120, 600, 1800, 3600];

pub struct Notification {
    pub server: Arc<str>,
    pub stats: Arc<Stats>,
    pub webhook: Arc<Webhook>,
    /// The same in every attempt, so that a receiver can tell a repeat.
    pub id: String,
    pub body: Bytes,
    /// When it is of no more use, in seconds since 1970.
    pub expires_at: u64,
}

impl Notification {
    fn report_loss(&self, cause: &str) {
        self.stats.notifications_lost.fetch_add(1, Relaxed);
        tracing::warn!(server = &*self.server, "a notification was not delivered: {cause}");
    }
}

pub struct Outbox {
    state: Mutex<State>,
    tasks: TaskTracker,
    closing: CancellationToken,
}

#[derive(Default)]
struct State {
    waiting: usize,
    shares: HashMap<Arc<str>, Share>,
}

struct Share {
    waiting: usize,
    sending: Arc<Semaphore>,
}

impl Outbox {
    /// A shutdown waits for the attempts under way, which are among `tasks`. After `closing`, nothing is retried.
    pub fn new(tasks: TaskTracker, closing: CancellationToken) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), tasks, closing })
    }

    /// Returns at once.
    pub fn send(self: &Arc<Self>, notification: Notification) {
        let Some(sending) = self.state.lock().take_place(&notification.server) else {
            return notification.report_loss("too many are waiting");
        };
        let outbox = self.clone();
        self.tasks.spawn(async move {
            if let Err(cause) = outbox.deliver(&notification, &sending).await {
                notification.report_loss(&cause);
            }
            outbox.state.lock().free_place(&notification.server);
        });
    }

    async fn deliver(&self, notification: &Notification, sending: &Semaphore) -> Result<(), String> {
        let mut backoff = BACKOFF.into_iter();
        loop {
            let turn = tokio::select! {
                biased;
                turn = sending.acquire() => turn,
                () = self.closing.cancelled() => return Err("the gateway is stopping".to_owned()),
            };
            let cause = match notification.webhook.post(&notification.id, &notification.body).await {
                Ok(()) => return Ok(()),
                Err(Undelivered::ForGood(cause)) => return Err(cause),
                Err(Undelivered::ForNow(cause)) => cause,
            };
            drop(turn);
            let Some(seconds) = backoff.next().filter(|seconds| now() + seconds < notification.expires_at) else {
                return Err(cause);
            };
            tracing::info!(server = &*notification.server, "a notification will be sent again: {cause}");
            // The jitter spreads the retries that one outage has caused.
            let wait = Duration::from_secs(seconds).mul_f64(1.0 - fastrand::f64() / 4.0);
            if self.closing.run_until_cancelled(tokio::time::sleep(wait)).await.is_none() {
                return Err(cause);
            }
        }
    }
}

impl State {
    /// A server with none waiting has a reserve, which a few floods cannot fill.
    fn take_place(&mut self, server: &Arc<str>) -> Option<Arc<Semaphore>> {
        let has_room = match self.shares.get(server) {
            Some(share) => share.waiting + self.waiting < MAX_WAITING,
            None => self.waiting < 2 * MAX_WAITING,
        };
        if !has_room {
            return None;
        }
        let first = || Share { waiting: 0, sending: Semaphore::new(MAX_SENDING_PER_SERVER).into() };
        let share = self.shares.entry(server.clone()).or_insert_with(first);
        share.waiting += 1;
        self.waiting += 1;
        Some(share.sending.clone())
    }

    fn free_place(&mut self, server: &str) {
        let Some(share) = self.shares.get_mut(server) else { return };
        share.waiting -= 1;
        self.waiting -= 1;
        if share.waiting == 0 {
            self.shares.remove(server);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floods_at_many_servers_leave_room_for_another_and_give_their_places_back() {
        let mut state = State::default();
        let noisy: Vec<Arc<str>> = (0..20).map(|number| format!("noisy-{number}").into()).collect();
        let taken: Vec<usize> = noisy.iter().map(|id| std::iter::from_fn(|| state.take_place(id)).count()).collect();
        assert_eq!(taken[..2], [MAX_WAITING / 2, MAX_WAITING / 4]);
        assert!(state.take_place(&"quiet".into()).is_some());
        for (id, count) in noisy.iter().zip(taken) {
            (0..count).for_each(|_| state.free_place(id));
        }
        assert_eq!((state.waiting, state.shares.len()), (1, 1));
    }
}
