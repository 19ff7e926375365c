//! What the gateway tells its operators: the log, the audit log, and the numbers behind the metrics.

mod audit;
mod export;
pub mod log;
mod recent;
mod record;
mod sink;
mod stats;
pub mod trace;

pub use audit::Audit;
pub use export::Tracing;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
pub use recent::Recent;
pub use record::{CallRecord, Outcome};
pub use sink::Destination;
pub use stats::{Place, Reloads, Stats};

pub struct Telemetry {
    pub audit: Option<Audit>,
    /// Kept only when there is an admin listener to read them.
    pub latencies: Option<Latencies>,
    /// Likewise.
    pub recent: Option<Recent>,
    pub tracing: Option<Tracing>,
    pub reloads: Reloads,
}

/// Over all servers. A histogram for each of ten thousand would make a scrape enormous.
pub struct Latencies {
    pub gateway: Histogram,
    pub upstream: Histogram,
}

impl Default for Latencies {
    fn default() -> Self {
        Self {
            gateway: Histogram::new(exponential_buckets(0.000_025, 2.0, 16)),
            upstream: Histogram::new(exponential_buckets(0.001, 2.0, 16)),
        }
    }
}

impl Telemetry {
    /// Exports the spans that are still waiting, for which the runtime is needed.
    pub async fn send_traces(&self) {
        if let Some(tracing) = &self.tracing {
            tracing.flush().await;
        }
    }

    /// Blocks until all that has been recorded is written.
    pub fn flush(&self) {
        self.audit.iter().for_each(Audit::flush);
    }
}
