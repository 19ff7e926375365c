//! Having the gateway fill a database, and saving that as a sample.

use std::path::Path;

use serde_json::{Value, json};
use toolgate_core::caller::now;
use toolgate_tests::sign_in::OAuthClient;
use toolgate_tests::{assert_has, eventually, order, refund};

use super::engine::Engine;
use super::scene::{PASTED_TOKEN, Scene, TENANTS_SECRET, link_in};
use super::services::{Phase, URL};

/// Their rows count for nothing once the gateway, or PostgreSQL, has been started again.
const PASSING_TABLES: [&str; 2] = ["leases", "tickets"];

pub async fn write(sample: &Path, engine: Engine) {
    let mut scene = Scene::start(&engine, Phase::Writing).await;
    let held = fill(&scene).await;
    scene.gateway.log_with("a new copy of the spec is in the database").await;
    scene.gateway.signal("TERM");
    assert!(scene.gateway.ended().await.success());

    let dump = engine.dump().await;
    for table in dump.lines().filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next()) {
        let may_be_empty = PASSING_TABLES.contains(&table.trim_start_matches("public."));
        assert!(may_be_empty || dump.contains(&format!("INSERT INTO {table} ")), "the sample has no row in {table}");
    }
    std::fs::create_dir_all(sample).unwrap();
    std::fs::write(engine.file_in(sample, "sql"), dump).unwrap();
    std::fs::write(engine.file_in(sample, "json"), format!("{held:#}\n")).unwrap();
}

/// Returns what the gateway's clients hold afterwards.
async fn fill(scene: &Scene) -> Value {
    let (gateway, written_at) = (&scene.gateway, now());
    let key = json!({"server": "plain", "subject": "ci", "claims": {"scope": "read"}, "expires": "90d"});
    let key = scene.manage("POST keys", key).await["key"].take();
    scene.manage("POST blocks", json!({"issuer": "corp", "subject": "mallory"})).await;

    let values = json!({"base_url": format!("{URL}/api"), "api_token": TENANTS_SECRET});
    scene.manage("PUT tenants/acme", json!({"template": "customer", "values": values})).await;
    scene.call("ann", "acme", "getOrder", order()).await.success();

    let (client, mut browser) = (OAuthClient::register(gateway).await, scene.anns_browser());
    let tokens = client.finish(gateway, &mut browser, &client.flow("plain", json!({}))).await;
    let ended = client.finish(gateway, &mut browser, &client.flow("plain", json!({}))).await;
    assert_eq!(client.post(gateway, "/revoke", json!({"token": ended.refresh})).await.status, 200);

    let page = browser.open(&link_in(&scene.call("ann", "pasted", "getOrder", order()).await)).await;
    let page = browser.submit(&page, json!({"decision": "allow", "token": PASTED_TOKEN})).await;
    assert_has(page.text(), "Your account is connected");
    let page = browser.agree(&link_in(&scene.call("ann", "discovered", "connect_account", json!({})).await)).await;
    assert_has(page.text(), "Your account is connected");

    scene.approve(&link_in(&scene.refund(1).await)).await;
    let pending_approval = link_in(&scene.refund(2).await);

    let started =
        scene.with_tasks("tools/call", json!({"name": "refundOrder", "arguments": refund(900)})).await.result();
    let task = started["taskId"].as_str().unwrap();
    eventually("the task is completed", async || scene.task(task).await["status"] == "completed").await;

    json!({
        "written_at": written_at,
        "key": key,
        "client_id": client.id,
        "refresh_token": tokens.refresh,
        "cookies": browser.cookies,
        "pending_approval": pending_approval,
        "task": task,
    })
}
