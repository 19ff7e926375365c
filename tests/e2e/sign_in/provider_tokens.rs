//! `token_exchange` and `on_behalf_of` for a person who signed in here.

use serde_json::{Value, json};
use toolgate_tests::sign_in::{SignInWorld, Tokens};
use toolgate_tests::{Answer, MockApi, get_order};

use super::steps::*;

async fn exchanging(world: &SignInWorld, kind: &str) -> (MockApi, Value) {
    let endpoint = MockApi::start().await;
    endpoint.answer(Answer::json(json!({"access_token": "exchanged", "token_type": "Bearer", "expires_in": 600})));
    let request = json!({
        "token_url": endpoint.url, "client_id": "gate", "client_secret": {"file": "client.secret"},
        "audience": "orders-api", "scopes": ["read"],
    });
    (endpoint, json!({"a": world.server(json!({"sources": [world.source(json!({"credential": {kind: request}}))]}))}))
}

#[tokio::test]
async fn the_providers_latest_token_is_exchanged_and_is_nowhere_in_clear() {
    for (kind, field) in [("token_exchange", "subject_token"), ("on_behalf_of", "assertion")] {
        let world = SignInWorld::new().await;
        let (endpoint, servers) = exchanging(&world, kind).await;
        let gateway = world.gateway(servers).await;
        let (client, first) = world.sign_in(&gateway, "ann", "a").await;
        let response = client.refresh(&gateway, &first).await;
        let issued = world.provider.state().issued.clone();
        for (tokens, providers) in [(&first, &issued[0]), (&Tokens::of(&response), &issued[2])] {
            get_order(&gateway, "a").token(&tokens.access).await.success();
            let exchange = endpoint.take_one();
            assert_eq!(exchange.field(field).as_ref(), Some(providers));
            assert!(!format!("{exchange:?}").contains("tg_at_"));
            assert_eq!(world.api.take_one().header("authorization"), Some("Bearer exchanged"));
        }

        // The token endpoint is the only one that is shown the token, and so could repeat it.
        let (_, third) = world.sign_in(&gateway, "ann", "a").await;
        let issued = world.provider.state().issued.clone();
        endpoint.answer(Answer::json(json!({"error": "invalid_grant", "error_description": issued[4]})).status(400));
        let echoed = get_order(&gateway, "a").token(&third.access).await;
        assert_eq!(endpoint.take_one().field(field).as_ref(), Some(&issued[4]));
        let files = ["toolgate.db", "toolgate.db-wal"].map(|name| std::fs::read(world.folder().join(name)));
        let stored = String::from_utf8_lossy(&files.map(Result::unwrap_or_default).concat()).into_owned();
        let places = [
            ("tokens", format!("{first:?} {response:?}")),
            ("echo", format!("{echoed:?}")),
            ("log", gateway.log()),
            ("database", stored),
        ];
        for (place, text) in places {
            assert!(!issued.iter().any(|token| text.contains(token)), "{kind}: {place}");
        }
    }
}

#[tokio::test]
async fn a_token_lasts_no_longer_than_the_providers_that_it_carries() {
    let world = SignInWorld::new().await;
    let (_endpoint, servers) = exchanging(&world, "token_exchange").await;
    let gateway = world.gateway(servers).await;
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    world.provider.state().response_changes = json!({"expires_in": 300});
    let renewed = client.refresh(&gateway, &tokens).await;
    assert!(renewed.message()["expires_in"].as_u64().unwrap() <= 300);

    world.provider.state().response_changes = json!({"expires_in": 0});
    let unlimited = Tokens::of(&client.refresh(&gateway, &Tokens::of(&renewed)).await);
    assert_eq!(status_with(&gateway, &unlimited.access).await, 200);
}

#[tokio::test]
async fn a_token_from_before_a_source_exchanged_is_sent_to_refresh() {
    let (world, gateway) = start(json!({})).await;
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    let (endpoint, servers) = exchanging(&world, "token_exchange").await;
    gateway.rewrite_config(world.config(servers, json!({})));
    stops_working(&gateway, &tokens.access).await;
    let renewed = Tokens::of(&client.refresh(&gateway, &tokens).await);
    get_order(&gateway, "a").token(&renewed.access).await.success();
    assert_eq!(endpoint.count(), 1);
}
