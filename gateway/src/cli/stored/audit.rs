//! The audit line of a change that a command has made.

use crate::cli::serve;
use crate::config::AuditConfig;
use crate::load::Input;
use crate::telemetry::{Audit, Destination, Event};

/// Appends it to the gateway's audit file. A gateway's standard output is out of reach, so without a file the line
/// goes to this command's standard error. So it does if the file cannot be opened: the change has been made.
pub(super) fn record(input: &Input, event: Event<'_>) {
    let audit = serve::audit(input, Destination::Stderr).unwrap_or_else(|error| {
        tracing::error!("this change is not in the audit log: {error}");
        Audit::start(Destination::Stderr, AuditConfig::default()).ok()
    });
    if let Some(audit) = audit {
        audit.write_event(&event.with("os_user", os_user()));
        audit.flush();
    }
}

/// The id, since a name from the environment is whatever its user says.
#[cfg(unix)]
fn os_user() -> Option<String> {
    Some(rustix::process::getuid().as_raw().to_string())
}

#[cfg(not(unix))]
fn os_user() -> Option<String> {
    std::env::var("USERNAME").ok()
}
