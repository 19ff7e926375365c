//! The cost of calls that go on as tasks.

use std::time::Duration;

use serde_json::json;
use toolgate_tests::{World, metric_becomes};

use crate::load::{IN_FLIGHT, WINDOW, drive};
use crate::plan::{Plan, SERVER};
use crate::process::Process;
use crate::report::{Report, Row, count, size, time};
use crate::serving::{CONFIG_FILE, config, start};
use crate::specs::arguments;

const TASKS: usize = 10_000;
/// An MCP server that answers no call. As a child process, it needs no connection for each.
const UPSTREAM: &str = r#"while read -r line; do
  case $line in
    *server/discover*) result='{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}' ;;
    *tools/list*) result='{"tools":[{"name":"getItem","inputSchema":{"type":"object"}}]}' ;;
    *tools/call*) exec cat 3>&1 >/dev/null ;;
    *) continue ;;
  esac
  id=${line#*\"id\":}
  echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%[,\}]*},\"result\":$result}"
done"#;

pub async fn table(report: &mut Report) {
    report.table("Tasks", &["CPU to start one", "Idle CPU per second", "Memory per task", "Memory"]);
    report.row(&format!("{} running tasks", count(TASKS)), run()).await;
}

async fn run() -> Row {
    let world = World::new().await;
    let source = json!({"command": ["sh", world.write("upstream.sh", UPSTREAM)], "timeout": "1h"});
    let plan = Plan::read(&world).server(json!({"task_after": "1ms", "sources": [source]})).with_admin();
    let plan = plan.config(json!({"limits": {"calls_in_flight": 2 * TASKS, "memory": "2GiB"}}));
    world.write(CONFIG_FILE, config(&world, plan.servers, plan.changes));
    let gateway = start(&world, None).await;
    let call = gateway.call(SERVER, "getItem", arguments(json!({})));
    let call = call.capabilities(json!({"extensions": {"io.modelcontextprotocol/tasks": {}}}));
    let call_of =
        |subject: usize| call.clone().token(&world.token(SERVER, json!({"scope": "read", "sub": subject.to_string()})));
    let calls: Vec<_> = (0..100).map(call_of).collect();
    let begin = async |index: usize| {
        assert_eq!(calls[index % calls.len()].clone().await.result()["resultType"], "task");
        Duration::ZERO
    };
    // The first tasks are not measured, because the gateway opens the database for them.
    drive(IN_FLIGHT, |index| index < IN_FLIGHT, &begin).await;

    let process = Process(gateway.pid());
    let added = TASKS - IN_FLIGHT;
    let memory_before = process.memory();
    let mark = process.cpu_mark();
    drive(IN_FLIGHT, |index| index < added, &begin).await;
    let cpu_to_start = process.cpu_since(&mark) / added as u32;

    let mark = process.cpu_mark();
    tokio::time::sleep(*WINDOW).await;
    let idle_cpu = process.cpu_since(&mark).div_f64(WINDOW.as_secs_f64());
    let memory = process.memory();
    metric_becomes(&gateway, &format!(r#"calls_in_flight{{server="{SERVER}"}}"#), TASKS as f64).await;
    Ok(vec![time(cpu_to_start), time(idle_cpu), size(memory.saturating_sub(memory_before) / added), size(memory)])
}
