//! Changing one tenant among many, while another is being called.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolgate_tests::{Rpc, World, eventually};

use crate::load::{IN_FLIGHT, WINDOW, drive, for_a_window, p99};
use crate::plan::{KIB, SERVER, answer};
use crate::process::Process;
use crate::report::{Report, Row, count, time};
use crate::serving::{CONFIG_FILE, Client, config, prepare, start};
use crate::specs::item;
use crate::tenants::Tenants;

const TENANTS: Tenants = Tenants::Identical(1000);

/// Where the tenants are defined.
#[derive(Clone, Copy)]
enum Layout {
    MainFile,
    ServersDir,
}

pub async fn table(report: &mut Report) {
    report.table("Reloading", &["Idle CPU per second", "Applied after", "CPU", "p99 before", "p99 during"]);
    for (name, layout) in [("the main file", Layout::MainFile), ("`servers_dir`", Layout::ServersDir)] {
        for tenants in [1000, 10_000] {
            report.row(&format!("One of {} tenants in {name}", count(tenants)), run(tenants, layout)).await;
        }
    }
}

async fn run(tenants: usize, layout: Layout) -> Row {
    let world = World::new().await;
    answer(&world.api, &item(KIB));
    let servers = TENANTS.servers(&world, tenants);
    write_configuration(&world, &servers, layout);
    let first_change = Change::prepare(&world, servers.clone(), layout, "first-change");
    let second_change = Change::prepare(&world, servers, layout, "second-change");

    let gateway = start(&world, None).await;
    let discover = gateway.rpc(SERVER, "server/discover", json!({})).token(&world.token(SERVER, json!({})));
    let read = prepare(&world, &gateway, TENANTS.read(1), &Client::Modern);
    let send = async |_| {
        world.api.take();
        read.send(&gateway.http).await
    };
    let p99_before = p99(drive(IN_FLIGHT, for_a_window(), &send).await);

    let process = Process(gateway.pid());
    let idle_time = Duration::from_secs(1).max(*WINDOW);
    let mark = process.cpu_mark();
    tokio::time::sleep(idle_time).await;
    let idle_cpu = process.cpu_since(&mark).div_f64(idle_time.as_secs_f64());

    let mark = process.cpu_mark();
    let applied_after = first_change.apply(&discover).await;
    let cpu = process.cpu_since(&mark);

    let is_applied = Cell::new(false);
    let (latencies, ()) = tokio::join!(drive(IN_FLIGHT, |_| !is_applied.get(), &send), async {
        second_change.apply(&discover).await;
        is_applied.set(true);
    });
    Ok(vec![time(idle_cpu), time(applied_after), time(cpu), time(p99_before), time(p99(latencies))])
}

fn write_configuration(world: &World, servers: &Value, layout: Layout) {
    match layout {
        Layout::MainFile => {
            world.write(CONFIG_FILE, config(world, servers.clone(), json!({})));
        }
        Layout::ServersDir => {
            for (id, server) in servers.as_object().unwrap() {
                world.write(&format!("servers/{id}.yaml"), server.to_string());
            }
            world.write(CONFIG_FILE, config(world, json!({}), json!({"servers_dir": "servers"})));
        }
    }
}

/// New `instructions` for the first tenant. The file is written in advance, so that the clients' thread only has to
/// rename it.
struct Change {
    instructions: &'static str,
    draft: PathBuf,
    destination: PathBuf,
}

impl Change {
    fn prepare(world: &World, mut servers: Value, layout: Layout, instructions: &'static str) -> Self {
        servers[SERVER]["instructions"] = instructions.into();
        let text = match layout {
            Layout::MainFile => config(world, servers, json!({})),
            Layout::ServersDir => servers[SERVER].to_string(),
        };
        let destination = match layout {
            Layout::MainFile => world.folder().join(CONFIG_FILE),
            Layout::ServersDir => world.folder().join(format!("servers/{SERVER}.yaml")),
        };
        Self { instructions, draft: world.write(instructions, text), destination }
    }

    /// Returns the time until `discover` shows the change.
    async fn apply(&self, discover: &Rpc) -> Duration {
        let started = Instant::now();
        std::fs::rename(&self.draft, &self.destination).unwrap();
        let is_applied = async || discover.clone().await.result()["instructions"] == self.instructions;
        eventually("the change applies", is_applied).await;
        started.elapsed()
    }
}
