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
use crate::tenants::Tenants::{Curated, Identical, OwnSpecs};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);

/// The kind of tenants, and how many there are.
const CONFIGURATIONS: &[(Tenants, usize)] = &[
    (Identical(10_000), 1),
    (Identical(1000), 1000),
    (Identical(1000), 10_000),
    (Curated(1000), 1000),
    (OwnSpecs(50), 1000),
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
    let check = measure(&world, &["check"], " 0 skipped");
    let tools = measure(&world, &["tools", "--server", "t0"], "getItem");
    let lock = measure(&world, &["lock"], "toolgate.lock: ");

    servers["t0"]["sources"][0]["overrides"] = json!({"getItem": {"description": "Changed."}});
    world.write(CONFIG_FILE, config(&world, servers, json!({})));
    let diff = measure(&world, &["diff"], "1 server different");

    let costs = [check, tools, lock, diff];
    let peak_memory = costs.iter().map(|cost| cost.peak_memory).max().unwrap();
    let lock_size = world.folder().join("toolgate.lock").metadata().unwrap().len() as usize;
    let mut cells: Vec<_> = costs.iter().map(|cost| time(cost.cpu)).collect();
    cells.push(size(peak_memory));
    cells.push(size(lock_size));
    Ok(cells)
}

struct Cost {
    cpu: Duration,
    peak_memory: usize,
}

/// Runs a command, whose output must contain `expected`.
fn measure(world: &World, arguments: &[&str], expected: &str) -> Cost {
    let output_path = world.folder().join("output");
    let output_file = File::create(&output_path).unwrap();
    let mut command = Command::new(binary());
    command.current_dir(world.folder()).args(arguments).args(["--config", CONFIG_FILE]);
    let mut child = command.stderr(output_file.try_clone().unwrap()).stdout(output_file).spawn().unwrap();

    // The peak memory cannot be read after the process has exited, so it is polled.
    let process = Process(child.id());
    let deadline = Instant::now() + COMMAND_TIMEOUT;
    let mut peak_memory = 0;
    while !process.has_exited() && Instant::now() < deadline {
        peak_memory = process.peak_memory().unwrap_or(peak_memory);
        std::thread::sleep(Duration::from_millis(5));
    }
    let cpu = process.cpu_since(&CpuMark::default());
    child.kill().unwrap();
    child.wait().unwrap();

    let output = std::fs::read_to_string(output_path).unwrap();
    assert!(output.contains(expected), "{arguments:?} printed: {output:.600}");
    Cost { cpu, peak_memory }
}
