//! TLS, HTTP/2, and connections that are slow, idle or unread.

use std::time::Duration;

use futures_util::future::join_all;
use http::Version;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use toolgate_tests::{
    Answer, Authority, Gateway, Reply, TIMEOUT, World, connect, eventually, get_order, merged, until_closed,
};

use super::support::*;

fn install(world: &World, (certificate, key): (String, String)) {
    world.write("cert.pem", certificate);
    world.write("key.pem", key);
}

async fn tls_gateway(world: &World, authority: &Authority, changes: Value) -> Gateway {
    install(world, authority.issue());
    let tls = json!({"listen": "127.0.0.1:0", "tls": {"cert_file": "cert.pem", "key_file": "key.pem"}});
    world.write("tls.yaml", world.config(json!({"a": world.open_server(json!({}))}), merged(tls, changes)).to_string());
    let mut gateway = Gateway::launch(world.folder(), &["serve", "--config", "tls.yaml"], &[]).await;
    (gateway.base, gateway.http) = (gateway.base.replace("http:", "https:"), authority.client().build().unwrap());
    gateway
}

#[tokio::test]
async fn both_versions_of_http_are_served_with_and_without_tls() {
    let world = World::new().await;
    let authority = Authority::new();
    let mut gateways = [open_gateway(&world, json!({})).await, tls_gateway(&world, &authority, json!({})).await];
    let cases = [
        (0, authority.client().http2_prior_knowledge(), Version::HTTP_2),
        (1, authority.client(), Version::HTTP_2),
        (1, authority.client().http1_only(), Version::HTTP_11),
    ];
    for (which, client, version) in cases {
        gateways[which].http = client.build().unwrap();
        for response in join_all((0..20).map(|_| get_order(&gateways[which], "a").open())).await {
            let response = response.unwrap();
            assert_eq!(response.version(), version);
            assert_eq!(Reply::read(response).await.success(), "{}");
        }
    }
}

#[tokio::test]
async fn a_new_certificate_is_served_once_its_key_is_there_and_open_connections_stay() {
    let world = World::new().await;
    let old = Authority::new();
    let new = Authority::new();
    let mut gateway = tls_gateway(&world, &old, json!({})).await;
    let url = format!("{}/healthz", gateway.base);
    let is_from = async |authority: &Authority| authority.client().build().unwrap().get(&url).send().await.is_ok();
    get_order(&gateway, "a").await.success();

    let (certificate, key) = new.issue();
    world.write("cert.pem", certificate);
    gateway.log_with("the key does not go with the certificate").await;
    assert!(is_from(&old).await);
    world.write("key.pem", key);
    eventually("the new certificate is served", async || is_from(&new).await).await;
    assert!(!is_from(&old).await);
    get_order(&gateway, "a").await.success();
}

#[tokio::test]
async fn a_handshake_that_never_comes_is_given_up() {
    let world = World::new().await;
    let gateway = tls_gateway(&world, &Authority::new(), json!({"limits": {"request_head_time": "200ms"}})).await;
    assert_eq!(until_closed(connect(&gateway.base.replace("https:", "http:")).await).await, "");
}

#[tokio::test]
async fn a_request_that_is_not_finished_in_time_loses_its_connection() {
    let world = World::new().await;
    let limits = json!({"request_head_time": "1s", "request_body_time": "1s", "idle_time": "1h"});
    let gateway = open_gateway(&world, json!({"limits": limits})).await;
    let whole = get_order(&gateway, "a").on_the_wire();
    let cases = [(&[][..], ""), (&whole[..30], ""), (&whole[..whole.len() - 1], "HTTP/1.1 408")];
    let unfinished = cases.map(async |(sent, reply)| {
        let mut stream = connect(&gateway.base).await;
        stream.write_all(sent).await.unwrap();
        assert_eq!(until_closed(stream).await.chars().take(12).collect::<String>(), reply);
    });
    let trickle_after_a_request = async {
        let mut stream = connect(&gateway.base).await;
        stream.write_all(&whole).await.unwrap();
        stream.read_u8().await.unwrap();
        stream.write_all(b"GET /healthz HTTP/1.1\r\nslow: ").await.unwrap();
        eventually("the connection is closed", async || stream.write_all(b"x").await.is_err()).await;
    };
    tokio::join!(join_all(unfinished), trickle_after_a_request);
}

#[tokio::test]
async fn idle_and_unread_connections_are_closed_but_not_one_that_waits_for_the_api() {
    let world = World::new().await;
    let gateway = open_gateway(&world, json!({"limits": {"idle_time": "300ms", "request_head_time": "1h"}})).await;
    let call = get_order(&gateway, "a");
    let waiting = slow_call(&world.api, call.clone(), Duration::from_secs(5)).await;
    // More than the system's buffers take.
    world.api.answer(Answer::bytes("text/plain", "x".repeat(12 << 20)));

    let idle = async {
        let mut stream = connect(&gateway.base).await;
        stream.write_all(&gateway.list("a").on_the_wire()).await.unwrap();
        assert!(until_closed(stream).await.starts_with("HTTP/1.1 200"));
    };
    let unread = async {
        let mut stream = connect(&gateway.base).await;
        stream.write_all(&call.on_the_wire()).await.unwrap();
        eventually("the connection is closed", async || stream.write_all(b"\n").await.is_err()).await;
    };
    let multiplexed = [65_535, 0].map(async |window| {
        timeout(TIMEOUT, RawHttp2::probe(&gateway.base, window).await.wait_for_close()).await.unwrap();
    });
    tokio::join!(idle, unread, join_all(multiplexed));
    waiting.await.unwrap().success();
}
