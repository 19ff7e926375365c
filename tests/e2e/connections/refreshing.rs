//! Refreshing a person's token, whose refresh token works only once.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use toolgate_tests::{Answer, PUBLIC_URL, assert_has, eventually, refund};

use super::support::{Accounts, link_in};

#[tokio::test]
async fn many_calls_on_two_replicas_refresh_once_at_expiry_and_once_after_a_401() {
    let world = Accounts::new().await;
    let (one, other) = (world.oauth_gateway().await, world.oauth_gateway().await);
    world.third_party.state().response_changes = json!({"expires_in": 1});
    world.connect(&one, "ann").await;
    world.third_party.state().response_changes = json!({});
    world.third_party.state().delay = Duration::from_millis(300);
    tokio::time::sleep(Duration::from_secs(1)).await;

    for (refreshes, most_requests) in [(1, 40), (2, 80)] {
        let accounts =
            join_all([&one, &other].repeat(20).into_iter().map(|gateway| world.account(gateway, "ann"))).await;
        assert_eq!(accounts, ["ann"; 40]);
        assert_eq!(world.third_party.state().refreshes, refreshes);
        assert!(world.sent_to("/api").len() <= most_requests);
        world.third_party.state().expire_access_tokens();
    }
}

#[tokio::test]
async fn a_refresh_is_stored_although_its_caller_hangs_up_and_the_gateway_is_stopped() {
    let world = Accounts::new().await;
    let mut gateway = world.oauth_gateway().await;
    world.connect(&gateway, "ann").await;
    world.third_party.state().expire_access_tokens();
    world.third_party.state().delay = Duration::from_secs(2);
    let call = tokio::spawn(world.read(&gateway, "ann").open());
    eventually("the refresh has begun", async || world.third_party.state().refreshes == 1).await;
    call.abort();
    gateway.signal("TERM");
    assert!(gateway.ended().await.success());

    assert_eq!(world.account(&world.oauth_gateway().await, "ann").await, "ann");
    assert_eq!(world.third_party.state().refreshes, 1);
}

#[tokio::test]
async fn after_a_401_a_write_is_not_sent_again_and_the_next_one_has_a_fresh_token() {
    let world = Accounts::new().await;
    let gateway = world.oauth_gateway().await;
    world.connect(&gateway, "ann").await;
    world.third_party.state().expire_access_tokens();
    let write = gateway.call("a", "refundOrder", refund(1)).token(&world.token_of("ann"));
    assert_has(&write.clone().await.failure(), "Repeat the call");
    assert_eq!(world.sent_to("/api").len(), 1);
    write.await.success();
    assert_eq!(world.sent_to("/api").len(), 1);
}

#[tokio::test]
async fn a_read_is_sent_again_only_once_and_a_refresh_token_is_kept_if_none_comes_back() {
    let world = Accounts::new().await;
    let gateway = world.oauth_gateway().await;
    world.connect(&gateway, "ann").await;
    let refresh_token = world.third_party.state().issued[1].clone();
    world.third_party.state().expire_access_tokens();
    world.third_party.api.take();
    for unknown_token in ["first", "second"] {
        world.third_party.state().failure = Some(Answer::json(json!({"access_token": unknown_token})));
        world.read(&gateway, "ann").await.failure();
        let sent = world.third_party.api.take();
        assert_eq!(
            Vec::from_iter(sent.iter().map(|seen| seen.field("refresh_token"))),
            [None, Some(refresh_token.clone()), None]
        );
    }
}

#[tokio::test]
async fn only_invalid_grant_ends_a_connection() {
    let world = Accounts::new().await;
    let gateway = world.oauth_gateway().await;
    world.connect(&gateway, "ann").await;
    let error = |status, code: &str| Answer::json(json!({"error": code})).status(status);
    for failure in
        [Answer::hang_up(), error(401, "invalid_client"), error(200, "ratelimited"), error(503, "invalid_grant")]
    {
        world.third_party.state().expire_access_tokens();
        world.third_party.state().failure = Some(failure);
        let text = world.read(&gateway, "ann").await.failure();
        assert!(text.contains("the authorization server") && !text.contains(PUBLIC_URL), "{text}");
        world.third_party.state().failure = None;
        eventually("the connection works again", async || {
            world.read(&gateway, "ann").await.result()["isError"] != true
        })
        .await;
    }

    world.third_party.state().expire_access_tokens();
    world.third_party.state().revoke_refresh_tokens();
    link_in(&world.read(&gateway, "ann").await);
    world.third_party.api.take();
    world.link(&gateway, "ann").await;
    assert_eq!(world.third_party.api.count(), 0);
    world.connect(&gateway, "ann").await;
    assert_eq!(world.account(&gateway, "ann").await, "ann");
}
