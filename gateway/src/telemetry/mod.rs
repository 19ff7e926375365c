//! What the gateway tells its operators: the log, the audit log, traces, and the numbers behind the metrics.

mod attempts;
mod audit;
mod backlog;
mod destination;
mod event;
mod export;
mod latencies;
mod line;
pub mod log;
mod log_writer;
mod otlp;
mod outcome;
mod outputs;
mod recent;
mod record;
mod sink;
mod span_queue;
mod spans;
mod stats;
mod strangers;
pub mod trace;
mod usage;
mod variables;

pub use audit::{Approver, Attempt, Audit, arguments_for_audit};
pub use destination::Destination;
pub use event::{Action, Event};
pub use export::Tracing;
pub use latencies::Latencies;
pub use outcome::Outcome;
pub use outputs::Telemetry;
pub use recent::Recent;
pub use record::CallRecord;
pub use stats::Stats;
pub use usage::Usage;
