//! Each limit, set small, and what happens past it.

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use toolgate_tests::{
    Answer, Gateway, LEGACY, MockApi, TIMEOUT, World, assert_has, connect, eventually, get_order, gzip, order,
    until_closed,
};

use super::support::{create_order, open_gateway};

const HEAD: &str = "POST /server/a HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n";

/// Writes `bytes` to the gateway, and returns all that it says before it closes the connection.
async fn said_to(gateway: &Gateway, bytes: &str) -> String {
    let mut stream = connect(&gateway.base).await;
    stream.write_all(bytes.as_bytes()).await.unwrap();
    until_closed(stream).await
}

#[tokio::test]
async fn a_body_may_reach_the_limit_but_not_pass_it() {
    let (_world, gateway) = open_gateway(json!({"limits": {"request_body": "1KiB"}})).await;
    let padded = |length| format!("{:length$}", gateway.list("a").body().to_string());
    assert_eq!(gateway.list("a").raw_body(padded(1024)).await.status, 200);
    let refused = gateway.list("a").raw_body(padded(1025)).await;
    assert_eq!(refused.status, 413);
    assert_has(&refused.body, "1 KiB");

    let chunk = format!("258\r\n{}\r\n", " ".repeat(0x258));
    let unannounced = format!("{HEAD}Transfer-Encoding: chunked\r\n\r\n{chunk}{chunk}0\r\n\r\n");
    assert_has(&said_to(&gateway, &unannounced).await, "HTTP/1.1 413");
}

#[tokio::test]
async fn json_may_nest_to_the_limit_but_not_past_it() {
    let (_world, gateway) = open_gateway(json!({"limits": {"json_depth": 10}})).await;
    // The message and its `params` are two levels.
    let nested = |depth| (2..depth).fold(Value::Null, |inner, _| json!([inner]));
    let ping = |depth| gateway.rpc("a", "ping", json!({"x": nested(depth)})).revision(LEGACY);
    assert_eq!(ping(10).await.status, 200);
    assert_eq!(ping(11).await.error(), (400, -32600));
    assert_eq!(gateway.list("a").raw_body("[".repeat(1 << 20)).await.status, 400);
}

#[tokio::test]
async fn a_slow_head_loses_its_connection() {
    let (_world, gateway) = open_gateway(json!({"limits": {"request_head_time": "1s"}})).await;
    let dripping = async {
        let mut stream = connect(&gateway.base).await;
        stream.write_all(format!("{HEAD}X-Slow: ").as_bytes()).await.unwrap();
        eventually("a head that keeps coming is cut off", async || stream.write_all(b"x").await.is_err()).await;
    };
    let (silent, stalled, ()) = tokio::join!(said_to(&gateway, ""), said_to(&gateway, HEAD), dripping);
    assert_eq!((&*silent, &*stalled), ("", ""));
}

#[tokio::test]
async fn a_slow_body_and_an_idle_client_lose_their_connections() {
    let (_world, gateway) = open_gateway(json!({"limits": {"request_body_time": "100ms", "idle_time": "500ms"}})).await;
    assert_has(&said_to(&gateway, &format!("{HEAD}Content-Length: 9\r\n\r\n{{")).await, "HTTP/1.1 408");
    assert_has(&said_to(&gateway, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").await, "HTTP/1.1 200");
}

#[tokio::test]
async fn a_reply_is_limited_after_decompression() {
    let (world, gateway) = open_gateway(json!({"limits": {"upstream_reply": "1KiB"}})).await;
    let plain = |length| Answer::bytes("text/plain", "x".repeat(length));
    let gzipped = |length| Answer::bytes("text/plain", gzip(&plain(length).body)).header("content-encoding", "gzip");
    for (fitting, too_large) in [(plain(1024), plain(1025)), (gzipped(1024), gzipped(1025))] {
        world.api.answer(fitting);
        assert_eq!(get_order(&gateway, "a").await.success().len(), 1024);
        world.api.answer(too_large);
        assert_has(&get_order(&gateway, "a").await.failure(), "1 KiB");
    }
}

#[tokio::test]
async fn a_late_write_has_an_unknown_outcome() {
    let world = World::new().await;
    let servers = json!({"a": world.open_server(json!({})), "b": world.open_server(json!({"timeout": "250ms"}))});
    let gateway = world.gateway_with(servers, json!({"limits": {"upstream_time": "300ms"}})).await;
    world.api.answer(Answer::empty(204).after(TIMEOUT));

    let (write, read) =
        (create_order(&gateway).await.failure(), gateway.call("b", "getOrder", order()).await.failure());
    assert!(write.contains("300ms") && write.contains("The outcome is unknown"), "{write}");
    assert!(read.contains("250ms") && read.contains("Try again later"), "{read}");
}

#[tokio::test]
async fn a_full_server_refuses_calls_until_one_ends_and_leaves_others_alone() {
    let (world, other_api) = (World::new().await, MockApi::start().await);
    let servers =
        json!({"a": world.open_server(json!({})), "b": world.open_server(json!({"base_url": other_api.url}))});
    let gateway = world.gateway_with(servers, json!({"limits": {"calls_in_flight": 1}})).await;
    world.api.answer(Answer::empty(204).after(TIMEOUT));
    let held = tokio::spawn(get_order(&gateway, "a").open());
    eventually("the first call is in flight", async || world.api.count() == 1).await;

    let refused = get_order(&gateway, "a").await;
    assert_eq!((refused.status, refused.header("retry-after")), (429, "1"));
    gateway.list("a").await.result();
    gateway.call("b", "getOrder", order()).await.success();

    // A modern client cancels by hanging up.
    world.api.answer(Answer::empty(204));
    held.abort();
    assert_eq!(gateway.audit(3).await[2]["outcome"], "cancelled");
    get_order(&gateway, "a").await.success();
}

#[tokio::test]
async fn a_spec_over_the_limit_does_not_load() {
    let world = World::new().await;
    let config = world.config(json!({"a": world.open_server(json!({}))}), json!({"limits": {"spec_size": "1KiB"}}));
    let output = world.run(&config, "check", &[]).await;
    assert_eq!(output.code, 1);
    assert_has(&output.stderr, "1 KiB");
}
