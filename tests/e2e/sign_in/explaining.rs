//! Finding out why a caller is refused: `explain` with keys, the gateway's own tokens and blocks, and the log.

use serde_json::json;
use toolgate_tests::sign_in::{OAuthClient, SignInWorld};
use toolgate_tests::{Gateway, Output, World, assert_has};

use super::steps::*;

const ARGUMENTS: &str = r#"{"tenant":"t"}"#;

async fn explain(gateway: &Gateway, options: &str) -> Output {
    gateway.command(&format!("explain {options} listOrders {ARGUMENTS}")).await
}

#[tokio::test]
async fn each_check_of_a_key_is_shown() {
    let (_world, gateway) = start_with_keys(json!({})).await;
    let key = gateway.create_key("--server a --subject ci").await;
    let with_key = format!("--server a --token {key}");
    let text = explain(&gateway, &with_key).await.success();
    for fragment in ["API key\n", "ok       not revoked", "ok       not blocked", "Caller: ci of api-key"] {
        assert_has(&text, fragment);
    }
    let elsewhere = explain(&gateway, &format!("--server b --token {key}")).await.failure();
    assert_has(&elsewhere, "FAILED   audience: it is for the server `a`");

    gateway.command("block --issuer api-key --subject ci").await.success();
    for options in [&with_key, r#"--server a --claims {"iss":"api-key","sub":"ci"}"#] {
        assert_has(&explain(&gateway, options).await.failure(), "FAILED   not blocked");
    }
    gateway.command(&format!("keys revoke {}", id_of(&key))).await.success();
    assert_has(&explain(&gateway, &with_key).await.failure(), "FAILED   not revoked");
}

#[tokio::test]
async fn a_token_of_the_gateway_is_opened_with_state_keys_or_the_key_beside_the_database() {
    for changes in [json!({}), json!({"state_keys": null})] {
        let world = SignInWorld::new().await;
        let gateway = world.gateway_with(servers(&world), changes).await;
        let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
        let with = |token: &str| format!("--server a --token {token}");
        assert_has(&explain(&gateway, &with(&tokens.access)).await.success(), "Caller: ann of ");
        assert_has(&explain(&gateway, &with(&tokens.refresh)).await.failure(), "send the access token");

        gateway.command("block --issuer corp --subject ann").await.success();
        for options in [&with(&tokens.access), r#"--server a --claims {"sub":"ann"}"#] {
            assert_has(&explain(&gateway, options).await.failure(), "FAILED   not blocked");
        }
        client.post(&gateway, "/revoke", json!({"token": tokens.access})).await;
        assert_has(&explain(&gateway, &with(&tokens.access)).await.failure(), "FAILED   not revoked");
    }
}

#[tokio::test]
async fn commands_that_only_look_create_no_database() {
    let world = SignInWorld::new().await;
    let config = world.config(json!({"a": keyed_server(&world, json!({}))}), json!({"state_keys": null}));
    let text = world.run(&config, "explain", &["--claims", "{}", "listOrders", ARGUMENTS]).await.success();
    assert!(!text.contains("not blocked"), "{text}");
    let with_key = world.run(&config, "explain", &["--token", "tg_key_0", "listOrders", ARGUMENTS]).await;
    assert_has(&with_key.failure(), "there is no database at");
    world.run(&config, "tools", &["--claims", "{}"]).await.success();
    world.run(&config, "check", &[]).await.success();
    for name in ["toolgate.db", "toolgate.db.key"] {
        assert!(!world.folder().join(name).exists(), "{name}");
    }
}

#[tokio::test]
async fn blocks_in_a_file_that_is_left_over_count_and_an_unreadable_one_is_warned_of() {
    let world = World::new().await;
    let config = |changes| world.config(json!({"a": world.server(json!({}))}), changes);
    let with_database = config(json!({"database": {"file": "toolgate.db"}}));
    world.run(&with_database, "block", &["--issuer", "corp", "--subject", "ann"]).await.success();
    let call = ["--claims", r#"{"sub":"ann"}"#, "listOrders", ARGUMENTS];
    assert_has(&world.run(&config(json!({})), "explain", &call).await.failure(), "FAILED   not blocked");

    world.write("toolgate.db", "not a database, but long enough to be taken for one".repeat(99));
    let unchecked = world.run(&with_database, "explain", &call).await;
    assert_has(&unchecked.stderr, "blocks are not checked");
    unchecked.success();
}

#[tokio::test]
async fn the_log_says_which_claim_kept_a_person_from_signing_in() {
    let world = SignInWorld::new().await;
    let mut gateway = world
        .gateway(json!({"a": world.server(json!({"auth": {"issuers": ["corp"], "claims": {"team": "ops"}}}))}))
        .await;
    let flow = OAuthClient::register(&gateway).await.flow("a", json!({}));
    assert_eq!(last_page(&world, &gateway, &flow).await.status(), 403);
    let log = gateway.log_with("a sign-in is refused: the claim `team` is absent").await;
    assert_has(&log, r#""subject":"ann""#);
}
