//! The clients in `login.clients`.

use serde_json::json;
use toolgate_tests::sign_in::{LOOPBACK_REDIRECT, OAuthClient, Tokens, form_of};
use toolgate_tests::{Reply, assert_has, merged};

use super::steps::*;

const SECRET: &str = "a-secret-of-the-client";

#[tokio::test]
async fn a_listed_client_has_its_own_name_redirect_uri_and_server() {
    let uri = "https://bot.example/callback";
    let listed = json!({"client_id": "bot", "name": "Order bot", "redirect_uris": [uri], "server": "a"});
    let (world, gateway) = start(json!({"clients": [listed]})).await;
    let client = OAuthClient { id: "bot".into(), redirect_uri: uri.into() };
    assert_has(first_page(&world, &gateway, &client.flow("a", json!({}))).await.text(), "Order bot");
    let tokens = tokens_for(&world, &gateway, &client, json!({"resource": null, "redirect_uri": null})).await;
    assert_eq!(status_with(&gateway, &tokens.access).await, 200);

    let on_loopback = client.flow("a", json!({"redirect_uri": LOOPBACK_REDIRECT}));
    assert_stopped(&first_page(&world, &gateway, &on_loopback).await, "not one of its own");
    assert_refused(&OAuthClient::registration(&gateway, json!({"redirect_uris": [uri]})).await, "invalid_redirect_uri");
}

#[tokio::test]
async fn a_client_with_a_secret_must_show_it_to_redeem_refresh_and_revoke() {
    let listed =
        json!({"client_id": "bot", "client_secret": {"file": "client.secret"}, "redirect_uris": [LOOPBACK_REDIRECT]});
    let (world, gateway) = start(json!({"clients": [listed]})).await;
    let client = OAuthClient::with_id("bot");
    let flow = client.flow("a", json!({}));
    let code = code_for(&world, &gateway, &flow).await;
    for secret in [json!(null), json!("wrong")] {
        assert_refused(
            &client.redeem(&gateway, &flow, &code, json!({"client_secret": secret})).await,
            "invalid_client",
        );
    }
    let tokens = Tokens::of(&client.redeem(&gateway, &flow, &code, json!({"client_secret": SECRET})).await);
    assert_refused(&client.refresh(&gateway, &tokens).await, "invalid_client");
    for token in [&tokens.access, &tokens.refresh] {
        assert_refused(&client.post(&gateway, "/revoke", json!({"token": token})).await, "invalid_client");
    }

    let form = form_of(&json!({"grant_type": "refresh_token", "refresh_token": tokens.refresh}));
    let request = gateway.http.post(format!("{}/token", gateway.base)).basic_auth("bot", Some(SECRET)).body(form);
    let renewed = Tokens::of(&Reply::read(request.send().await.unwrap()).await);
    assert_eq!(status_with(&gateway, &renewed.access).await, 200);
}

#[tokio::test]
async fn a_client_that_is_no_longer_listed_cannot_refresh() {
    let listed = json!({"client_id": "bot", "redirect_uris": [LOOPBACK_REDIRECT]});
    let (mut world, gateway) = start(json!({"clients": [listed]})).await;
    let client = OAuthClient::with_id("bot");
    let tokens = tokens_for(&world, &gateway, &client, json!({})).await;
    world.login["clients"] = json!([]);
    assert_refused(&client.refresh(&replica(&world).await, &tokens).await, "invalid_client");
}

#[tokio::test]
async fn a_credential_that_cannot_be_checked_is_refused_and_spends_nothing() {
    let (world, gateway) =
        start(json!({"clients": [{"client_id": "bot", "redirect_uris": [LOOPBACK_REDIRECT]}]})).await;
    let client = OAuthClient::with_id("bot");
    let flow = client.flow("a", json!({}));
    let code = code_for(&world, &gateway, &flow).await;
    for (changes, cause) in [
        (json!({"client_assertion": "a.b.c"}), "`client_assertion` is not supported"),
        (json!({"client_assertion": "a.b.c", "client_id": null}), "`client_assertion` is not supported"),
        (json!({"client_secret": SECRET}), "listed without"),
    ] {
        let reply = client.redeem(&gateway, &flow, &code, changes).await;
        assert_refused(&reply, "invalid_client");
        assert_has(&reply.body, cause);
    }
    let tokens = Tokens::of(&client.redeem(&gateway, &flow, &code, json!({})).await);
    let revocation = json!({"token": tokens.refresh, "client_assertion": "a.b.c"});
    assert_refused(&client.post(&gateway, "/revoke", revocation).await, "invalid_client");

    let refresh = |secret: Option<&str>| {
        let form = json!({"grant_type": "refresh_token", "refresh_token": tokens.refresh, "client_id": "bot"});
        let form = form_of(&merged(form, json!({"client_secret": secret})));
        gateway.http.post(format!("{}/token", gateway.base)).body(form)
    };
    let send = async |request: reqwest::RequestBuilder| Reply::read(request.send().await.unwrap()).await;
    assert_refused(&send(refresh(None).header("authorization", "Basic ?")).await, "invalid_client");
    assert_refused(&send(refresh(Some("one")).basic_auth("bot", Some("other"))).await, "invalid_request");
    Tokens::of(&send(refresh(None).basic_auth("bot", Some(""))).await);
}
