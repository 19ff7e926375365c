//! Progress for a client that waits.

use std::time::Duration;

use serde_json::json;
use toolgate_tests::{Answer, FOREVER, LEGACY, MODERN, World, get_order};

use super::support::{Client, servers};

#[tokio::test]
async fn a_client_that_waits_gets_increasing_progress_only_if_it_gave_a_token() {
    let world = World::new().await;
    let gateway = world.gateway(servers(&world, json!({}))).await;
    let call = get_order(&gateway, "a").token(&world.token("a", json!({})));
    let with_token = call.clone().param("_meta", json!({"progressToken": "p"}));
    assert_eq!(with_token.clone().await.header("content-type"), "application/json");

    world.api.answer(Answer::json(json!({"id": 7})).after(Duration::from_secs(12)));
    let waits_in = async |revision| {
        let mut events = with_token.clone().revision(revision).events().await;
        let mut reported = Vec::new();
        let mut event = events.next().await;
        while event["method"] == "notifications/progress" {
            assert_eq!(event["params"]["progressToken"], "p");
            reported.push(event["params"]["progress"].as_f64().unwrap());
            event = events.next().await;
        }
        assert!(!reported.is_empty() && reported.is_sorted_by(|one, next| one < next), "{reported:?}");
        assert_eq!(event["result"]["structuredContent"], json!({"id": 7}));
        events.ends().await;
    };
    let (silent, (), ()) = tokio::join!(call.into_future(), waits_in(MODERN), waits_in(LEGACY));
    assert_eq!(silent.header("content-type"), "application/json");
    silent.success();
}

#[tokio::test]
async fn the_stream_of_progress_ends_with_the_task() {
    let world = World::new().await;
    let gateway = world.gateway(servers(&world, json!({"task_after": "6s"}))).await;
    world.api.answer(Answer::empty(204).after(FOREVER));
    let reply = Client::new(&world, &gateway, json!({})).refund().param("_meta", json!({"progressToken": 1})).await;
    assert!(reply.body.contains("notifications/progress"), "{reply:?}");
    assert_eq!(reply.result()["resultType"], "task");
}
