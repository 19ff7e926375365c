//! Running the TypeScript and Python programs of `tests/peers`. `.ci/tools` installs what they need.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tokio::process::Command;

use crate::wait::PROGRAM_TIMEOUT;

pub fn peer_path(script: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(script)
}

/// The command that runs a script. Its process is killed when the child is dropped.
pub fn peer(script: &str) -> Command {
    let mut command = Command::new(if script.ends_with(".py") { "python" } else { "node" });
    command.arg(peer_path(script)).env("PYTHONDONTWRITEBYTECODE", "1").kill_on_drop(true);
    command
}

/// Runs a script to its end with `input` as its one argument, and returns the JSON that it prints.
pub async fn run_peer(script: &str, input: &Value) -> Value {
    let mut command = peer(script);
    command.arg(input.to_string());
    let output = tokio::time::timeout(PROGRAM_TIMEOUT, command.output()).await.unwrap().unwrap();
    assert!(output.status.success(), "{script} failed: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}
