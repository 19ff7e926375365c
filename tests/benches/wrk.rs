//! wrk as the clients. It is fast enough to keep nginx busy, which the benchmark's own clients are not.

use std::path::PathBuf;

use serde_json::Value;
use tokio::process::Command;
use toolgate_tests::{Rpc, World};

use crate::load::WINDOW;

const CONNECTIONS: usize = 32;

pub struct Wrk {
    script: PathBuf,
    requests: PathBuf,
    cpu: usize,
}

impl Wrk {
    /// It will send `requests` in rotation, from the CPU with this number.
    pub fn new(world: &World, requests: &[Rpc], cpu: usize) -> Self {
        let mut wire = Vec::new();
        for request in requests {
            wire.extend(request.on_the_wire());
            wire.push(0);
        }
        Self { script: world.write("wrk.lua", include_str!("wrk.lua")), requests: world.write("requests", wire), cpu }
    }

    /// Runs for one window, and returns the number of replies. Each must have status 200 and at least `min_length`.
    pub async fn run(&self, url: &str, min_length: usize) -> u32 {
        // wrk takes whole seconds.
        let seconds = WINDOW.as_secs_f64().ceil().max(1.0);
        let mut command = Command::new("taskset");
        command.args(["--cpu-list", &self.cpu.to_string(), "wrk", "--threads", "1", "--timeout", "30s"]);
        command.args(["--connections", &CONNECTIONS.to_string(), "--duration", &format!("{seconds}s")]);
        command.arg("--script").arg(&self.script).arg(url);
        command.arg("--").arg(&self.requests).arg(min_length.to_string());
        let output = command.kill_on_drop(true).output().await.unwrap();
        assert!(output.status.success(), "wrk failed: {output:?}");

        let printed = String::from_utf8(output.stdout).unwrap();
        let summary: Value = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
        let replies = summary["replies"].as_u64().unwrap();
        assert!(replies > 0 && summary["failures"] == 0, "wrong or missing replies from {url}: {summary}");
        replies.try_into().unwrap()
    }
}
