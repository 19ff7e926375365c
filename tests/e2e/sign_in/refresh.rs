//! Rotating refresh tokens.

use std::time::Duration;

use serde_json::json;
use toolgate_tests::sign_in::{OAuthClient, SignInWorld, Tokens};
use toolgate_tests::{Answer, eventually};

use super::steps::*;

#[tokio::test]
async fn during_the_grace_a_token_gets_the_same_successor_on_any_replica() {
    let (world, gateway) = start(json!({})).await;
    let other = replica(&world).await;
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    let (here, there) = tokio::join!(client.refresh(&gateway, &tokens), client.refresh(&other, &tokens));
    let second = Tokens::of(&here);
    assert_eq!((&Tokens::of(&there).refresh, world.provider.state().refreshes), (&second.refresh, 1));

    Tokens::of(&client.refresh(&other, &second).await);
    let late = Tokens::of(&client.refresh(&gateway, &tokens).await);
    assert_eq!(late.refresh, second.refresh);
    assert_eq!(status_with(&other, &late.access).await, 200);
}

#[tokio::test]
async fn after_the_grace_a_used_token_ends_the_sign_in_and_its_access_tokens() {
    let (world, gateway) = start(json!({"refresh_grace": "1s"})).await;
    let (client, first) = world.sign_in(&gateway, "ann", "a").await;
    let second = Tokens::of(&client.refresh(&gateway, &first).await);
    assert_eq!(status_with(&gateway, &second.access).await, 200);
    eventually("the grace is over", async || client.refresh(&gateway, &first).await.status != 200).await;
    assert_refused(&client.refresh(&gateway, &second).await, "invalid_grant");
    for tokens in [first, second] {
        assert_eq!(status_with(&gateway, &tokens.access).await, 401);
    }
}

#[tokio::test]
async fn another_client_or_a_made_up_token_gets_nothing_and_ends_nothing() {
    let (world, gateway) = start(json!({})).await;
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    assert_refused(&OAuthClient::register(&gateway).await.refresh(&gateway, &tokens).await, "invalid_grant");
    let next = Tokens { refresh: tokens.refresh.replace("_1_", "_2_"), ..tokens.clone() };
    assert_refused(&client.refresh(&gateway, &next).await, "invalid_grant");
    Tokens::of(&client.refresh(&gateway, &tokens).await);
}

#[tokio::test]
async fn without_an_id_token_userinfo_renews_the_claims() {
    let (world, gateway) = start(json!({"grants": [{"scopes": ["pay"], "claims": {"groups": "finance"}}]})).await;
    world.provider.set_person("ann", json!({"groups": ["finance"]}));
    let client = OAuthClient::register(&gateway).await;
    let tokens = tokens_for(&world, &gateway, &client, json!({"scope": "pay"})).await;
    world.provider.state().response_changes = json!({"id_token": null});
    let tokens = Tokens::of(&client.refresh(&gateway, &tokens).await);
    assert_eq!(tokens.scope, "pay");
    world.provider.set_person("ann", json!({}));
    assert_eq!(Tokens::of(&client.refresh(&gateway, &tokens).await).scope, "");
}

#[tokio::test]
async fn a_claim_that_userinfo_lacks_still_meets_a_deny() {
    let world = SignInWorld::new().await;
    let deny = json!([{"tools": {"names": ["deleteOrder"]}, "claims": {"employment": "contractor"}}]);
    let gateway = world.gateway(json!({"a": world.server(json!({"deny": deny}))})).await;
    world.provider.state().id_token_changes = json!({"employment": "contractor"});
    let (client, mut tokens) = world.sign_in(&gateway, "ann", "a").await;
    world.provider.state().response_changes = json!({"id_token": null});
    for _ in 0..2 {
        tokens = Tokens::of(&client.refresh(&gateway, &tokens).await);
        let listing = gateway.list("a").token(&tokens.access).await.message().to_string();
        assert!(listing.contains("getOrder") && !listing.contains("deleteOrder"), "{listing}");
    }
}

#[tokio::test]
async fn a_person_who_is_disabled_or_comes_back_as_another_is_signed_out() {
    let (world, gateway) = start(json!({})).await;
    let sign_ins = [world.sign_in(&gateway, "ann", "a").await, world.sign_in(&gateway, "bob", "a").await];
    world.provider.state().people.remove("ann");
    world.provider.set_person("bob", json!({"sub": "another"}));
    for (client, tokens) in sign_ins {
        assert_refused(&client.refresh(&gateway, &tokens).await, "invalid_grant");
        assert_eq!(status_with(&gateway, &tokens.access).await, 401);
    }
}

#[tokio::test]
async fn an_outage_of_the_provider_signs_nobody_out() {
    let (world, gateway) = start(json!({})).await;
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    let error = |code: &str, status| Answer::json(json!({"error": code})).status(status);
    for failure in [Answer::hang_up(), Answer::empty(200), error("invalid_client", 401), error("invalid_grant", 500)] {
        world.provider.state().failure = Some(failure);
        assert_refused(&client.refresh(&gateway, &tokens).await, "temporarily_unavailable");
    }
    world.provider.state().failure = None;
    // The provider rotates its own token here, and the new one must be kept.
    world.provider.state().id_token_changes = json!({"aud": "another"});
    assert_refused(&client.refresh(&gateway, &tokens).await, "temporarily_unavailable");
    world.provider.state().id_token_changes = json!({});
    assert_eq!(status_with(&gateway, &tokens.access).await, 200);
    Tokens::of(&client.refresh(&gateway, &tokens).await);
}

#[tokio::test]
async fn a_server_that_is_missing_for_a_while_loses_no_sign_in() {
    let (world, gateway) = start(json!({})).await;
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    gateway.rewrite_config(world.config(json!({"b": world.server(json!({}))}), json!({})));
    eventually("it is gone", async || status_with(&gateway, &tokens.access).await == 404).await;
    assert_refused(&client.refresh(&gateway, &tokens).await, "temporarily_unavailable");
    gateway.rewrite_config(world.config(servers(&world), json!({})));
    eventually("it is back", async || status_with(&gateway, &tokens.access).await == 200).await;
    Tokens::of(&client.refresh(&gateway, &tokens).await);
}

#[tokio::test]
async fn a_client_that_hangs_up_can_try_again() {
    let (world, gateway) = start(json!({})).await;
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    world.provider.state().delay = Duration::from_secs(1);
    tokio::select! {
        biased;
        () = eventually("the provider is asked", async || world.provider.state().refreshes == 1) => {}
        reply = client.refresh(&gateway, &tokens) => panic!("answered before the provider: {reply:?}"),
    }
    world.provider.state().delay = Duration::ZERO;
    let renewed = Tokens::of(&client.refresh(&gateway, &tokens).await);
    assert_eq!(world.provider.state().refreshes, 1);
    Tokens::of(&client.refresh(&gateway, &renewed).await);
}

#[tokio::test]
async fn there_is_a_refresh_token_only_if_the_provider_gives_one() {
    let (world, gateway) = start(json!({"scopes": ["openid"]})).await;
    assert_ne!(world.sign_in(&gateway, "ann", "a").await.1.refresh, "");
    world.provider.state().response_changes = json!({"refresh_token": null});
    assert_eq!(world.sign_in(&gateway, "ann", "a").await.1.refresh, "");
}
