//! The time and memory from the start of the process until every server is loaded.

use std::time::Instant;

use toolgate_tests::World;

use crate::plan::{KIB, answer};
use crate::process::{CpuMark, Process};
use crate::report::{Report, Row, size, time};
use crate::serving::{CONFIG_FILE, Client, config, prepare, start};
use crate::specs::item;
use crate::tenants::Tenants;
use crate::tenants::Tenants::{Curated, Identical, Overriding, OwnSpecs, Templated};

/// The kind of tenants, and how many there are.
const WORKLOADS: &[(Tenants, usize)] = &[
    (Identical(1000), 1),
    (Identical(10_000), 1),
    (Identical(1000), 1000),
    (Identical(1000), 10_000),
    (Templated(1000), 10_000),
    (Templated(1000), 100_000),
    (Curated(1000), 1000),
    (Curated(1000), 10_000),
    (Overriding(1000), 100),
    (Overriding(1000), 1000),
    (OwnSpecs(50), 100),
    (OwnSpecs(50), 1000),
];

pub async fn table(report: &mut Report) {
    report.table("Starting", &["Ready after", "CPU", "Memory", "Peak memory"]);
    for (tenants, count) in WORKLOADS {
        report.row(&tenants.describe(*count), run(*tenants, *count)).await;
    }
}

async fn run(tenants: Tenants, count: usize) -> Row {
    let world = World::new().await;
    answer(&world.api, &item(KIB));
    world.write(CONFIG_FILE, config(&world, tenants.servers(&world, count), tenants.settings(&world)));
    let started = Instant::now();
    let gateway = start(&world, None).await;
    let ready = started.elapsed();
    let process = Process(gateway.pid());
    let cpu = process.cpu_since(&CpuMark::default());
    prepare(&world, &gateway, tenants.read(count - 1), &Client::Modern).send(&gateway.http).await;
    Ok(vec![time(ready), time(cpu), size(process.memory()), size(process.peak_memory().unwrap())])
}
