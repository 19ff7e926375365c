//! Noticing an HTTP+SSE server that has one session for all.
//!
//! It names the same endpoint to each stream and answers only on the newest, so one caller's replies would reach another.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::channel::SseChannel;

/// What the streams of one source have been told.
#[derive(Default)]
pub(crate) struct Endpoints {
    newest: Mutex<Option<Newest>>,
    /// Two streams that were open together had different endpoints.
    are_distinct: AtomicBool,
    opening: tokio::sync::Mutex<()>,
}

struct Newest {
    endpoint: String,
    channel: Weak<SseChannel>,
    owner: Owner,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    Gateway,
    Caller,
}

impl Endpoints {
    /// Streams are opened one at a time for as long as each may replace the one before.
    pub async fn take_turn(&self) -> Option<tokio::sync::MutexGuard<'_, ()>> {
        if self.are_distinct.load(Ordering::Relaxed) {
            return None;
        }
        let turn = self.opening.lock().await;
        if self.are_distinct.load(Ordering::Relaxed) { None } else { Some(turn) }
    }

    /// Returns whether `channel` has replaced the stream before it, which is then closed.
    pub fn record(&self, channel: &Arc<SseChannel>, owner: Owner) -> bool {
        let newest = Newest { endpoint: channel.endpoint.clone(), channel: Arc::downgrade(channel), owner };
        let Some(previous) = self.newest.lock().replace(newest) else { return false };
        let is_same = previous.endpoint == channel.endpoint;
        match previous.channel.upgrade().filter(|open| !open.closed.is_cancelled()) {
            Some(open) if is_same => {
                open.closed.cancel();
                true
            }
            Some(_) => {
                self.are_distinct.store(true, Ordering::Relaxed);
                false
            }
            // The gateway's own was open a moment ago, so the server has ended it for the new one. The endpoint of a
            // caller's may just have been given out again.
            None => is_same && previous.owner == Owner::Gateway,
        }
    }
}
