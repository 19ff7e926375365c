//! Each caller's own session with an upstream, and when it ends.

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};
use toolgate_core::caller::now;
use toolgate_tests::{Gateway, Issuer, World, eventually};

use super::mock::{Era, MockMcp, error};

async fn start(source_changes: Value) -> (World, MockMcp, Gateway) {
    let (world, upstream) = (World::new().await, MockMcp::start(Era::Legacy).await);
    let server = world.server(json!({"sessions": {}, "sources": [upstream.source(source_changes)]}));
    let key = world.write("signing.pem", Issuer::new("", Algorithm::ES256).pem);
    let gateway = world.gateway_with(json!({"a": server}), json!({"signing_keys": [{"file": key}]})).await;
    (world, upstream, gateway)
}

fn signed_identity() -> Value {
    json!({"credential": {"signed_identity": {"audience": "upstream"}}})
}

async fn call(world: &World, gateway: &Gateway, claims: Value) {
    gateway.call("a", "echo", json!({})).token(&world.token("a", claims)).await.success();
}

#[tokio::test]
async fn callers_who_share_a_credential_have_a_session_each_which_outlasts_a_token() {
    let (world, upstream, gateway) = start(json!({})).await;
    for (number, subject) in ["ann", "bob", "ann", "bob"].into_iter().enumerate() {
        call(&world, &gateway, json!({"sub": subject, "jti": number.to_string()})).await;
    }
    // One more is the gateway's own, in which it lists the tools.
    assert_eq!(upstream.take("initialize").len(), 3);
}

#[tokio::test]
async fn an_upstream_that_has_only_one_session_serves_every_caller_in_it() {
    let (world, upstream, gateway) = start(json!({})).await;
    call(&world, &gateway, json!({"sub": "ann"})).await;
    upstream.take("initialize");
    upstream.on("initialize", |seen| error(seen, -32600, "Server already initialized").status(400));
    for subject in ["bob", "cat"] {
        call(&world, &gateway, json!({"sub": subject})).await;
    }
    upstream.take_one("initialize");
}

#[tokio::test]
async fn a_session_is_closed_when_the_token_that_it_was_opened_with_expires() {
    let (world, upstream, gateway) = start(signed_identity()).await;
    call(&world, &gateway, json!({"sub": "bob"})).await;
    call(&world, &gateway, json!({"sub": "ann", "exp": now() + 4})).await;
    eventually("the session is closed", async || upstream.has_seen("DELETE")).await;
    upstream.take("initialize");
    call(&world, &gateway, json!({"sub": "ann"})).await;
    upstream.take_one("initialize");
}

#[tokio::test]
async fn a_caller_with_many_tokens_loses_only_their_own_oldest_sessions() {
    let (world, upstream, gateway) = start(signed_identity()).await;
    let token = world.token("a", json!({"sub": "bob"}));
    let quiet = gateway.call("a", "echo", json!({})).token(&token);
    quiet.clone().await.success();
    for number in 0..66 {
        call(&world, &gateway, json!({"sub": "ann", "jti": number.to_string()})).await;
    }
    let mut closed = 0;
    eventually("two sessions are closed", async || {
        closed += upstream.take("DELETE").len();
        closed == 2
    })
    .await;
    upstream.take("initialize");
    quiet.await.success();
    assert!(!upstream.has_seen("initialize"));
}
