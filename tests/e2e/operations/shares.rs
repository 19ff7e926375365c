//! Fair shares of memory, places and connections.

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use toolgate_tests::{Answer, Gateway, LEGACY, Rpc, TIMEOUT, World, assert_has, connect, eventually, get_order, gzip};

use super::support::{answers, slow_call};

const MIB: usize = 1 << 20;

async fn two_servers(world: &World, limits: Value) -> Gateway {
    let servers = json!({"a": world.server(json!({"sessions": {"max": 4}})), "b": world.server(json!({}))});
    world.gateway_with(servers, json!({"limits": limits})).await
}

fn by(world: &World, subject: &str, server: &str, rpc: Rpc) -> Rpc {
    rpc.token(&world.token(server, json!({"sub": subject})))
}

/// A read with a body of `bytes`, which takes eight times that of `limits.memory`.
fn padded(read: Rpc, bytes: usize) -> Rpc {
    read.param("padding", " ".repeat(bytes).into())
}

async fn send_and_leave(gateway: &Gateway, bytes: &[u8]) -> TcpStream {
    let mut stream = connect(&gateway.base).await;
    stream.write_all(bytes).await.unwrap();
    stream
}

#[tokio::test]
async fn an_unfinished_body_holds_its_caller_s_memory_and_nobody_else_s() {
    let world = World::new().await;
    let gateway = two_servers(&world, json!({"memory": "32MiB"})).await;
    let read = |subject, server| by(&world, subject, server, get_order(&gateway, server));
    let large = padded(read("ann", "a"), 3 * MIB / 2);
    let unfinished = send_and_leave(&gateway, &large.on_the_wire()[..10_000]).await;

    answers(large.clone(), 429).await;
    read("ann", "a").await.success();
    padded(read("bob", "a"), MIB / 2).await.success();
    padded(read("ann", "b"), 3 * MIB / 2).await.success();
    drop(unfinished);
    large.await.success();
}

#[tokio::test]
async fn an_unread_reply_holds_memory_and_a_write_that_finds_none_invites_no_retry() {
    let world = World::new().await;
    let gateway = two_servers(&world, json!({"memory": "64MiB"})).await;
    let text = "x".repeat(15 * MIB);
    world.api.answer(Answer::bytes("text/plain", text.clone()));
    let read = by(&world, "ann", "a", get_order(&gateway, "a"));
    let mut unread = send_and_leave(&gateway, &read.on_the_wire()).await;
    unread.read_u8().await.unwrap();

    let write = by(
        &world,
        "ann",
        "a",
        gateway.call("a", "createOrder", json!({"tenant": "t", "body": {"item": "Anvil", "total": 5}})),
    );
    let (refused, written) = tokio::join!(read.clone(), write);
    assert_eq!((refused.status, refused.header("retry-after")), (429, "1"));
    assert_has(&written.failure(), "The outcome is unknown");

    world.api.answer(Answer::bytes("text/plain", gzip(text.as_bytes())).header("content-encoding", "gzip"));
    assert_eq!(read.clone().await.status, 429);
    drop(unread);
    assert_eq!(read.await.success().len(), text.len());
}

#[tokio::test]
async fn one_caller_leaves_half_of_the_calls_in_flight() {
    let world = World::new().await;
    let gateway = two_servers(&world, json!({"calls_in_flight": 2})).await;
    let read = |subject| by(&world, subject, "a", get_order(&gateway, "a"));
    let _held = slow_call(&world.api, read("ann"), TIMEOUT).await;
    let with_another_token = get_order(&gateway, "a").token(&world.token("a", json!({"sub": "ann", "jti": "2"})));
    assert_eq!(with_another_token.await.status, 429);
    read("bob").await.success();
}

#[tokio::test]
async fn one_caller_leaves_half_of_the_streams_and_sessions() {
    let world = World::new().await;
    let gateway = two_servers(&world, json!({"open_streams": 2})).await;
    let notifications = json!({"notifications": {"toolsListChanged": true}});
    let listen = |subject| by(&world, subject, "a", gateway.rpc("a", "subscriptions/listen", notifications.clone()));
    let _stream = listen("ann").events().await;
    assert_eq!(listen("ann").open().await.unwrap().status(), 429);
    assert_eq!(listen("bob").open().await.unwrap().status(), 200);

    let hello = json!({"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    for (subject, status) in [("ann", 200), ("ann", 200), ("ann", 429), ("bob", 200)] {
        let initialize = gateway.rpc("a", "initialize", hello.clone()).revision(LEGACY);
        assert_eq!(by(&world, subject, "a", initialize).await.status, status, "{subject}");
    }
}

#[tokio::test]
async fn silent_connections_make_room_for_new_ones() {
    let world = World::new().await;
    let gateway = two_servers(&world, json!({"request_head_time": "10m"})).await;
    let oldest = connect(&gateway.base).await;
    let mut silent = Vec::new();
    for _ in 0..520 {
        silent.push(connect(&gateway.base).await);
    }
    eventually("the oldest is closed", async || {
        connect(&gateway.base).await;
        matches!(oldest.try_read(&mut [0]), Ok(0))
    })
    .await;
    by(&world, "ann", "a", get_order(&gateway, "a")).await.success();
}
