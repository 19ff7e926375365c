//! Everything that a gateway reports to, held together.

use std::sync::Arc;

use futures_util::future::OptionFuture;

use super::attempts::Attempts;
use super::audit::Audit;
use super::event::Event;
use super::export::Tracing;
use super::latencies::Latencies;
use super::recent::Recent;
use super::stats::Reloads;
use super::usage::Usage;

#[derive(Default)]
pub struct Telemetry {
    pub audit: Option<Audit>,
    /// Latencies are kept only when there is an admin listener to read them.
    pub latencies: Option<Latencies>,
    /// Recent calls are kept only when there is an admin listener to read them.
    pub recent: Option<Recent>,
    pub tracing: Option<Tracing>,
    pub usage: Option<Arc<Usage>>,
    pub reloads: Reloads,
    pub sign_ins: Attempts,
    pub refreshes: Attempts,
}

impl Telemetry {
    pub fn audit_event(&self, event: Event<'_>) {
        if let Some(audit) = &self.audit {
            audit.write_event(&event);
        }
    }

    /// `None` while usage is not counted.
    pub fn usage(&self) -> Option<&Usage> {
        self.usage.as_deref().filter(|usage| usage.is_on())
    }

    /// Sends the spans and the usage that are still waiting. The runtime must still be running for that.
    pub async fn send_remaining(&self) {
        let spans = OptionFuture::from(self.tracing.as_ref().map(Tracing::flush));
        tokio::join!(spans, OptionFuture::from(self.usage().map(Usage::finish)));
    }

    /// Blocks until every audit record so far is written.
    pub fn flush(&self) {
        if let Some(audit) = &self.audit {
            audit.flush();
        }
    }
}
