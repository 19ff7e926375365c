//! An older client's call is refused by a result, since status 429 can end its connection.

use serde_json::json;
use tokio::io::AsyncWriteExt;
use toolgate_tests::{
    Answer, FOREVER, LEGACY, SseClient, World, assert_has, connect, eventually, get_order, merged, order,
};

#[tokio::test]
async fn a_rate_limit_gives_its_wait() {
    let world = World::new().await;
    let limits = json!({"rate_limits": [{"per": "server", "requests": 1, "window": "1h"}]});
    let gateway = world.gateway(json!({"a": merged(world.open_server(json!({})), limits)})).await;
    get_order(&gateway, "a").await.success();
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", LEGACY] {
        let text = get_order(&gateway, "a").revision(revision).await.failure();
        let wait = text.strip_prefix("Over the rate limit; try again in ").and_then(|rest| rest.strip_suffix(" s"));
        assert!(wait.is_some_and(|seconds| seconds.parse::<u32>().is_ok()), "{text}");
    }
    assert_eq!((get_order(&gateway, "a").await.status, world.api.count()), (429, 1));
}

#[tokio::test]
async fn so_does_the_limit_on_calls_in_flight() {
    let world = World::new().await;
    let limits = json!({"limits": {"calls_in_flight": 1}});
    let gateway = world.gateway_with(json!({"a": world.open_server(json!({}))}), limits).await;
    world.api.answer(Answer::empty(204).after(FOREVER));
    let _running = tokio::spawn(get_order(&gateway, "a").open());
    eventually("the first call runs", async || world.api.count() == 1).await;
    assert_has(&get_order(&gateway, "a").revision(LEGACY).await.failure(), "; try again in 1 s");
}

#[tokio::test]
async fn a_call_whose_body_finds_no_room_is_answered_under_its_id() {
    let world = World::new().await;
    let servers = json!({"a": world.server(json!({"sessions": {}, "legacy_sse": true}))});
    let gateway = world.gateway_with(servers, json!({"limits": {"memory": "32MiB"}})).await;
    let token = world.token("a", json!({}));
    let padding = r#"}"id":1,\"#.repeat(120_000);
    let call = get_order(&gateway, "a").token(&token).param("padding", json!([{"id": padding}]));
    let mut unfinished = connect(&gateway.base).await;
    unfinished.write_all(&call.on_the_wire()[..10_000]).await.unwrap();
    eventually("the share is taken", async || call.clone().await.status == 429).await;

    // The official clients write the id last.
    let params = json!({"name": "getOrder", "arguments": order(), "padding": [{"id": padding}]});
    let message = |method| json!({"method": method, "params": params, "jsonrpc": "2.0", "id": "a\"b"});
    let post = |method| call.clone().revision(LEGACY).raw_body(format!("{:#}", message(method)));
    let (client, mut events) = SseClient::open(&gateway, &token).await;
    let (refused, listed, ()) =
        tokio::join!(post("tools/call"), post("tools/list"), client.send(&gateway, message("tools/call")));
    assert_has(&refused.failure(), "no room");
    assert_eq!((&refused.message()["id"], listed.status), (&json!("a\"b"), 429));
    assert_eq!(events.next().await, refused.message());
}
