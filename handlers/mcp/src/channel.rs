//! A session of the HTTP+SSE transport, as those who send in it see it.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::health::Health;

/// Dropping this closes the stream, which ends the session.
pub(crate) struct SseChannel {
    /// Where messages are posted. Whoever knows it can send in the session.
    pub endpoint: String,
    pub closed: CancellationToken,
    pub health: Arc<Health>,
    /// When a message was last posted.
    pub used_at: Mutex<Instant>,
}

impl Drop for SseChannel {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}
