//! Giving an upstream that keeps failing a rest.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Failure;

const FAILURES_IN_A_ROW: u32 = 10;
const REST: Duration = Duration::from_secs(2);

/// One for each source, so that one server's failures never shut another out.
#[derive(Default)]
pub(super) struct Breaker {
    failures: AtomicU32,
    next_trial: Mutex<Option<Instant>>,
}

impl Breaker {
    /// While the upstream rests, one call in each period is let through to try it.
    pub fn admit(&self) -> Result<(), String> {
        if self.failures.load(Ordering::Relaxed) < FAILURES_IN_A_ROW {
            return Ok(());
        }
        let (mut next_trial, now) = (self.next_trial.lock(), Instant::now());
        if next_trial.is_some_and(|trial| now < trial) {
            return Err(
                "The API keeps failing and is being given a rest. Nothing was sent. Try again in a few seconds.".into(),
            );
        }
        *next_trial = Some(now + REST);
        Ok(())
    }

    pub fn record(&self, outcome: Result<StatusCode, &Failure>, server: &str) {
        // A 500 is left out: one caller's bad arguments can cause any number of them.
        let has_failed = match outcome {
            Ok(status) => matches!(status.as_u16(), 502..=504),
            // Any caller can cause this, and the upstream has not been tried.
            Err(Failure::Unsendable(_)) => return,
            Err(failure) => matches!(failure, Failure::Unreachable(_) | Failure::Broken(_) | Failure::TimedOut(_)),
        };
        if !has_failed {
            if self.failures.load(Ordering::Relaxed) > 0
                && self.failures.swap(0, Ordering::Relaxed) >= FAILURES_IN_A_ROW
            {
                tracing::info!(server, "the upstream answers again");
            }
        } else if self.failures.fetch_add(1, Ordering::Relaxed) + 1 == FAILURES_IN_A_ROW {
            *self.next_trial.lock() = Some(Instant::now() + REST);
            tracing::warn!(server, "the upstream failed {FAILURES_IN_A_ROW} times in a row, so it is given a rest");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_resting_upstream_gets_one_trial_in_each_period_until_it_answers() {
        let breaker = Breaker::default();
        for _ in 0..FAILURES_IN_A_ROW {
            assert!(breaker.admit().is_ok());
            breaker.record(Ok(StatusCode::BAD_GATEWAY), "s");
        }
        assert!(breaker.admit().is_err());
        tokio::time::advance(REST).await;
        assert!(breaker.admit().is_ok() && breaker.admit().is_err());
        breaker.record(Ok(StatusCode::NOT_FOUND), "s");
        assert!(breaker.admit().is_ok() && breaker.admit().is_ok());
    }
}
