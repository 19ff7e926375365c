//! Tenants in the database: what one more costs, and starting with all of them.

use std::time::Instant;

use serde_json::json;
use toolgate_tests::{PUBLIC_URL, merged, with_admin};

use crate::engine::{ENGINES, Engine};
use crate::load::{IN_FLIGHT, drive, p99};
use crate::plan::{KIB, answer};
use crate::process::Process;
use crate::report::{Report, Row, count, size, time};
use crate::serving::{Client, prepare};
use crate::specs::item;
use crate::tenants::{Tenants, id};

const TEMPLATE: Tenants = Tenants::Templated(1000);
/// They are added one at a time.
const MORE: usize = 300;

pub async fn table(report: &mut Report) {
    let columns = ["Ready after", "Memory", "Peak memory", "CPU for one more", "p99 of one more"];
    report.table("Tenants in the database", &columns);
    for (name, engine) in ENGINES {
        for tenants in [100, 100_000] {
            report.row(&format!("{} tenants, {name}", count(tenants)), run(engine, tenants)).await;
        }
    }
}

async fn run(engine: Engine, tenants: usize) -> Row {
    let (world, _postgres) = engine.world().await?;
    answer(&world.api, &item(KIB));
    let management = json!({"management": {"auth": {"issuers": ["corp"], "claims": {"groups": "platform"}}}});
    let mut settings = with_admin(merged(TEMPLATE.settings(&world), management));
    settings["templates"]["t"]["server"]["auth"]["claims"] = json!({});
    let token = world.issuer.token(json!({"aud": format!("{PUBLIC_URL}/management"), "groups": "platform"}));
    let put = async |gateway: &toolgate_tests::Gateway, index: usize| {
        let url = format!("{}/api/tenants/{}", gateway.admin.as_ref().unwrap(), id(index));
        let body = json!({"template": "t", "values": {"customer": format!("c{index}")}});
        let started = Instant::now();
        let reply = gateway.http.put(url).bearer_auth(&token).body(body.to_string()).send().await.unwrap();
        assert_eq!(reply.status(), 201, "{:?}", reply.text().await);
        started.elapsed()
    };
    let first = world.gateway_with(json!({}), settings.clone()).await;
    drive(IN_FLIGHT, |index| index < tenants, async |index| put(&first, index).await).await;
    drop(first);

    let started = Instant::now();
    let gateway = world.gateway_with(json!({}), settings).await;
    let ready = started.elapsed();
    prepare(&world, &gateway, TEMPLATE.read(tenants - 1), &Client::Modern).send(&gateway.http).await;
    let process = Process(gateway.pid());
    let (memory, peak, mark) = (process.memory(), process.peak_memory().unwrap(), process.cpu_mark());
    let latencies = drive(1, |index| index < MORE, async |index| put(&gateway, tenants + index).await).await;
    let cpu = process.cpu_since(&mark) / MORE as u32;
    Ok(vec![time(ready), size(memory), size(peak), time(cpu), time(p99(latencies))])
}
