//! The standard streams of `toolgate stdio`: their lines, their kinds and their end.

use std::fs::File;

use serde_json::{Value, json};
use toolgate_tests::{TIMEOUT, World, binary, eventually};

use super::support::*;

#[tokio::test]
async fn a_bad_line_gets_one_error_and_the_line_behind_it_is_answered() {
    let world = world().await;
    let mut client = Piped::start(&world, json!({"limits": {"request_body": "1KiB"}}));
    let padded = |length: usize| format!("{:length$}", ping().to_string()).into_bytes();
    let lines = [
        (padded(1025), -32600),
        (padded(2050), -32600),
        (vec![b'x'; 300_000], -32600),
        (b"{\"jsonrpc\":".to_vec(), -32700),
        (b"\"\xff\"".to_vec(), -32700),
        (b"[]".to_vec(), -32600),
        (br#"{"jsonrpc":"2.0","id":1,"id":2,"method":"ping"}"#.to_vec(), -32600),
    ];
    for (line, code) in lines {
        client.write(&[&line[..], b"\n\r\n\n", &padded(1024), b"\n"].concat()).await;
        let error = client.next().await;
        assert_eq!((&error["error"]["code"], error.get("id")), (&json!(code), None), "{error}");
        assert_eq!(client.next().await["id"], "ping");
    }
}

#[tokio::test]
async fn at_the_end_of_input_a_last_line_needs_no_break_and_a_stuck_call_is_cut_off_and_audited() {
    let world = world().await;
    let mut client = Piped::start(&world, json!({}));
    client.write(format!("{}\r\n{}", modern(call(STUCK, "getOrder")), modern(call(1, "getOrder"))).as_bytes()).await;
    assert_eq!(client.finish().await.iter().map(outcome).collect::<Vec<_>>(), [(1, true)]);
    assert_eq!(client.audit(), ["getOrder ok", "getOrder cancelled"]);
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_cuts_off_a_call_and_keeps_its_audit_record() {
    let world = world().await;
    let mut client = Piped::start(&world, json!({}));
    client.send(&[modern(call(STUCK, "getOrder"))]).await;
    eventually("the API has the call", async || world.api.count() == 1).await;
    client.terminate().await;
    client.finish().await;
    assert_eq!(client.audit(), ["getOrder cancelled"]);
}

/// Enough to fill any buffer on the way.
const LISTINGS: u64 = 200;

fn listings() -> String {
    (0..LISTINGS).map(|id| format!("{}\n", modern(request(id, "tools/list", json!({}))))).collect()
}

#[track_caller]
fn check_listings(output: &str) {
    let answers = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut ids: Vec<_> = answers.filter(|it| it["result"]["tools"].is_array()).map(|it| it["id"].as_u64()).collect();
    ids.sort();
    assert_eq!(ids, (0..LISTINGS).map(Some).collect::<Vec<_>>());
}

fn of_lone_spec(world: &World) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(binary());
    command.args(["stdio", "--openapi", "orders.yaml"]).current_dir(world.folder()).kill_on_drop(true);
    command.stderr(std::process::Stdio::null());
    command
}

#[tokio::test]
async fn files_serve_as_standard_streams() {
    let world = world().await;
    let (input, output) = (world.write("input", listings()), world.write("output", ""));
    let mut command = of_lone_spec(&world);
    command.stdin(File::open(input).unwrap()).stdout(File::create(&output).unwrap());
    assert!(tokio::time::timeout(TIMEOUT, command.status()).await.unwrap().unwrap().success());
    check_listings(&std::fs::read_to_string(output).unwrap());
}

#[cfg(unix)]
#[tokio::test]
async fn one_socket_serves_as_both_standard_streams() {
    use std::os::fd::OwnedFd;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let world = world().await;
    let (mut ours, theirs) = tokio::net::UnixStream::pair().unwrap();
    let theirs = OwnedFd::from(theirs.into_std().unwrap());
    let mut process = of_lone_spec(&world).stdin(theirs.try_clone().unwrap()).stdout(theirs).spawn().unwrap();
    ours.write_all(listings().as_bytes()).await.unwrap();
    ours.shutdown().await.unwrap();
    let mut output = String::new();
    tokio::time::timeout(TIMEOUT, ours.read_to_string(&mut output)).await.unwrap().unwrap();
    check_listings(&output);
    assert!(process.wait().await.unwrap().success());
}
