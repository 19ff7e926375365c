//! The command line, on large configurations.

use std::fs::File;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use toolgate_tests::{World, binary};

use crate::process::{CpuMark, Process};
use crate::report::{Report, Row, size, time};
use crate::serving::{CONFIG_FILE, config};
use crate::tenants::Tenants;
use crate::tenants::Tenants::{Alike, Curated, OwnSpecs};

const CONFIGURATIONS: &[(Tenants, usize)] =
    &[(Alike(10_000), 1), (Alike(1000), 1000), (Alike(1000), 10_000), (Curated(1000), 1000), (OwnSpecs(50), 1000)];

/// The arguments, and what the output must hold.
const COMMANDS: [(&[&str], &str); 4] = [
    (&["check"], " 0 skipped"),
    (&["tools", "--server", "t0"], "getItem"),
    (&["lock"], "toolgate.lock: "),
    (&["diff"], "1 server different"),
];

pub async fn table(report: &mut Report) {
    report.table("Commands", &["`check`", "`tools`", "`lock`", "`diff`", "Peak memory", "Lock file"]);
    for (tenants, count) in CONFIGURATIONS {
        report.row(&tenants.describe(*count), run(*tenants, *count)).await;
    }
}

/// The times are CPU time. For `diff`, one tool of one tenant has a new description.
async fn run(tenants: Tenants, count: usize) -> Row {
    let world = World::new().await;
    let mut servers = tenants.servers(&world, count);
    world.write(CONFIG_FILE, config(&world, servers.clone(), json!({})));
    let (mut cells, mut peak) = (Vec::new(), 0);
    for (arguments, expected) in COMMANDS {
        if arguments == ["diff"] {
            servers["t0"]["sources"][0]["overrides"] = json!({"getItem": {"description": "Changed."}});
            world.write(CONFIG_FILE, config(&world, servers.take(), json!({})));
        }
        let (cpu, memory, output) = measure(&world, arguments);
        assert!(output.contains(expected), "{arguments:?} printed: {output:.600}");
        cells.push(time(cpu));
        peak = peak.max(memory);
    }
    cells.extend([peak, world.folder().join("toolgate.lock").metadata().unwrap().len() as usize].map(size));
    Ok(cells)
}

/// A command's CPU time, its peak memory and its output.
fn measure(world: &World, arguments: &[&str]) -> (Duration, usize, String) {
    let path = world.folder().join("output");
    let (output, mut command) = (File::create(&path).unwrap(), Command::new(binary()));
    command.current_dir(world.folder()).args(arguments).args(["--config", CONFIG_FILE]);
    let mut child = command.stderr(output.try_clone().unwrap()).stdout(output).spawn().unwrap();
    let (process, deadline, mut peak) = (Process(child.id()), Instant::now() + Duration::from_secs(120), 0);
    while !process.has_ended() && Instant::now() < deadline {
        peak = process.peak_memory().unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    let cpu = process.cpu_since(&CpuMark::default());
    child.kill().and_then(|()| child.wait()).unwrap();
    (cpu, peak, std::fs::read_to_string(path).unwrap())
}
