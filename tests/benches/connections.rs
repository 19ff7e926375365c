//! The cost of clients that are connected and idle.

use std::cell::RefCell;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use toolgate_tests::{TIMEOUT, World, connect};

use crate::load::{IN_FLIGHT, WINDOW, drive};
use crate::plan::{Plan, SERVER, answer};
use crate::process::Process;
use crate::report::{Report, Row, Skipped, count, size, time};
use crate::serving::{CONFIG_FILE, config, start};
use crate::specs::arguments;

/// What a client does before it goes idle.
#[derive(Clone, Copy)]
enum Activity {
    OneRead,
    Listen,
}

pub async fn table(report: &mut Report) {
    report.table("Open connections", &["CPU to open one", "Idle CPU per second", "Memory per connection", "Memory"]);
    for (name, activity) in
        [("connections, idle after one read", Activity::OneRead), ("idle listeners", Activity::Listen)]
    {
        for clients in [1000, 10_000] {
            report.row(&format!("{} {name}", count(clients)), run(clients, activity)).await;
        }
    }
}

async fn run(clients: usize, activity: Activity) -> Row {
    // One server's streams may be a quarter of the gateway's open files.
    if Process::current().open_files_limit().is_some_and(|limit| limit < 4 * clients + 200) {
        return Err(Skipped::needs("a higher `ulimit -n`"));
    }
    let world = World::new().await;
    let plan = Plan::read(&world);
    answer(&world.api, &plan.reply);
    world.write(CONFIG_FILE, config(&world, plan.servers, plan.changes));
    let gateway = start(&world, None).await;
    let rpc = match activity {
        Activity::OneRead => gateway.call(SERVER, "getItem", arguments(json!({}))),
        Activity::Listen => {
            gateway.rpc(SERVER, "subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}))
        }
    };
    let expected = match activity {
        Activity::OneRead => "structuredContent",
        Activity::Listen => "subscriptions/acknowledged",
    };
    // One caller has only a part of a server's streams.
    let request_of = |subject: usize| {
        let token = world.token(SERVER, json!({"scope": "read", "sub": subject.to_string()}));
        rpc.clone().token(&token).on_the_wire()
    };
    let requests: Vec<_> = (0..100).map(request_of).collect();
    let streams = RefCell::new(Vec::new());
    let open = async |_| {
        let request = &requests[streams.borrow().len() % requests.len()];
        let stream = open_connection(&gateway.base, request, expected).await;
        streams.borrow_mut().push(stream);
        Duration::ZERO
    };
    // The first clients are not measured, because the gateway does one-time work for them.
    drive(IN_FLIGHT, |index| index < IN_FLIGHT, &open).await;

    let process = Process(gateway.pid());
    let added = clients - IN_FLIGHT;
    let memory_before = process.memory();
    let mark = process.cpu_mark();
    drive(IN_FLIGHT, |index| index < added, &open).await;
    let cpu_to_open = process.cpu_since(&mark) / added as u32;

    let mark = process.cpu_mark();
    tokio::time::sleep(*WINDOW).await;
    let idle_cpu = process.cpu_since(&mark).div_f64(WINDOW.as_secs_f64());
    let memory = process.memory();
    Ok(vec![time(cpu_to_open), time(idle_cpu), size(memory.saturating_sub(memory_before) / added), size(memory)])
}

/// Sends `request` on a new connection, and reads until the reply contains `expected`.
async fn open_connection(url: &str, request: &[u8], expected: &str) -> TcpStream {
    let mut stream = connect(url).await;
    stream.write_all(request).await.unwrap();
    let mut reply = Vec::with_capacity(4096);
    while !String::from_utf8_lossy(&reply).contains(expected) {
        let read = tokio::time::timeout(TIMEOUT, stream.read_buf(&mut reply)).await;
        assert!(matches!(read, Ok(Ok(1..))), "a wrong reply: {}", String::from_utf8_lossy(&reply));
    }
    stream
}
