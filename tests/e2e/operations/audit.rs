//! The audit log's file, through rotation, failure and a reader that stalls.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_tests::{Answer, World, assert_has, eventually, get_order, merged, metrics, order, with_admin};

use super::support::*;

async fn has_records(path: &Path, count: usize) {
    eventually(&format!("{} has {count} records", path.display()), async || json_lines(path).len() == count).await;
}

#[tokio::test]
async fn a_record_has_the_fields_of_the_manual_and_is_appended() {
    let world = World::new().await;
    // As a process may leave it that is killed within a write.
    let path = world.write("audit.jsonl", "{}");
    let server = world.server(json!({"allow": [{"scopes": ["other"]}, {}]}));
    let mut gateway = world.gateway_with(json!({"a": server}), json!({"audit": {"file": "audit.jsonl"}})).await;
    get_order(&gateway, "a").token(&world.token("a", json!({"sub": "line\nbreak"}))).await.success();
    stop(&mut gateway).await;

    let [_earlier, record] = &json_lines(&path)[..] else { panic!("there are not two lines") };
    let expected = json!({
        "server": "a", "tool": "getOrder", "issuer": world.issuer.url, "subject": "line\nbreak", "decision": "allow",
        "rule": "allow[1]", "outcome": "ok", "status": 200, "trace_id": null,
        "event": "tool_call", "client_id": null, "address": "127.0.0.1",
    });
    assert_eq!(merged(record.clone(), json!({"time": null, "duration_ms": null, "call_id": null})), expected);
    for field in record.as_object().unwrap().keys() {
        assert!(include_str!("../../../docs/reference/audit.md").contains(&format!("`{field}`")), "{field}");
    }
}

#[tokio::test]
async fn the_file_survives_being_renamed_replaced_truncated_and_deleted() {
    let world = World::new().await;
    let gateway = open_gateway(&world, json!({"audit": {"file": "audit.jsonl"}})).await;
    let [path, old] = ["audit.jsonl", "audit.jsonl.1"].map(|name| world.folder().join(name));
    let rotations: [&dyn Fn(); 5] = [
        &|| {},
        &|| std::fs::rename(&path, &old).unwrap(),
        &|| {
            world.write("audit.jsonl", "");
        },
        &|| std::fs::write(&path, "").unwrap(),
        &|| std::fs::remove_file(&path).unwrap(),
    ];
    for rotate in rotations {
        rotate();
        get_order(&gateway, "a").await.success();
        has_records(&path, 1).await;
    }
    assert_eq!(json_lines(&old).len(), 1);
}

#[tokio::test]
async fn records_are_kept_while_the_file_cannot_be_written() {
    let world = World::new().await;
    let path = world.write("logs/audit.jsonl", "");
    let mut gateway = open_gateway(&world, json!({"audit": {"file": "logs/audit.jsonl"}})).await;
    std::fs::remove_dir_all(path.parent().unwrap()).unwrap();
    get_order(&gateway, "a").await.success();
    gateway.log_with("cannot write the audit").await;
    get_order(&gateway, "a").await.success();

    std::fs::create_dir(path.parent().unwrap()).unwrap();
    has_records(&path, 2).await;
    gateway.log_with("the audit is written again").await;
}

#[tokio::test]
async fn a_stalled_reader_blocks_no_call_and_every_lost_record_is_accounted_for() {
    const LARGE_CALLS: usize = 20;
    let world = World::new().await;
    let path = world.folder().join("audit.pipe");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    // Open for writing too, or this would wait for a writer.
    let pipe = std::fs::File::options().read(true).write(true).open(path).unwrap();
    let mut gateway = open_gateway(&world, json!({"audit": {"file": "audit.pipe", "arguments": true}})).await;

    let large = gateway.call("a", "unknown", json!({"text": "x".repeat(4 << 20)}));
    let large = large.clone().raw_body(large.body().to_string());
    for _ in 0..LARGE_CALLS {
        large.clone().await.error();
    }
    get_order(&gateway, "a").await.success();
    gateway.log_with("new lines are dropped").await;
    let dropped = metrics(&gateway).await["audit_dropped_total"] as usize;
    // A third of the buffer is five of them, and the writer holds one to five more.
    assert!((10..15).contains(&dropped), "{dropped}");

    let read = tokio::task::spawn_blocking(move || {
        let lines = BufReader::new(pipe).lines().map(Result::unwrap).take(LARGE_CALLS + 1 - dropped + 1);
        lines.filter(|line| line.len() < 1000).map(|line| serde_json::from_str(&line).unwrap()).collect::<Vec<Value>>()
    });
    let [notice, plain] = &read.await.unwrap()[..] else { panic!("there is not one notice and one plain record") };
    assert_eq!(plain["tool"], "getOrder");
    assert_eq!(notice["dropped"], dropped);
    gateway.log_with(&format!(r#""dropped":{dropped}"#)).await;
}

#[tokio::test]
async fn each_write_has_its_started_line_by_the_time_that_the_api_sees_it() {
    const WRITES: usize = 40;
    let world = World::new().await;
    let mut gateway = open_gateway(&world, json!({"audit": {"file": "audit.jsonl", "arguments": true}})).await;
    let path = world.folder().join("audit.jsonl");
    let unrecorded = Arc::new(Mutex::new(Vec::new()));
    let (file, missing) = (path.clone(), unrecorded.clone());
    world.api.answer_with(move |seen| {
        let id: usize = seen.target.rsplit('/').next().unwrap().parse().unwrap();
        if !json_lines(&file).iter().any(|line| line["arguments"]["id"] == id) {
            missing.lock().unwrap().push(id);
        }
        Answer::json(json!({}))
    });
    let delete = |id: usize| gateway.call("a", "deleteOrder", merged(order(), json!({"id": id})));
    for reply in join_all((0..WRITES).map(|id| delete(id).into_future())).await {
        reply.success();
    }
    stop(&mut gateway).await;

    assert_eq!(*unrecorded.lock().unwrap(), [0_usize; 0]);
    let lines = json_lines(&path);
    assert_eq!(lines.len(), 2 * WRITES);
    for line in &lines {
        let of_call = lines.iter().filter(|other| other["call_id"] == line["call_id"]);
        assert_eq!(of_call.map(|line| &line["outcome"]).collect::<Vec<_>>(), ["started", "ok"]);
    }
}

#[tokio::test]
async fn a_write_that_cannot_be_recorded_is_counted_and_goes_on() {
    let world = World::new().await;
    let path = world.write("logs/audit.jsonl", "");
    let gateway = open_gateway(&world, json!({"audit": {"file": "logs/audit.jsonl"}})).await;
    std::fs::remove_dir_all(path.parent().unwrap()).unwrap();
    gateway.call("a", "deleteOrder", order()).await.success();
    assert_eq!(metrics(&gateway).await["audit_late_total"], 1.0);
    std::fs::create_dir(path.parent().unwrap()).unwrap();
    has_records(&path, 2).await;
}

#[tokio::test]
async fn a_required_log_refuses_only_writes_and_leaves_their_confirmation_good() {
    let world = World::new().await;
    let path = world.write("logs/audit.jsonl", "");
    let server = world.server(json!({"confirm": [{"tools": {"methods": ["DELETE"]}}]}));
    let settings = with_admin(json!({"audit": {"file": "logs/audit.jsonl", "required": true}}));
    let gateway = world.gateway_with(json!({"a": server}), settings).await;
    let token = world.token("a", json!({}));
    let call = gateway.call("a", "deleteOrder", order()).token(&token).capabilities(json!({"elicitation": {}}));
    let state = call.clone().await.result()["requestState"].clone();
    let consent = json!({"confirm": {"action": "accept", "content": {"confirm": true}}});
    let confirmed = call.param("requestState", state).param("inputResponses", consent);
    has_records(&path, 1).await;

    std::fs::remove_dir_all(path.parent().unwrap()).unwrap();
    assert_has(&confirmed.clone().await.failure(), "cannot be recorded in the audit log");
    assert_eq!(world.api.count(), 0);
    get_order(&gateway, "a").token(&token).await.success();
    std::fs::create_dir(path.parent().unwrap()).unwrap();
    has_records(&path, 3).await;
    confirmed.await.success();
    has_records(&path, 5).await;
    let outcomes: Value = json_lines(&path).iter().map(|line| line["outcome"].clone()).collect();
    assert_eq!(outcomes, json!(["started", "unrecorded", "ok", "started", "ok"]));
}

#[tokio::test]
async fn strangers_get_a_bounded_number_of_lines() {
    let world = World::new().await;
    let servers = json!({"a": world.server(json!({})), "b": world.server(json!({}))});
    let gateway = world.gateway_with(servers, with_admin(json!({}))).await;
    let mut sent = 0;
    while metrics(&gateway).await["audit_suppressed_total"] == 0.0 {
        assert!(sent < 10_000, "no line is left out");
        join_all((0..50).map(|_| get_order(&gateway, "a").token("made-up").into_future())).await;
        sent += 50;
    }
    get_order(&gateway, "a").token(&world.token("b", json!({"sub": "outsider"}))).await;
    get_order(&gateway, "b").token("made-up").await;

    assert_eq!(gateway.audit_events("flood", 1).await[0]["server"], "a");
    let written = sent + 2 - metrics(&gateway).await["audit_suppressed_total"] as usize;
    let lines = gateway.audit(written).await;
    assert_eq!(lines.len(), written);
    assert_eq!([&lines[written - 2]["subject"], &lines[written - 1]["server"]], ["outsider", "b"]);
}
