//! A task as another replica sees it.

use serde_json::{Value, json};
use toolgate_tests::{Answer, FOREVER, PostgresServer, World, assert_has, eventually};

use super::support::{Client, servers, slowly};

async fn another_replica_cancels_and_reports_after_a_drain_and_after_a_death(world: &World, shared: Value) {
    let replica = || world.gateway_with(servers(world, json!({})), shared.clone());
    let (mut drained, killed, survivor) = tokio::join!(replica(), replica(), replica());
    let ann_at = |gateway| Client::new(world, gateway, json!({}));
    let ann = ann_at(&survivor);

    world.api.answer(Answer::empty(204).after(FOREVER));
    let (cancelled, lost) = (ann_at(&killed).start().await, ann_at(&killed).start().await);
    eventually("both are sent", async || world.api.count() == 2).await;
    ann.about("tasks/cancel", &cancelled).await.result();
    assert_eq!(killed.audit(1).await[0]["outcome"], "cancelled");
    let task = ann.get(&cancelled).await;
    assert_eq!((&task["status"], task.get("result")), (&json!("cancelled"), None));
    assert_has(task["statusMessage"].as_str().unwrap(), "may have run");
    assert_eq!(ann.get(&lost).await["status"], "working");
    killed.signal("KILL");

    world.api.answer(slowly(json!({"refunded": 900})));
    let finished = Client::new(world, &drained, json!({})).start().await;
    drained.signal("TERM");
    assert!(drained.ended().await.success());
    assert_eq!(ann.get(&finished).await["result"]["structuredContent"], json!({"refunded": 900}));

    let task = ann.settled(&lost).await;
    assert_eq!(task["status"], "failed");
    assert_has(task["error"]["message"].as_str().unwrap(), "outcome is unknown");
    assert_eq!(world.api.count(), 3);
}

#[tokio::test]
async fn replicas_share_tasks_in_the_embedded_database() {
    another_replica_cancels_and_reports_after_a_drain_and_after_a_death(&World::new().await, json!({})).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_share_tasks_in_postgres() {
    let (world, postgres) = (World::new().await, PostgresServer::running().await);
    world.write("database.url", postgres.url());
    world.write("state.key", "k".repeat(32));
    let shared = json!({"database": {"postgres_url": {"file": "database.url"}}, "state_keys": [{"file": "state.key"}]});
    another_replica_cancels_and_reports_after_a_drain_and_after_a_death(&world, shared).await;
}

#[tokio::test]
async fn a_task_that_outlasts_the_drain_is_audited_and_fails() {
    let world = World::new().await;
    let replica = || world.gateway_with(servers(&world, json!({})), json!({"shutdown": {"timeout": "100ms"}}));
    let (mut drained, survivor) = tokio::join!(replica(), replica());
    world.api.answer(Answer::empty(204).after(FOREVER));
    let id = Client::new(&world, &drained, json!({})).start().await;
    drained.signal("TERM");
    drained.ended().await;
    assert_eq!(drained.audit(1).await[0]["outcome"], "cancelled");
    assert_eq!(Client::new(&world, &survivor, json!({})).get(&id).await["status"], "failed");
}
