//! `/revoke`.

use serde_json::json;
use toolgate_tests::sign_in::{OAuthClient, Tokens};

use super::steps::*;

#[tokio::test]
async fn either_token_ends_the_whole_sign_in_on_every_replica_and_after_a_restart() {
    let (world, gateway) = start(json!({})).await;
    let other = replica(&world).await;
    let choices: [fn(&Tokens) -> &str; 2] = [|tokens| &tokens.access, |tokens| &tokens.refresh];
    for choose in choices {
        let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
        assert_eq!(status_with(&other, &tokens.access).await, 200);
        let form = json!({"token": choose(&tokens), "token_type_hint": "refresh_token"});
        assert_eq!(client.post(&gateway, "/revoke", form.clone()).await.status, 200);
        assert_eq!(status_with(&gateway, &tokens.access).await, 401);
        stops_working(&other, &tokens.access).await;
        assert_eq!(status_with(&replica(&world).await, &tokens.access).await, 401);
        assert_refused(&client.refresh(&other, &tokens).await, "invalid_grant");
        assert_eq!(client.post(&other, "/revoke", form).await.status, 200);
    }
}

#[tokio::test]
async fn only_its_own_client_revokes_a_token() {
    let (world, gateway) = start(json!({})).await;
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    let other = OAuthClient::register(&gateway).await;
    for token in [&tokens.access, &tokens.refresh] {
        assert_refused(&other.post(&gateway, "/revoke", json!({"token": token})).await, "invalid_grant");
    }
    assert_refused(&client.post(&gateway, "/revoke", json!({})).await, "invalid_request");
    assert_eq!(status_with(&gateway, &tokens.access).await, 200);
}
