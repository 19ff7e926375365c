//! Which scopes a token gets.

use serde_json::json;
use toolgate_tests::sign_in::{OAuthClient, SignInWorld, Tokens};
use toolgate_tests::{Gateway, assert_has, get_order};

use super::steps::*;

/// The provider is asked for `read`. Ann's group is granted `write`, which the server `a` needs.
async fn with_scopes() -> (SignInWorld, Gateway, OAuthClient) {
    let mut world = SignInWorld::new().await;
    world.login["scopes"] = json!(["openid", "read"]);
    world.login["grants"] = json!([{"scopes": ["write"], "claims": {"groups": "finance"}}]);
    world.provider.set_person("ann", json!({"groups": ["finance"]}));
    let gateway = world.gateway(json!({"a": world.server(json!({"allow": [{"scopes": ["write"]}]}))})).await;
    let client = OAuthClient::register(&gateway).await;
    (world, gateway, client)
}

#[tokio::test]
async fn a_token_has_the_requested_scopes_that_the_provider_or_grants_gives() {
    let (world, gateway, client) = with_scopes().await;
    for (requested, granted) in [
        (json!(null), "openid read write"),
        (json!("offline_access"), "openid read write"),
        (json!("write admin"), "write"),
        (json!("admin"), ""),
    ] {
        assert_eq!(tokens_for(&world, &gateway, &client, json!({"scope": requested})).await.scope, granted);
    }
    world.provider.state().response_changes = json!({"scope": "openid"});
    assert_eq!(tokens_for(&world, &gateway, &client, json!({"scope": "read write"})).await.scope, "write");
    let malformed = first_page(&world, &gateway, &client.flow("a", json!({"scope": "a\"b"}))).await;
    assert_eq!(malformed.told("error").unwrap(), "invalid_scope");
}

#[tokio::test]
async fn scopes_in_an_id_token_count_for_nothing() {
    let (world, gateway, _) = with_scopes().await;
    world.provider.set_person("bob", json!({"scope": "write", "scp": ["write"]}));
    let (_, tokens) = world.sign_in(&gateway, "bob", "a").await;
    assert_eq!(get_order(&gateway, "a").token(&tokens.access).await.status, 403);
}

#[tokio::test]
async fn stepping_up_takes_new_consent_and_not_a_refresh() {
    let (world, gateway, client) = with_scopes().await;
    let narrow = tokens_for(&world, &gateway, &client, json!({"scope": "read"})).await;
    let challenge = get_order(&gateway, "a").token(&narrow.access).await;
    assert_has(challenge.header("www-authenticate"), "insufficient_scope");
    assert_has(challenge.header("www-authenticate"), "write");
    let widening = json!({"grant_type": "refresh_token", "refresh_token": narrow.refresh, "scope": "read write"});
    assert_eq!(Tokens::of(&client.post(&gateway, "/token", widening).await).scope, "read");

    let wide = tokens_for(&world, &gateway, &client, json!({"scope": "read write"})).await;
    get_order(&gateway, "a").token(&wide.access).await.success();
}

#[tokio::test]
async fn a_refresh_narrows_one_access_token_and_not_the_sign_in() {
    let (world, gateway, client) = with_scopes().await;
    let wide = tokens_for(&world, &gateway, &client, json!({"scope": "read write"})).await;
    let narrowing = json!({"grant_type": "refresh_token", "refresh_token": wide.refresh, "scope": "read"});
    let narrow = Tokens::of(&client.post(&gateway, "/token", narrowing).await);
    assert_eq!(get_order(&gateway, "a").token(&narrow.access).await.status, 403);
    assert_eq!(Tokens::of(&client.refresh(&gateway, &narrow).await).scope, "read write");
}
