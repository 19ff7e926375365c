//! Slow calls: as tasks, and with progress for a client that waits.

mod approvals;
mod progress;
mod replicas;
mod slow_calls;
mod support;
