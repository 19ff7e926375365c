//! The audit log's file, through rotation, failure and a reader that stalls.

use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::{Value, json};
use toolgate_tests::{World, eventually, get_order, merged, metrics};

use super::support::*;

async fn has_records(path: &Path, count: usize) {
    eventually(&format!("{} has {count} records", path.display()), async || json_lines(path).len() == count).await;
}

#[tokio::test]
async fn a_record_has_the_fields_of_the_manual_and_is_appended() {
    let world = World::new().await;
    let path = world.write("audit.jsonl", "{}\n");
    let server = world.server(json!({"allow": [{"scopes": ["other"]}, {}]}));
    let mut gateway = world.gateway_with(json!({"a": server}), json!({"audit": {"file": "audit.jsonl"}})).await;
    get_order(&gateway, "a").token(&world.token("a", json!({"sub": "line\nbreak"}))).await.success();
    stop(&mut gateway).await;

    let [_earlier, record] = &json_lines(&path)[..] else { panic!("there are not two lines") };
    let expected = json!({
        "server": "a", "tool": "getOrder", "issuer": world.issuer.url, "subject": "line\nbreak", "decision": "allow",
        "rule": "allow[1]", "outcome": "ok", "status": 200, "trace_id": null,
    });
    assert_eq!(merged(record.clone(), json!({"time": null, "duration_ms": null})), expected);
    for field in record.as_object().unwrap().keys() {
        assert!(include_str!("../../../docs/operations.md").contains(&format!("`{field}`")), "{field}");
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
