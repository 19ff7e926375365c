//! Waiting for feeds, on the supervisor's own thread.

use std::time::Duration;

use foldhash::HashSet;
use futures_util::future::join_all;
use tokio_util::task::AbortOnDropHandle;

use super::tracked::Tracked;
use crate::load::feeds::Feed;

const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(3);

/// How long the supervisor waits for specs and upstreams to be tried, and for servers to be built.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// While servers are being served, whose restrictions must not wait for another.
    Brief,
    /// At startup: briefly for what others control, and without a limit for the operator's own files.
    ForOwnFiles,
    Unlimited,
}

/// The feeds of `servers`, each once. Thousands of servers may share one spec.
pub fn distinct_feeds<'a>(servers: impl Iterator<Item = &'a Tracked>) -> Vec<&'a Feed> {
    let mut seen = HashSet::default();
    servers.flat_map(Tracked::feeds).filter(|feed| seen.insert(std::ptr::from_ref(*feed))).collect()
}

/// Gives running feeds time to load a change of their files. A server and its spec often change together, as in one
/// ConfigMap, and the new rules may be wrong for the old tools.
pub async fn catch_up(feeds: &[&Feed]) {
    wait_at_most(CATCH_UP_TIMEOUT, join_all(feeds.iter().map(|feed| feed.caught_up()))).await;
}

pub async fn wait_at_most(timeout: Duration, work: impl Future) {
    // The timer runs in a task, because polling one from another thread panics once the runtime is shutting down.
    let timer = async { AbortOnDropHandle::new(tokio::spawn(tokio::time::sleep(timeout))).await };
    tokio::select! {
        biased;
        _ = work => {}
        _ = timer => {}
    }
}
