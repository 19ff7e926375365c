//! Everything that a gateway reports to, held together.

use super::attempts::Attempts;
use super::audit::Audit;
use super::event::Event;
use super::export::Tracing;
use super::latencies::Latencies;
use super::recent::Recent;
use super::stats::Reloads;

#[derive(Default)]
pub struct Telemetry {
    pub audit: Option<Audit>,
    /// Latencies are kept only when there is an admin listener to read them.
    pub latencies: Option<Latencies>,
    /// Recent calls are kept only when there is an admin listener to read them.
    pub recent: Option<Recent>,
    pub tracing: Option<Tracing>,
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

    /// Exports the spans that are still waiting. The runtime must still be running for that.
    pub async fn send_traces(&self) {
        if let Some(tracing) = &self.tracing {
            tracing.flush().await;
        }
    }

    /// Blocks until every audit record so far is written.
    pub fn flush(&self) {
        if let Some(audit) = &self.audit {
            audit.flush();
        }
    }
}
