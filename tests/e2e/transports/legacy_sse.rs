//! The HTTP+SSE transport of 2024-11-05, on one replica.

use std::time::Duration;

use serde_json::json;
use toolgate_tests::{Answer, Events, Gateway, LEGACY, Session, SseClient, World, eventually, initialize};

use super::support::*;

async fn start() -> (World, Gateway, SseClient, Events) {
    let world = world().await;
    let gateway = world.gateway(servers(&world, json!({"sessions": {}, "legacy_sse": true}))).await;
    let (client, mut events) = SseClient::open(&gateway, &token_of(&world, "ann")).await;
    client.send(&gateway, initialize()).await;
    assert_eq!(events.next().await["result"]["protocolVersion"], LEGACY);
    (world, gateway, client, events)
}

#[tokio::test]
async fn it_is_off_by_default_and_an_error_without_sessions() {
    let world = world().await;
    let config = world.config(servers(&world, json!({"legacy_sse": true})), json!({}));
    let output = world.run(&config, "check", &[]).await;
    assert!(output.code == 1 && format!("{output:?}").contains("add `sessions: {}`"), "{output:?}");
    let gateway = world.gateway(servers(&world, json!({"sessions": {}}))).await;
    assert_eq!(gateway.get("/server/a/sse").await.status, 404);
}

#[tokio::test]
async fn answers_errors_questions_and_notices_travel_on_the_stream() {
    let (world, gateway, client, mut events) = start().await;
    assert!(client.endpoint.starts_with("/server/a/messages?session="), "{}", client.endpoint);
    for (message, code) in
        [(call(1, "getOrder"), None), (modern(call(1, "getOrder")), None), (call(1, "nothing"), Some(-32602))]
    {
        client.send(&gateway, message).await;
        let answer = events.next().await;
        assert_eq!((&answer["id"], answer["error"]["code"].as_i64()), (&json!(1), code), "{answer}");
    }
    assert_eq!(client.post(&gateway, ping()).raw_body("{").await.status, 202);
    assert_eq!(events.next().await["error"]["code"], -32700);

    client.send(&gateway, call(2, "deleteOrder")).await;
    client.send(&gateway, answer_to(&events.next().await, "accept")).await;
    assert_eq!(outcome(&events.next().await), (2, true));

    reload(&world, &gateway, with_one_tool_less(json!({"sessions": {}, "legacy_sse": true})));
    assert_eq!(events.next().await["method"], TOOLS_CHANGED);
}

#[tokio::test]
async fn each_post_needs_the_caller_s_token_and_the_session_ends_with_the_stream() {
    let (world, gateway, client, events) = start().await;
    assert_eq!(gateway.get("/server/a/sse").await.status, 401);
    let post = client.post(&gateway, ping());
    assert_eq!(post.clone().without_header("authorization").await.status, 401);
    assert_eq!(post.clone().token(&token_of(&world, "bob")).await.status, 404);
    drop(events);
    eventually("the session has ended", async || post.clone().await.status == 404).await;
}

#[tokio::test]
async fn a_client_that_does_not_read_loses_its_session() {
    let (world, gateway, client, _unread) = start().await;
    world.api.answer(Answer::bytes("text/plain", "x".repeat(200_000)));
    // More than the queues and the sockets' buffers hold.
    for id in 0..200 {
        client.post(&gateway, call(id, "getOrder")).await;
    }
    eventually("the session has ended", async || client.post(&gateway, cancel("none")).await.status == 404).await;
    Session::open(&gateway, &token_of(&world, "ann")).await;
}

#[tokio::test]
async fn a_drain_keeps_the_stream_until_a_call_in_flight_is_answered() {
    let (world, mut gateway, client, mut events) = start().await;
    world.api.answer(Answer::json(json!({})).after(Duration::from_millis(700)));
    client.send(&gateway, call(1, "getOrder")).await;
    eventually("the API has the call", async || world.api.count() == 1).await;
    gateway.signal("TERM");
    assert_eq!(outcome(&events.next().await), (1, true));
    events.ends().await;
    assert_eq!(gateway.ended().await.code(), Some(0));
}
