//! Keeping the tools of an upstream MCP server listed, and a child process running.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::watch;
use toolgate_handlers::mcp::{ListKind, McpHandler};

use super::{Event, Events};

const RETRY: Duration = Duration::from_secs(2);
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
        let is_per_caller = handler.is_per_caller();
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
    // Woken by a change, it takes the listing that a caller has just fetched.
    let mut good_for = Duration::ZERO;
    while let Some(slot) = slot.upgrade() {
        let listed = slot.handler.list(ListKind::Tools, None, good_for).await;
        let outcome = listed.map(|listed| listed.tools.as_ref().map_or(0, |tools| tools.id()));
        let pause = if outcome.is_ok() { refresh } else { refresh.min(RETRY) };
        if slot.state.borrow().outcome.as_ref() != Some(&outcome) {
            slot.state.send_modify(|state| *state = State { outcome: Some(outcome), version: state.version + 1 });
            events.send(Event::SpecChanged);
        }
        let has_failed = slot.error().is_some();
        drop(slot);
        tokio::time::sleep(if has_failed { pause } else { SHORTEST_PAUSE }).await;
        let wait = if has_failed { Duration::ZERO } else { pause.mul_f64(0.85 + 0.3 * fastrand::f64()) };
        good_for = if tokio::time::timeout(wait, changes.changed()).await.is_ok() && !has_failed {
            refresh
        } else {
            Duration::ZERO
        };
    }
}
