//! Keeping the tools of a handler listed. For a child process, that also keeps it running.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use toolgate_core::backoff::{Backoff, with_jitter};
use toolgate_core::handler::ToolListing;
use toolgate_core::settings::ConfigError;
use toolgate_core::{BoxFuture, Handler};

use super::feed::{Attempt, Follower, Reporter};

const BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(8));
/// A server that keeps announcing changes is still listed at most this often.
const MIN_PAUSE: Duration = Duration::from_millis(250);

pub struct ListingFollower {
    pub handler: Arc<dyn Handler>,
    /// Tells when the handler's tools have changed, or may have.
    pub changes: watch::Receiver<()>,
    /// How often they are listed when it does not.
    pub refresh: Duration,
}

impl Follower for ListingFollower {
    fn is_remote(&self) -> bool {
        true
    }

    fn follow(self: Arc<Self>, reporter: Reporter, _hangups: watch::Receiver<()>) -> BoxFuture<'static, ()> {
        if self.handler.tool_listing() == ToolListing::PerCaller {
            // There is nothing to list until a caller comes.
            reporter.report(Attempt::SameTools);
            return Box::pin(async {});
        }
        Box::pin(self.keep_listed(reporter))
    }
}

impl ListingFollower {
    async fn keep_listed(self: Arc<Self>, reporter: Reporter) {
        let mut changes = self.changes.clone();
        let mut backoff = BACKOFF;
        let mut max_age = Duration::ZERO;
        let mut reported_id = None;
        loop {
            if let Err(error) = self.handler.refresh_tools(None, max_age).await {
                reporter.report(Attempt::Failed(ConfigError::transient(error.to_string())));
                tokio::time::sleep(with_jitter(backoff.next_delay().min(self.refresh))).await;
                changes.mark_unchanged();
                max_age = Duration::ZERO;
                continue;
            }
            let id = self.handler.tools_for(None).map(|tools| tools.id());
            reporter.report(if id == reported_id { Attempt::SameTools } else { Attempt::NewTools });
            reported_id = id;
            backoff = BACKOFF;

            tokio::time::sleep(MIN_PAUSE).await;
            let has_changed = tokio::time::timeout(with_jitter(self.refresh), changes.changed()).await.is_ok();
            // After a change, a listing that a caller has just fetched is good enough.
            max_age = if has_changed { self.refresh } else { Duration::ZERO };
        }
    }
}
