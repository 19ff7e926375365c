//! Keeping the tools of an upstream MCP server listed, and a child process running.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::watch;
use toolgate_core::Handler;
use toolgate_core::backoff::{Backoff, with_jitter};
use toolgate_core::handler::ToolListing;
use toolgate_mcp::McpHandler;

use super::{Event, Events};

const RETRIES: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(8));
/// A server that keeps announcing changes is still listed at most this often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Default, PartialEq)]
struct State {
    /// The id of the tools that were last listed, or why the latest listing failed.
    outcome: Option<Result<u64, String>>,
    version: u64,
}

pub struct UpstreamSlot {
    pub handler: Arc<McpHandler>,
    state: watch::Sender<State>,
}

impl UpstreamSlot {
    pub fn start(handler: McpHandler, refresh: Duration, events: Events) -> Arc<Self> {
        let is_per_caller = handler.tool_listing() == ToolListing::PerCaller;
        let state = watch::Sender::new(State { outcome: None, version: is_per_caller.into() });
        let slot = Arc::new(Self { handler: handler.into(), state });
        if !is_per_caller {
            tokio::spawn(keep_listed(Arc::downgrade(&slot), slot.handler.tool_changes(), refresh, events));
        }
        slot
    }

    /// Zero until the first attempt has ended.
    pub fn version(&self) -> u64 {
        self.state.borrow().version
    }

    pub fn error(&self) -> Option<String> {
        self.state.borrow().outcome.clone()?.err()
    }

    pub async fn tried(&self) {
        let _ = self.state.subscribe().wait_for(|state| state.version > 0).await;
    }
}

async fn keep_listed(slot: Weak<UpstreamSlot>, mut changes: watch::Receiver<()>, refresh: Duration, events: Events) {
    let (mut good_for, mut retries) = (Duration::ZERO, RETRIES);
    while let Some(slot) = slot.upgrade() {
        let listed = slot.handler.refresh_tools(None, good_for).await;
        let outcome = listed.map(|()| slot.handler.tools().id()).map_err(|error| error.to_string());
        let has_failed = outcome.is_err();
        if slot.state.borrow().outcome.as_ref() != Some(&outcome) {
            slot.state.send_modify(|state| *state = State { outcome: Some(outcome), version: state.version + 1 });
            events.send(Event::SpecChanged);
        }
        drop(slot);
        if has_failed {
            tokio::time::sleep(with_jitter(retries.pause().min(refresh))).await;
            changes.mark_unchanged();
            good_for = Duration::ZERO;
        } else {
            tokio::time::sleep(SHORTEST_PAUSE).await;
            // Woken by a change, it takes the listing that a caller has just fetched.
            let is_woken = tokio::time::timeout(with_jitter(refresh), changes.changed()).await.is_ok();
            (good_for, retries) = (if is_woken { refresh } else { Duration::ZERO }, RETRIES);
        }
    }
}
