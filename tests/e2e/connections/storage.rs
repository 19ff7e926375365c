//! Connections in the database: sealed, followed by each replica, and kept through a change of keys and an outage.

use serde_json::{Value, json};
use toolgate_tests::{PostgresServer, assert_has, eventually, metric_becomes, with_admin};

use super::support::Accounts;

const RESEALED: &str = "every connection and tenant is sealed with the first";

fn with_keys(files: &[&str]) -> Value {
    json!({"state_keys": Vec::from_iter(files.iter().map(|file| json!({"file": file})))})
}

#[tokio::test]
async fn a_replaced_token_reaches_every_replica_and_none_is_in_clear() {
    let world = Accounts::new().await;
    let (one, other) = (world.token_gateway().await, world.token_gateway().await);
    let link = world.link(&one, "ann").await;
    for token in ["the-first-pasted-token", "the-second-pasted-token"] {
        world.paste(&one, "ann", &link, token).await;
        eventually("the other replica sends it", async || {
            world.read(&other, "ann").await.success();
            world.api.take_one().header("authorization").unwrap().ends_with(token)
        })
        .await;
    }
    let files = ["toolgate.db", "toolgate.db-wal"].map(|name| std::fs::read(world.folder().join(name)).unwrap());
    let stored = String::from_utf8_lossy(&files.concat()).into_owned();
    assert!(stored.contains(&world.api.url) && ![stored, one.log(), other.log()].concat().contains("pasted-token"));
}

#[tokio::test]
async fn rotating_the_keys_loses_no_connection_and_a_key_that_went_too_early_can_be_put_back() {
    let world = Accounts::new().await;
    world.write("new.key", "new".repeat(16));
    let servers = world.servers(&[world.oauth_source(json!({}))]);
    let mut gateway = world.gateway(servers.clone()).await;
    for person in ["ann", "bob"] {
        world.connect(&gateway, person).await;
    }
    let mut too_early = world.gateway_with(servers.clone(), with_keys(&["new.key"])).await;
    assert_has(&too_early.log_with("not among `state_keys`").await, r#""unreadable":2"#);
    world.link(&too_early, "ann").await;

    gateway.rewrite_config(world.config(servers.clone(), with_keys(&["new.key", "state.key"])));
    assert_has(&gateway.log_with(RESEALED).await, r#""resealed":2"#);
    drop((gateway, too_early));
    let gateway = world.gateway_with(servers, with_keys(&["new.key"])).await;
    world.third_party.state().expire_access_tokens();
    assert_eq!([world.account(&gateway, "ann").await, world.account(&gateway, "bob").await], ["ann", "bob"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_connection_in_hand_outlasts_an_outage_of_the_database_and_no_refresh_token_is_spent_during_it() {
    let (mut world, mut postgres) = (Accounts::new().await, PostgresServer::running().await);
    world.world.use_postgres(&postgres.url());
    let gateway = world.gateway_with(world.servers(&[world.oauth_source(json!({}))]), with_admin(json!({}))).await;
    world.connect(&gateway, "ann").await;
    assert_eq!(world.account(&gateway, "ann").await, "ann");

    postgres.stop();
    metric_becomes(&gateway, "database_up", 0.0).await;
    assert_eq!(world.account(&gateway, "ann").await, "ann");
    assert_has(&world.read(&gateway, "bob").await.failure(), "try again later");
    world.third_party.state().expire_access_tokens();
    world.read(&gateway, "ann").await.failure();
    assert_eq!(world.third_party.state().refreshes, 0);

    postgres.start().await;
    metric_becomes(&gateway, "database_up", 1.0).await;
    assert_eq!(world.account(&gateway, "ann").await, "ann");
}
