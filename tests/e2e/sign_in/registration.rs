//! Dynamic registration.

use serde_json::json;
use toolgate_tests::eventually;
use toolgate_tests::sign_in::{LOOPBACK_REDIRECT, OAuthClient, SignInWorld, Tokens};

use super::steps::*;

fn database_bytes(world: &SignInWorld) -> u64 {
    let files = ["toolgate.db", "toolgate.db-wal"].map(|name| world.folder().join(name).metadata());
    files.into_iter().flatten().map(|file| file.len()).sum()
}

#[tokio::test]
async fn strangers_cannot_make_the_database_grow() {
    let (world, gateway) = start(json!({})).await;
    let before = database_bytes(&world);
    let made_up = format!("tg_rt_{}_1_00", "0".repeat(32));
    for _ in 0..30 {
        let client = OAuthClient::register(&gateway).await;
        let mut browser = world.browser("stranger", &[&gateway]);
        let consent = browser.open(&client.flow("a", json!({})).url).await;
        let to_provider = browser.submit(&consent, json!({"decision": "allow"})).await.next_url().unwrap();
        let callback = browser.step(&to_provider, None).await.next_url().unwrap();
        assert_eq!(browser.open(&callback).await.told("error").unwrap(), "access_denied");
        assert_stopped(&browser.open(&format!("{callback}&code=made-up")).await, "no longer valid");
        let refresh = json!({"grant_type": "refresh_token", "refresh_token": made_up});
        assert_refused(&client.post(&gateway, "/token", refresh).await, "invalid_grant");
        assert_eq!(client.post(&gateway, "/revoke", json!({"token": made_up})).await.status, 200);
    }
    assert_eq!(database_bytes(&world), before);
    world.sign_in(&gateway, "ann", "a").await;
    assert!(database_bytes(&world) > before);
}

#[tokio::test]
async fn a_registration_keeps_its_usable_uris_and_holds_on_another_replica() {
    let (world, gateway) = start(json!({})).await;
    let uris = ["other://app/callback", LOOPBACK_REDIRECT, "https://unlisted.example/callback"];
    let metadata = json!({"redirect_uris": uris, "token_endpoint_auth_method": "client_secret_post"});
    let registered = OAuthClient::registration(&gateway, metadata).await.message();
    assert_eq!(registered["redirect_uris"], json!([LOOPBACK_REDIRECT]));
    assert_eq!(
        (&registered["token_endpoint_auth_method"], &registered["client_secret"]),
        (&json!("none"), &json!(null))
    );

    let (client, other) = (OAuthClient::with_id(registered["client_id"].as_str().unwrap()), replica(&world).await);
    let tokens = tokens_for(&world, &other, &client, json!({"redirect_uri": "http://127.0.0.1:5000/callback"})).await;
    assert_eq!(status_with(&gateway, &tokens.access).await, 200);
    let cut = OAuthClient::with_id(&client.id[..client.id.len() - 4]);
    assert_stopped(&first_page(&world, &gateway, &cut.flow("a", json!({}))).await, "not known here");
}

#[tokio::test]
async fn a_registration_without_a_usable_uri_or_with_too_many_is_refused() {
    let (_world, gateway) = start(json!({})).await;
    for (uris, error) in [
        (json!(null), "invalid_redirect_uri"),
        (json!([7]), "invalid_redirect_uri"),
        (json!(["https://unlisted.example/callback"]), "invalid_redirect_uri"),
        (json!(["http://localhost.example/callback"]), "invalid_redirect_uri"),
        (json!(vec![LOOPBACK_REDIRECT; 100]), "invalid_client_metadata"),
    ] {
        assert_refused(&OAuthClient::registration(&gateway, json!({"redirect_uris": uris})).await, error);
    }
}

#[tokio::test]
async fn withdrawing_a_redirect_uri_stops_its_sign_ins_and_their_refreshes() {
    let uri = "https://agent.example/callback";
    let (mut world, gateway) = start(json!({"redirect_uris": [uri]})).await;
    let registered = OAuthClient::registration(&gateway, json!({"redirect_uris": [uri]})).await.message();
    let client = OAuthClient { id: registered["client_id"].as_str().unwrap().into(), redirect_uri: uri.into() };
    let tokens = tokens_for(&world, &gateway, &client, json!({})).await;
    let tokens = Tokens::of(&client.refresh(&gateway, &tokens).await);

    world.login["redirect_uris"] = json!([]);
    gateway.rewrite_config(world.config(servers(&world), json!({})));
    let flow = client.flow("a", json!({}));
    eventually("the URI is refused", async || first_page(&world, &gateway, &flow).await.status() == 400).await;
    assert_refused(&client.refresh(&gateway, &tokens).await, "invalid_grant");
}
