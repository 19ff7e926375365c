//! Opaque tokens, checked with their issuer (RFC 7662).

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use serde_json::{Value, json};
use toolgate_core::caller::now;
use toolgate_tests::{Answer, FOREVER, Gateway, MockApi, World, eventually, merged, order};

use super::support::status;

async fn start(world: &World, cache: &str) -> (MockApi, Gateway) {
    let provider = MockApi::start().await;
    world.write("secret", "s3cret");
    let server = world.server(json!({"allow": [{"scopes": ["read"]}]}));
    let mut config = world.config(json!({"a": server, "b": server}), json!({}));
    config["issuers"]["corp"]["introspection"] =
        json!({"url": provider.url, "client_id": "gate", "client_secret": {"file": "secret"}, "cache": cache});
    (provider, world.gateway_with(json!({}), config).await)
}

fn active(changes: Value) -> Value {
    let usual = json!({"active": true, "sub": "ann", "aud": "https://mcp.example/server/a", "scope": "read", "exp": now() + 3600});
    merged(usual, changes)
}

#[tokio::test]
async fn an_opaque_token_is_asked_about_once_and_opens_only_its_own_server() {
    let world = World::new().await;
    let (provider, gateway) = start(&world, "1h").await;
    provider.answer(Answer::json(active(json!({}))).after(Duration::from_millis(100)));

    join_all((0..8).map(async |_| gateway.call("a", "getOrder", order()).token("opaque").await.success())).await;
    assert_eq!(status(&gateway, "b", "opaque").await, 401);
    assert_eq!(status(&gateway, "a", &world.token("a", json!({}))).await, 200);

    let asked = provider.take_one();
    assert_eq!(asked.field("token").as_deref(), Some("opaque"));
    assert_eq!(asked.header("authorization"), Some("Basic Z2F0ZTpzM2NyZXQ="));
    assert_eq!(gateway.audit(1).await[0]["subject"], "ann");
}

#[tokio::test]
async fn one_dropped_connection_does_not_refuse_a_good_token() {
    let world = World::new().await;
    let (provider, gateway) = start(&world, "1h").await;
    let mut answers = [Answer::hang_up(), Answer::json(active(json!({})))].into_iter();
    provider.answer_with(move |_| answers.next().unwrap());
    assert_eq!(status(&gateway, "a", "opaque").await, 200);
}

#[tokio::test]
async fn the_issuers_answer_is_checked_like_a_tokens_claims() {
    let world = World::new().await;
    let (provider, gateway) = start(&world, "1h").await;
    let mut with_nulls = active(json!({"client_id": "bot"}));
    for name in ["sub", "username", "iss", "nbf", "cnf"] {
        with_nulls[name] = Value::Null;
    }
    let cases = [
        (Answer::json(active(json!({"token_type": "Bearer", "iss": world.issuer.url}))), 200),
        (Answer::json(with_nulls), 200),
        (Answer::json(active(json!({"active": false}))), 401),
        (Answer::json(active(json!({"active": "true"}))), 401),
        (Answer::json(active(json!({"iss": "https://other.example"}))), 401),
        (Answer::json(active(json!({"aud": null}))), 401),
        (Answer::json(active(json!({"exp": now() - 60}))), 401),
        (Answer::json(active(json!({"token_type": "refresh_token"}))), 401),
        (Answer::json(active(json!({"sub": null, "username": "ann", "client_id": "bot"}))), 401),
        (Answer::json(active(json!({}))).status(500), 503),
        (Answer::json(json!([])), 503),
        (Answer::hang_up(), 503),
    ];
    for (position, (answer, expected)) in cases.into_iter().enumerate() {
        provider.answer(answer);
        assert_eq!(status(&gateway, "a", &format!("opaque-{position}")).await, expected, "case {position}");
    }
}

#[tokio::test]
async fn answers_without_sub_are_one_caller_only_if_nothing_in_them_may_name_another_user() {
    let world = World::new().await;
    let (provider, gateway) = start(&world, "1h").await;
    let members = [
        json!({"token_type": "Bearer", "jti": "1"}),
        json!({"userId": "ann", "email": "a@example.com", "jti": "2"}),
        json!({"email": "a@example.com", "userId": "ann", "jti": "3"}),
        json!({"userId": "bob", "email": "a@example.com", "jti": "4"}),
    ];
    for (position, members) in members.into_iter().enumerate() {
        provider.answer(Answer::json(merged(active(json!({"sub": null, "client_id": "app"})), members)));
        gateway.call("a", "getOrder", order()).token(&format!("opaque-{position}")).await.success();
    }
    let records = gateway.audit(4).await;
    let [client, ann, ann_again, bob] = [0, 1, 2, 3].map(|at| records[at]["subject"].as_str().unwrap());
    assert_eq!((client, ann), ("client_id:app", ann_again));
    assert!(ann.starts_with("via_client:app:") && ann != bob, "{ann} {bob}");
}

#[tokio::test]
async fn a_revoked_token_stops_when_its_answer_is_stale() {
    let world = World::new().await;
    let (provider, gateway) = start(&world, "1s").await;
    provider.answer(Answer::json(active(json!({}))));
    assert_eq!(status(&gateway, "a", "opaque").await, 200);
    provider.answer(Answer::json(json!({"active": false})));
    eventually("the token is refused", async || status(&gateway, "a", "opaque").await == 401).await;
}

#[tokio::test]
async fn junk_tokens_hold_up_neither_another_server_nor_a_known_token() {
    let world = World::new().await;
    let (provider, gateway) = start(&world, "0s").await;
    let audiences = ["a", "b"].map(|server| format!("https://mcp.example/server/{server}"));
    provider.answer_with(move |seen| {
        let answer = Answer::json(active(json!({"aud": audiences})));
        if seen.field("token").unwrap().starts_with("junk") { answer.after(FOREVER) } else { answer }
    });
    assert_eq!(status(&gateway, "a", "known").await, 200);

    let junk = join_all((0..100).map(|number| gateway.list("a").token(&format!("junk-{number}")).open()));
    let good = async {
        eventually("the junk has taken its share", async || provider.count() > 48).await;
        (status(&gateway, "b", "new").await, status(&gateway, "a", "known").await, provider.count())
    };
    tokio::select! {
        _ = junk => panic!("the junk was answered first"),
        outcome = good => assert_eq!(outcome, (200, 200, 1 + 48 + 2)),
    }
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs prlimit")]
async fn junk_tokens_that_wait_for_the_issuer_leave_connections_for_others() {
    let world = World::new().await;
    let (provider, gateway) = start(&world, "1h").await;
    gateway.limit_descriptors(256);
    provider.answer_with(|seen| {
        let answer = Answer::json(active(json!({"aud": "https://mcp.example/server/b"})));
        if seen.field("token").unwrap().starts_with("junk") { answer.after(FOREVER) } else { answer }
    });
    let junk = (0..40).map(|number| gateway.list("a").token(&format!("junk-{number}")).into_future());
    let mut junk: FuturesUnordered<_> = junk.collect();
    for _ in 16..40 {
        assert_eq!(junk.next().await.unwrap().status, 503);
    }
    assert_eq!(status(&gateway, "b", "new").await, 200);
}
