//! Work that one task does on behalf of all that need it, such as a handshake. They share its failure too.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// An attempt that follows a failure this closely gets the same error, without doing the work.
const FAILURE_TTL: Duration = Duration::from_secs(1);

pub(crate) struct SingleFlight<E> {
    /// The task that is doing the work holds this.
    in_flight: tokio::sync::Mutex<()>,
    last_failure: Mutex<Option<FailedAttempt<E>>>,
}

struct FailedAttempt<E> {
    at: Instant,
    error: E,
}

impl<E> Default for SingleFlight<E> {
    fn default() -> Self {
        Self { in_flight: Default::default(), last_failure: Mutex::new(None) }
    }
}

impl<E: Clone> SingleFlight<E> {
    /// Waits for any attempt in flight. Then does `work`, unless `cached` has its result or it has only just failed.
    pub async fn run<T>(
        &self,
        cached: impl FnOnce() -> Option<T>,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let _in_flight = self.in_flight.lock().await;
        if let Some(value) = cached() {
            return Ok(value);
        }
        if let Some(error) = self.recent_error() {
            return Err(error);
        }
        let outcome = work.await;
        *self.last_failure.lock() = match &outcome {
            Ok(_) => None,
            Err(error) => Some(FailedAttempt { at: Instant::now(), error: error.clone() }),
        };
        outcome
    }

    /// The last error, while the work is being tried again. A server that hangs is not worth waiting for twice.
    pub fn error_being_retried(&self) -> Option<E> {
        let is_idle = self.in_flight.try_lock().is_ok();
        if is_idle {
            return None;
        }
        self.last_failure.lock().as_ref().map(|failure| failure.error.clone())
    }

    fn recent_error(&self) -> Option<E> {
        match &*self.last_failure.lock() {
            Some(failure) if failure.at.elapsed() < FAILURE_TTL => Some(failure.error.clone()),
            _ => None,
        }
    }
}
