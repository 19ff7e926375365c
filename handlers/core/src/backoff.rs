//! How long to wait before asking a service again.

use std::time::Duration;

/// Varies `delay` by up to 15% either way, so that replicas and tenants do not all ask at once.
pub fn with_jitter(delay: Duration) -> Duration {
    delay.mul_f64(0.85 + 0.3 * fastrand::f64())
}

/// Exponential backoff: each delay is twice the one before, up to a maximum.
#[derive(Clone, Copy)]
pub struct Backoff {
    next: Duration,
    max: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, max: Duration) -> Self {
        Self { next: first, max }
    }

    /// Returns the delay before the next attempt, and doubles it for the one after.
    pub fn next_delay(&mut self) -> Duration {
        let delay = self.next;
        self.next = delay.saturating_mul(2).min(self.max);
        delay
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_maximum() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
        assert_eq!([(); 5].map(|()| backoff.next_delay().as_secs()), [1, 2, 4, 5, 5]);
    }
}
