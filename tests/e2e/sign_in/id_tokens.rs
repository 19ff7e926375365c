//! What the provider says of a person.

use jsonwebtoken::Algorithm;
use serde_json::json;
use toolgate_tests::sign_in::{OAuthClient, Provider, SignInWorld, Tokens, query_value};
use toolgate_tests::{Issuer, get_order};

use super::steps::*;

#[tokio::test]
async fn an_id_token_with_a_wrong_claim_signs_nobody_in() {
    let (world, gateway) = start(json!({})).await;
    let flow = OAuthClient::register(&gateway).await.flow("a", json!({}));
    let both = [Provider::CLIENT_ID, "another"];
    for changes in [
        json!({"nonce": "another"}),
        json!({"nonce": null}),
        json!({"aud": "another"}),
        json!({"aud": "another", "azp": Provider::CLIENT_ID}),
        json!({"aud": both}),
        json!({"aud": both, "azp": "another"}),
        json!({"iss": "https://another.example"}),
        json!({"exp": 1}),
        json!({"sub": ""}),
        json!({"sub": "a\0b"}),
        json!({"sub": "a".repeat(901)}),
    ] {
        world.provider.state().id_token_changes = changes;
        assert_stopped(&last_page(&world, &gateway, &flow).await, "could not be verified");
    }
    world.provider.state().id_token_changes = json!({"aud": both, "azp": Provider::CLIENT_ID});
    code_for(&world, &gateway, &flow).await;
}

#[tokio::test]
async fn an_id_token_needs_the_providers_signature() {
    let (world, gateway) = start(json!({})).await;
    let flow = OAuthClient::register(&gateway).await.flow("a", json!({}));
    let mut other_key = Issuer::new(&world.issuer.url, Algorithm::ES256);
    other_key.header = world.issuer.header.clone();
    for (signer, is_accepted) in [(Some(&other_key), false), (None, false), (Some(&world.issuer), true)] {
        let mut browser = world.browser("ann", &[&gateway]);
        let consent = browser.open(&flow.url).await;
        let provider_url = browser.submit(&consent, json!({"decision": "allow"})).await.next_url().unwrap();
        let claims = json!({"aud": Provider::CLIENT_ID, "nonce": query_value(&provider_url, "nonce")});
        world.provider.state().response_changes = json!({"id_token": signer.map(|signer| signer.token(claims))});
        assert_eq!(browser.open(&provider_url).await.told("code").is_some(), is_accepted);
    }
}

#[tokio::test]
async fn a_code_that_another_issuer_sent_is_not_shown_to_the_provider() {
    let (world, gateway) = start(json!({})).await;
    let mut browser = world.browser("ann", &[&gateway]);
    let consent = browser.open(&OAuthClient::register(&gateway).await.flow("a", json!({})).url).await;
    let provider_url = browser.submit(&consent, json!({"decision": "allow"})).await.next_url().unwrap();
    let callback = browser.step(&provider_url, None).await.next_url().unwrap();
    for renamed in ["&other=", "&iss=another"] {
        assert_stopped(&browser.open(&callback.replace("&iss=", renamed)).await, "is not from");
    }
    assert!(browser.open(&callback).await.told("code").is_some());
}

#[tokio::test]
async fn subject_claim_names_the_person_in_both_kinds_of_token() {
    let world = SignInWorld::new().await;
    world.provider.set_person("ann", json!({"oid": "object-1"}));
    let issuer = json!({"url": world.issuer.url, "login": world.login, "subject_claim": "oid"});
    let gateway = world.gateway_with(servers(&world), json!({"issuers": {"corp": issuer}})).await;
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    let renewed = Tokens::of(&client.refresh(&gateway, &tokens).await);
    for token in [tokens.access, renewed.access, world.token("a", json!({"oid": "object-1"}))] {
        get_order(&gateway, "a").token(&token).await.success();
    }
    let audit = gateway.audit(3).await;
    let calls = audit.iter().filter(|record| record["tool"] == "getOrder");
    assert_eq!(calls.map(|record| record["subject"].clone()).collect::<Vec<_>>(), ["object-1"; 3]);

    assert_eq!(status_with(&gateway, &world.token("a", json!({}))).await, 401);
    let without = world.browser("bob", &[&gateway]).agree(&client.flow("a", json!({})).url).await;
    assert_stopped(&without, "could not be verified");
}
