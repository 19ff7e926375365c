//! From a server's URL to a call.

use serde_json::json;
use toolgate_tests::sign_in::{SignInWorld, Tokens};
use toolgate_tests::{PostgresServer, order};

async fn signs_in_calls_and_refreshes(world: &SignInWorld) {
    let gateway = world.gateway(json!({"a": world.server(json!({}))})).await;
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    gateway.call("a", "getOrder", order()).token(&tokens.access).await.success();
    assert_eq!(world.api.take_one().header("authorization"), None);
    let renewed = Tokens::of(&client.refresh(&gateway, &tokens).await);
    assert_ne!(renewed.refresh, tokens.refresh);
    gateway.call("a", "getOrder", order()).token(&renewed.access).await.success();
}

#[tokio::test]
async fn a_person_signs_in_calls_and_refreshes_on_sqlite() {
    signs_in_calls_and_refreshes(&SignInWorld::new().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_person_signs_in_calls_and_refreshes_on_postgres() {
    let (mut world, postgres) = (SignInWorld::new().await, PostgresServer::running().await);
    world.use_postgres(&postgres.url());
    signs_in_calls_and_refreshes(&world).await;
}
