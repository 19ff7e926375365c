//! Keeping an I/O worker free for other tasks, however fast or large a server's messages are.

use bytes::Bytes;
use toolgate_core::memory::run_blocking;

use crate::error::McpError;

const BYTES_PER_TURN: usize = 64 << 10;
/// What handling a chunk or a message costs however short it is, in bytes.
const STEP_COST: usize = 512;

/// Runs `read` on a blocking thread if `text` is more than a turn's work.
pub(crate) async fn read_aside<T: Send + 'static>(
    text: Bytes,
    read: impl FnOnce(&Bytes) -> T + Send + 'static,
) -> Result<T, McpError> {
    if text.len() <= BYTES_PER_TURN {
        return Ok(read(&text));
    }
    run_blocking(move || read(&text)).await.map_err(|_| McpError::Malformed("a message that cannot be read"))
}

/// The work that a loop has done since it last yielded.
#[derive(Default)]
pub(crate) struct Pace(usize);

impl Pace {
    pub fn count(&mut self, bytes: usize) {
        self.0 += bytes + STEP_COST;
    }

    /// Yielding also lets a timeout around the loop fire.
    pub async fn yield_if_due(&mut self) {
        if self.0 >= BYTES_PER_TURN {
            self.0 = 0;
            tokio::task::yield_now().await;
        }
    }
}
