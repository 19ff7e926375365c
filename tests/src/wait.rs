//! How long tests wait, and waiting for a condition.

use std::time::{Duration, Instant};

/// The timeout of each wait. It is long enough for a busy machine, and a test that passes never reaches it.
pub const TIMEOUT: Duration = Duration::from_secs(30);
/// Longer than any test.
pub const FOREVER: Duration = Duration::from_secs(3600);
/// The timeout of a whole program that a test runs.
pub(crate) const PROGRAM_TIMEOUT: Duration = TIMEOUT.saturating_mul(4);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Waits until `holds`, and fails the test with `what` if it never does.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + TIMEOUT;
    while !holds().await {
        assert!(Instant::now() < deadline, "still not so: {what}");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
