//! What SIGTERM does.

use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use toolgate_tests::{Answer, FOREVER, Gateway, World, connect, eventually, get_order, http_client, metrics};

use super::support::*;

async fn begin_drain(gateway: &Gateway) {
    gateway.signal("TERM");
    eventually("readiness is false", async || gateway.get("/readyz").await.status == 503).await;
}

#[tokio::test]
async fn readiness_goes_false_while_calls_are_still_taken_and_a_second_signal_ends_the_wait() {
    let world = World::new().await;
    let mut gateway = open_gateway(&world, json!({"shutdown": {"delay": "1h"}})).await;
    begin_drain(&gateway).await;
    assert_eq!(gateway.get("/healthz").await.status, 200);
    get_order(&gateway, "a").await.success();
    assert_eq!(metrics(&gateway).await[r#"calls_total{server="a",outcome="ok"}"#], 1.0);

    stop(&mut gateway).await;
    assert_eq!(gateway.audit(1).await.len(), 1);
}

#[tokio::test]
async fn calls_in_flight_finish_and_are_audited_in_both_versions_of_http() {
    let world = World::new().await;
    let mut gateway = open_gateway(&world, json!({})).await;
    // Longer than an idle connection is given to say goodbye.
    let time = Duration::from_secs(5);
    let old = slow_call(&world.api, get_order(&gateway, "a"), time).await;
    gateway.http = http_client().http2_prior_knowledge().build().unwrap();
    let new = slow_call(&world.api, get_order(&gateway, "a"), time).await;

    stop(&mut gateway).await;
    let old = old.await.unwrap();
    let new = new.await.unwrap();
    assert_eq!((old.success(), old.header("connection"), new.success()), ("{}".into(), "close", "{}".into()));
    assert_eq!(gateway.audit(2).await.iter().map(|record| &record["outcome"]).collect::<Vec<_>>(), ["ok", "ok"]);
}

#[tokio::test]
async fn a_call_that_outlasts_the_timeout_is_cut_off_and_still_audited() {
    let world = World::new().await;
    let mut gateway = open_gateway(&world, json!({"shutdown": {"timeout": "200ms"}})).await;
    world.api.answer(Answer::empty(200).after(FOREVER));
    let mut call = connect(&gateway.base).await;
    call.write_all(&get_order(&gateway, "a").on_the_wire()).await.unwrap();
    eventually("the API has the call", async || world.api.count() == 1).await;

    stop(&mut gateway).await;
    assert!(gateway.log().contains("stopping with requests still in flight"));
    let record = gateway.audit(1).await.remove(0);
    assert_eq!([&record["decision"], &record["outcome"]], ["allow", "cancelled"]);
}

#[tokio::test]
async fn idle_connections_do_not_hold_a_drain() {
    let world = World::new().await;
    let mut gateway =
        open_gateway(&world, json!({"shutdown": {"timeout": "1h"}, "limits": {"request_head_time": "1h"}})).await;
    let _silent = connect(&gateway.base).await;
    let mut unfinished = connect(&gateway.base).await;
    unfinished.write_all(b"POST /server/a HT").await.unwrap();
    let _asleep = RawHttp2::probe(&gateway.base, 65_535).await;
    stop(&mut gateway).await;
}

#[tokio::test]
async fn connections_that_were_waiting_to_be_accepted_are_answered() {
    let world = World::new().await;
    let mut gateway = open_gateway(&world, json!({})).await;
    gateway.signal("STOP");
    let mut waiting = Vec::new();
    for _ in 0..400 {
        let mut stream = connect(&gateway.base).await;
        stream.write_all(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n").await.unwrap();
        waiting.push(stream);
    }
    gateway.signal("TERM");
    gateway.signal("CONT");
    for mut stream in waiting {
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    }
    assert_eq!(gateway.ended().await.code(), Some(0));
}
