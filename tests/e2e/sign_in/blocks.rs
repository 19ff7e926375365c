//! Blocks, and the commands `block`, `unblock` and `blocks`.

use serde_json::json;
use toolgate_tests::{PUBLIC_URL, World, assert_has, merged};

use super::steps::*;

#[tokio::test]
async fn a_block_stops_every_token_of_one_person_on_every_server_and_replica_until_it_is_lifted() {
    let (world, gateway) = start_with_keys(json!({})).await;
    let other = replica(&world).await;
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    let of_provider = |server, subject| world.token(server, json!({"sub": subject}));
    let namesake = gateway.create_key("--server a --subject ann").await;
    assert_eq!(status_with(&other, &tokens.access).await, 200);

    assert_has(&gateway.command("block --issuer corp --subject ann").await.success(), "is blocked");
    for gateway in [&gateway, &other, &replica(&world).await] {
        status_becomes(gateway, &tokens.access, 403).await;
        assert_eq!(gateway.list("b").token(&of_provider("b", "ann")).await.status, 403);
        assert_eq!(status_with(gateway, &of_provider("a", "bob")).await, 200);
    }
    assert_eq!(status_with(&gateway, &namesake).await, 200);
    assert_refused(&client.refresh(&gateway, &tokens).await, "invalid_grant");
    assert_eq!(last_page(&world, &gateway, &client.flow("a", json!({}))).await.told("code"), None);

    gateway.command("unblock --issuer corp --subject ann").await.success();
    status_becomes(&gateway, &of_provider("a", "ann"), 200).await;
    assert_eq!(status_with(&gateway, &tokens_for(&world, &gateway, &client, json!({})).await.access).await, 200);
}

#[tokio::test]
async fn a_block_of_a_keys_subject_stops_all_of_its_keys_and_later_ones() {
    let (_world, gateway) = start_with_keys(json!({})).await;
    let key = gateway.create_key("--server a --subject ci").await;
    let bystander = gateway.create_key("--server a --subject nightly").await;
    gateway.command("block --issuer api-key --subject ci").await.success();
    status_becomes(&gateway, &key, 403).await;
    assert_eq!(status_with(&gateway, &gateway.create_key("--server a --subject ci").await).await, 403);
    assert_eq!(status_with(&gateway, &bystander).await, 200);
}

#[tokio::test]
async fn the_commands_say_what_they_did_and_work_while_a_spec_is_broken() {
    let world = World::new().await;
    let servers = json!({"a": world.server(json!({}))});
    let gateway = world.gateway_with(servers, json!({"database": {"file": "toolgate.db"}})).await;
    world.write("orders.yaml", "not: [a spec");

    gateway.command("block --issuer corp --subject bob").await.success();
    let again = gateway.command("block --issuer https://corp.example --subject bob").await.success();
    assert_has(&again, "was blocked already");
    assert_eq!(gateway.command("blocks").await.success(), "\"bob\" of https://corp.example\n");
    status_becomes(&gateway, &world.token("a", json!({"sub": "bob"})), 403).await;

    assert_has(&gateway.command("block --issuer crop --subject bob").await.failure(), "Did you mean `corp`?");
    assert_has(&gateway.command("unblock --issuer corp --subject ann").await.failure(), "is not blocked");
    assert_has(&gateway.command("unblock --issuer corp --subject bob").await.success(), "no longer blocked");
    assert_eq!(gateway.command("blocks").await.success(), "");
}

#[tokio::test]
async fn a_block_that_would_stop_nobody_fails() {
    let world = World::new().await;
    let config = world.config(json!({"a": world.server(json!({}))}), json!({}));
    let output = world.run(&config, "block", &["--issuer", "corp", "--subject", "bob"]).await;
    assert_has(&output.failure(), "opens no database");
    assert!(!world.folder().join("toolgate.db").exists());
}

#[tokio::test]
async fn nobody_is_admitted_who_could_not_be_blocked() {
    let (world, gateway) = start(json!({})).await;
    let token_with = |claims| world.issuer.token(merged(claims, json!({"aud": format!("{PUBLIC_URL}/server/a")})));
    for name in ["a\0b".to_owned(), "a".repeat(901)] {
        for claims in [json!({"sub": name}), json!({"sub": null, "client_id": name})] {
            assert_eq!(status_with(&gateway, &token_with(claims)).await, 401);
        }
    }
    let longest = "a".repeat(900);
    let token = token_with(json!({"sub": null, "client_id": longest}));
    assert_eq!(status_with(&gateway, &token).await, 200);
    gateway.command(&format!("block --issuer corp --subject client_id:{longest}")).await.success();
    status_becomes(&gateway, &token, 403).await;
}
