//! A circuit breaker, which stops calls to an upstream that keeps failing.
//!
//! While it is *closed*, every call passes. A run of failures makes it *open*, and calls are refused at once. After
//! each [`OPEN_PERIOD`] it is *half-open*: one call passes as a probe. Any healthy reply closes it again.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use tokio::time::Instant;
use toolgate_core::failure::{Blame, Classify};

use crate::failure::Failure;

/// This many failures in a row open the breaker.
const FAILURE_THRESHOLD: u32 = 10;
const OPEN_PERIOD: Duration = Duration::from_secs(2);

/// The breaker refused a call. The text is for the model.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("The API keeps failing, so its circuit breaker is open. Nothing was sent. Try again in a few seconds.")]
pub struct CircuitOpen {
    pub(crate) until_probe: Duration,
}

/// Each source has its own, so that one server's failures never shut another out.
#[derive(Default)]
pub(crate) struct CircuitBreaker {
    consecutive_failures: AtomicU32,
    next_probe: Mutex<Option<Instant>>,
}

/// What the outcome of one request says about the upstream.
enum Health {
    Healthy,
    Failing,
    Unknown,
}

impl Health {
    fn of(outcome: Result<StatusCode, &Failure>) -> Self {
        match outcome {
            // A 500 is left out: one caller's bad arguments can cause any number of them.
            Ok(StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE | StatusCode::GATEWAY_TIMEOUT) => {
                Self::Failing
            }
            Ok(_) => Self::Healthy,
            // Any caller can cause such a failure, and the upstream has not been tried.
            Err(failure) if failure.blame() != Blame::Upstream => Self::Unknown,
            Err(failure) if failure.is_outage() => Self::Failing,
            // The reply is of no use, but the upstream did send one.
            Err(_) => Self::Healthy,
        }
    }
}

impl CircuitBreaker {
    pub fn admit(&self) -> Result<(), CircuitOpen> {
        let is_closed = self.consecutive_failures.load(Ordering::Relaxed) < FAILURE_THRESHOLD;
        if is_closed {
            return Ok(());
        }
        let mut next_probe = self.next_probe.lock();
        let now = Instant::now();
        if let Some(probe_at) = *next_probe
            && now < probe_at
        {
            return Err(CircuitOpen { until_probe: probe_at - now });
        }
        // The breaker is half-open, and this call is its probe.
        *next_probe = Some(now + OPEN_PERIOD);
        Ok(())
    }

    pub fn record(&self, outcome: Result<StatusCode, &Failure>, server: &str) {
        match Health::of(outcome) {
            Health::Healthy => self.record_success(server),
            Health::Failing => self.record_failure(server),
            Health::Unknown => {}
        }
    }

    fn record_success(&self, server: &str) {
        // Reading first spares the usual call a write to memory that all threads share.
        if self.consecutive_failures.load(Ordering::Relaxed) == 0 {
            return;
        }
        let was_open = self.consecutive_failures.swap(0, Ordering::Relaxed) >= FAILURE_THRESHOLD;
        if was_open {
            tracing::info!(server, "the upstream answers again");
        }
    }

    fn record_failure(&self, server: &str) {
        let earlier_failures = self.consecutive_failures.fetch_add(1, Ordering::Relaxed);
        if earlier_failures == FAILURE_THRESHOLD - 1 {
            *self.next_probe.lock() = Some(Instant::now() + OPEN_PERIOD);
            tracing::warn!(
                server,
                "the upstream failed {FAILURE_THRESHOLD} times in a row, so its circuit breaker is open"
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use toolgate_core::settings::Size;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_open_breaker_admits_one_probe_in_each_period_until_the_upstream_answers() {
        let breaker = CircuitBreaker::default();
        for _ in 0..FAILURE_THRESHOLD {
            assert!(breaker.admit().is_ok());
            breaker.record(Ok(StatusCode::BAD_GATEWAY), "s");
        }
        assert!(breaker.admit().is_err());

        tokio::time::advance(OPEN_PERIOD).await;
        assert!(breaker.admit().is_ok());
        assert!(breaker.admit().is_err());

        breaker.record(Ok(StatusCode::NOT_FOUND), "s");
        assert!(breaker.admit().is_ok());
        assert!(breaker.admit().is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_that_the_caller_caused_neither_opens_nor_closes_the_breaker() {
        let breaker = CircuitBreaker::default();
        for _ in 0..FAILURE_THRESHOLD {
            assert!(breaker.admit().is_ok());
            breaker.record(Err(&Failure::Unreachable(String::new())), "s");
            breaker.record(Err(&Failure::Unsendable(String::new())), "s");
        }
        assert!(breaker.admit().is_err());

        breaker.record(Err(&Failure::TooLarge(Size::mebibytes(1))), "s");
        assert!(breaker.admit().is_ok());
    }
}
