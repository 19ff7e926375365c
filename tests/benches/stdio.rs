//! The plain read through `toolgate stdio`.

use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::sync::Mutex;
use toolgate_tests::{Rpc, TIMEOUT, World, binary, http_client};

use crate::load::{Figures, drive, for_a_window};
use crate::plan::{Plan, SERVER, answer};
use crate::process::Process;
use crate::report::Row;
use crate::serving::{CONFIG_FILE, config};
use crate::specs::arguments;

pub async fn read() -> Row {
    let world = World::new().await;
    let plan = Plan::read(&world);
    answer(&world.api, &plan.reply);
    world.write(CONFIG_FILE, config(&world, plan.servers, plan.changes));
    let mut command = Command::new(binary());
    command.current_dir(world.folder()).args(["stdio", "--config", CONFIG_FILE]).kill_on_drop(true);
    command.env("TOOLGATE_TOKEN", world.token(SERVER, json!({"scope": "read"})));
    let audit = std::fs::File::create(world.folder().join("audit")).unwrap();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(audit).spawn().unwrap();
    let input = Mutex::new(child.stdin.take().unwrap());
    let output = Mutex::new(BufReader::new(child.stdout.take().unwrap()).lines());

    let params = json!({"name": "getItem", "arguments": arguments(json!({}))});
    let request = format!("{}\n", Rpc::new(&http_client().build().unwrap(), "", "tools/call", params).body());
    let send = async |_| {
        let mut input = input.lock().await;
        let mut output = output.lock().await;
        let started = Instant::now();
        input.write_all(request.as_bytes()).await.unwrap();
        let line = tokio::time::timeout(TIMEOUT, output.next_line()).await.unwrap().unwrap().unwrap();
        let latency = started.elapsed();
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["result"]["structuredContent"], plan.reply, "{line}");
        world.api.take();
        latency
    };
    send(0).await;
    let figures = Figures::of(Process(child.id().unwrap()), drive(1, for_a_window(), &send)).await;
    Ok(figures.cells())
}
