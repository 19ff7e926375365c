//! Work that one task does on behalf of all, such as a handshake, and whose failure answers for the others.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A failure answers for the attempts that follow it this closely.
const FAILURE_KEPT: Duration = Duration::from_secs(1);

pub(super) struct SingleFlight<E> {
    turn: tokio::sync::Mutex<()>,
    failure: Mutex<Option<(Instant, E)>>,
}

impl<E> Default for SingleFlight<E> {
    fn default() -> Self {
        Self { turn: Default::default(), failure: Mutex::new(None) }
    }
}

impl<E: Clone> SingleFlight<E> {
    /// Waits for its turn, and does `work` unless it is `done` by then or has only just failed.
    pub async fn take<T>(
        &self,
        done: impl FnOnce() -> Option<T>,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let _turn = self.turn.lock().await;
        let recent = self.failure.lock().clone().filter(|(when, _)| when.elapsed() < FAILURE_KEPT);
        if let Some(outcome) = done().map(Ok).or(recent.map(|(_, error)| Err(error))) {
            return outcome;
        }
        let outcome = work.await;
        *self.failure.lock() = outcome.as_ref().err().map(|error| (Instant::now(), error.clone()));
        outcome
    }

    /// The last failure, while the work is being tried again. A server that hangs is not worth waiting for twice.
    pub fn failure_being_retried(&self) -> Option<E> {
        self.turn.try_lock().err()?;
        self.failure.lock().clone().map(|(_, error)| error)
    }
}
