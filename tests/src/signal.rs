//! Sending signals to the processes that a test started.

use std::process::Command;

/// Sends the signal with a name such as `TERM` or `HUP`.
pub fn signal(pid: u32, name: &str) {
    let status = Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().unwrap();
    assert!(status.success());
}
