//! Changing one tenant among many, while another is being called.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::json;
use toolgate_tests::{World, eventually};

use crate::load::{IN_FLIGHT, WINDOW, drive, for_a_window, p99};
use crate::plan::{KIB, SERVER, answer};
use crate::process::Process;
use crate::report::{Report, Row, count, time};
use crate::serving::{CONFIG_FILE, config, prepare, start};
use crate::specs::item;
use crate::tenants::Tenants;

const TENANTS: Tenants = Tenants::Alike(1000);

pub async fn table(report: &mut Report) {
    report.table("Reloading", &["Idle CPU a second", "Applied after", "CPU", "p99 before", "p99 during"]);
    for (place, has_folder) in [("the main file", false), ("`servers_dir`", true)] {
        for tenants in [1000, 10_000] {
            report.row(&format!("One of {} tenants in {place}", count(tenants)), run(tenants, has_folder)).await;
        }
    }
}

async fn run(tenants: usize, has_folder: bool) -> Row {
    let world = World::new().await;
    answer(&world.api, &item(KIB));
    let mut servers = TENANTS.servers(&world, tenants);
    if has_folder {
        for (id, server) in servers.as_object().unwrap() {
            world.write(&format!("servers/{id}.yaml"), server.to_string());
        }
        world.write(CONFIG_FILE, config(&world, json!({}), json!({"servers_dir": "servers"})));
    } else {
        world.write(CONFIG_FILE, config(&world, servers.clone(), json!({})));
    }
    // Written beforehand, so that the clients' thread has only to rename them.
    let drafts = ["first-change", "second-change"].map(|mark| {
        servers[SERVER]["instructions"] = mark.into();
        let text = if has_folder { servers[SERVER].to_string() } else { config(&world, servers.clone(), json!({})) };
        (mark, world.write(mark, text))
    });
    let changed_file = world.folder().join(if has_folder { "servers/t0.yaml" } else { CONFIG_FILE });

    let gateway = start(&world, None).await;
    let discover = gateway.rpc(SERVER, "server/discover", json!({})).token(&world.token(SERVER, json!({})));
    let apply = async |(mark, draft): &(&str, PathBuf)| {
        let started = Instant::now();
        std::fs::rename(draft, &changed_file).unwrap();
        eventually("the change applies", async || discover.clone().await.result()["instructions"] == *mark).await;
        started.elapsed()
    };
    let read = prepare(&world, &gateway, TENANTS.read(1), None);
    let send = async |_| {
        world.api.take();
        read.send(&gateway.http).await
    };
    let before = p99(drive(IN_FLIGHT, for_a_window(), &send).await);

    let (process, idle_time) = (Process(gateway.pid()), Duration::from_secs(1).max(*WINDOW));
    let mark = process.cpu_mark();
    tokio::time::sleep(idle_time).await;
    let idle = process.cpu_since(&mark).div_f64(idle_time.as_secs_f64());

    let mark = process.cpu_mark();
    let applied = apply(&drafts[0]).await;
    let cpu = process.cpu_since(&mark);

    let is_applied = Cell::new(false);
    let (during, ()) = tokio::join!(drive(IN_FLIGHT, |_| !is_applied.get(), &send), async {
        apply(&drafts[1]).await;
        is_applied.set(true);
    });
    Ok([idle, applied, cpu, before, p99(during)].map(time).into())
}
