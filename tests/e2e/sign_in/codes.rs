//! Authorization responses, and their codes.

use serde_json::json;
use toolgate_tests::PUBLIC_URL;
use toolgate_tests::sign_in::{OAuthClient, Tokens};

use super::steps::*;

#[tokio::test]
async fn every_response_has_the_clients_state_and_the_issuer() {
    let (world, gateway) = start(json!({})).await;
    let (client, state) = (OAuthClient::register(&gateway).await, "a b&c=é#");
    for (response_type, error) in [("code", None), ("token", Some("unsupported_response_type"))] {
        let flow = client.flow("a", json!({"state": state, "response_type": response_type}));
        let page = last_page(&world, &gateway, &flow).await;
        assert_eq!((page.told("state").unwrap(), page.told("iss").unwrap()), (state.into(), PUBLIC_URL.into()));
        assert_eq!((page.told("error").as_deref(), page.told("code").is_some()), (error, error.is_none()));
    }
}

#[tokio::test]
async fn a_code_is_bound_to_its_request_and_a_wrong_try_does_not_spend_it() {
    let (world, gateway) = start(json!({})).await;
    let client = OAuthClient::register(&gateway).await;
    let flow = client.flow("a", json!({}));
    let code = code_for(&world, &gateway, &flow).await;
    for (changes, error) in [
        (json!({"client_id": OAuthClient::register(&gateway).await.id}), "invalid_grant"),
        (json!({"code_verifier": "v".repeat(43)}), "invalid_grant"),
        (json!({"redirect_uri": "http://127.0.0.1:33418/other"}), "invalid_grant"),
        (json!({"resource": format!("{PUBLIC_URL}/server/b")}), "invalid_target"),
        (json!({"code": format!("{code}0")}), "invalid_grant"),
        (json!({"grant_type": "refresh_token", "refresh_token": code}), "invalid_grant"),
        (json!({"grant_type": "password"}), "unsupported_grant_type"),
    ] {
        assert_refused(&client.redeem(&gateway, &flow, &code, changes).await, error);
    }
    assert_eq!(status_with(&gateway, &code).await, 401);
    let reply = client.redeem(&gateway, &flow, &code, json!({})).await;
    assert_eq!((reply.status, reply.header("cache-control")), (200, "no-store"));
}

#[tokio::test]
async fn a_code_that_is_used_again_ends_its_sign_in_on_every_replica() {
    let (world, gateway) = start(json!({})).await;
    let (client, other) = (OAuthClient::register(&gateway).await, replica(&world).await);
    let flow = client.flow("a", json!({}));
    let code = code_for(&world, &gateway, &flow).await;
    let tokens = Tokens::of(&client.redeem(&gateway, &flow, &code, json!({})).await);
    assert_eq!(status_with(&gateway, &tokens.access).await, 200);
    assert_refused(&client.redeem(&other, &flow, &code, json!({})).await, "invalid_grant");
    stops_working(&gateway, &tokens.access).await;
    assert_refused(&client.refresh(&gateway, &tokens).await, "invalid_grant");
}
