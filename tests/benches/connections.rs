//! What clients cost while they only stay connected.

use std::cell::RefCell;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use toolgate_tests::{PATIENCE, World, connect};

use crate::load::{IN_FLIGHT, WINDOW, drive};
use crate::plan::{Plan, SERVER, answer};
use crate::process::Process;
use crate::report::{Report, Row, count, size, time};
use crate::serving::{CONFIG_FILE, config, start};
use crate::specs::arguments;

pub async fn table(report: &mut Report) {
    report.table("Open connections", &["CPU to open each", "Idle CPU a second", "Memory each", "Memory"]);
    for (kind, listens) in [("connections, idle after one read", false), ("idle listeners", true)] {
        for clients in [1000, 10_000] {
            report.row(&format!("{} {kind}", count(clients)), run(clients, listens)).await;
        }
    }
}

async fn run(clients: usize, listens: bool) -> Row {
    if Process(std::process::id()).open_files_limit().is_some_and(|limit| limit < clients + 200) {
        return Err("needs a higher `ulimit -n`");
    }
    let world = World::new().await;
    let plan = Plan::read(&world);
    answer(&world.api, &plan.reply);
    world.write(CONFIG_FILE, config(&world, plan.servers, plan.changes));
    let gateway = start(&world, None).await;
    let (rpc, awaited) = if listens {
        let params = json!({"notifications": {"toolsListChanged": true}});
        (gateway.rpc(SERVER, "subscriptions/listen", params), "subscriptions/acknowledged")
    } else {
        (gateway.call(SERVER, "getItem", arguments(json!({}))), "structuredContent")
    };
    let request = rpc.token(&world.token(SERVER, json!({"scope": "read"}))).on_the_wire();
    let streams = RefCell::new(Vec::new());
    let open = async |_| {
        let mut stream = connect(&gateway.base).await;
        stream.write_all(&request).await.unwrap();
        let mut reply = Vec::with_capacity(4096);
        while !String::from_utf8_lossy(&reply).contains(awaited) {
            let read = tokio::time::timeout(PATIENCE, stream.read_buf(&mut reply)).await;
            assert!(matches!(read, Ok(Ok(1..))), "a wrong reply: {}", String::from_utf8_lossy(&reply));
        }
        streams.borrow_mut().push(stream);
        Duration::ZERO
    };
    // What the first clients make the gateway set up is no cost of each.
    drive(IN_FLIGHT, |index| index < IN_FLIGHT, &open).await;

    let process = Process(gateway.pid());
    let (mark, memory_before, added) = (process.cpu_mark(), process.memory(), clients - IN_FLIGHT);
    drive(IN_FLIGHT, |index| index < added, &open).await;
    let (opening, mark) = (process.cpu_since(&mark) / added as u32, process.cpu_mark());
    tokio::time::sleep(*WINDOW).await;
    let (idle, memory) = (process.cpu_since(&mark).div_f64(WINDOW.as_secs_f64()), process.memory());
    Ok(vec![time(opening), time(idle), size(memory.saturating_sub(memory_before) / added), size(memory)])
}
