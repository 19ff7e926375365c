//! Making and removing connections on the home page.

use serde_json::json;
use toolgate_tests::{Answer, MockApi, assert_has, eventually};

use super::support::Accounts;
use crate::portal::steps::{Form, between, visit};

#[tokio::test]
async fn a_person_connects_and_disconnects_on_the_home_page_and_the_tokens_are_revoked() {
    let (world, revoker) = (Accounts::new().await, MockApi::start().await);
    let mut servers = world.servers(&[world.oauth_source(json!({"revoke_url": revoker.url}))]);
    servers["hidden"] = servers["a"].clone();
    servers["hidden"]["auth"]["claims"] = json!({"groups": "finance"});
    let (one, other) = (world.gateway(servers.clone()).await, world.gateway(servers).await);
    let mut browser = world.browser("ann", &[&one]);
    let home = visit(&mut browser, "/").await;
    let links = between(home.text(), r#"class="button primary" href=""#, "\"");
    assert!(links.len() == 1 && home.text().contains("Not connected"), "{home:?}");
    browser.agree(&links[0]).await;
    world.connect(&one, "bob").await;
    assert_eq!(world.account(&other, "ann").await, "ann");

    // It is listed even where its server is not.
    let form = Form::with(&visit(&mut browser, "/?search=nothing").await, "Connected ");
    let mut bobs_browser = world.browser("bob", &[&one]);
    visit(&mut bobs_browser, "/").await;
    assert_has(form.send(&mut bobs_browser).await.text(), "no longer valid");
    assert_has(form.send(&mut browser).await.text(), "has revoked");
    let revoked: Vec<String> = revoker.take().iter().map(|seen| seen.field("token").unwrap()).collect();
    let issued = world.third_party.state().issued.clone();
    assert_eq!(revoked, [&*issued[1], &*issued[0]]);
    world.link(&one, "ann").await;
    eventually("the other replica knows", async || world.read(&other, "ann").await.result()["isError"] == true).await;
    assert_eq!(world.account(&other, "bob").await, "bob");

    revoker.answer(Answer::empty(503));
    let form = Form::with(&visit(&mut bobs_browser, "/").await, "Connected ");
    assert_has(form.send(&mut bobs_browser).await.text(), "did not revoke it");
    world.link(&one, "bob").await;
}

#[tokio::test]
async fn no_token_goes_to_a_revocation_endpoint_that_came_later_at_another_origin() {
    let (world, elsewhere) = (Accounts::new().await, MockApi::start().await);
    world.connect(&world.oauth_gateway().await, "ann").await;
    let gateway = world.gateway(world.servers(&[world.oauth_source(json!({"revoke_url": elsewhere.url}))])).await;
    let mut browser = world.browser("ann", &[&gateway]);
    let form = Form::with(&visit(&mut browser, "/").await, "Connected ");
    assert_has(form.send(&mut browser).await.text(), "cannot revoke it");
    assert_eq!(elsewhere.count(), 0);
}

#[tokio::test]
async fn a_connection_at_a_server_that_no_longer_admits_the_person_can_be_removed_and_shows_nothing_of_it() {
    let (world, revoker) = (Accounts::new().await, MockApi::start().await);
    let source = world.oauth_source(json!({"revoke_url": revoker.url}));
    let mut servers = world.servers(&[source]);
    world.connect(&world.gateway(servers.clone()).await, "ann").await;
    servers["a"]["auth"]["claims"] = json!({"groups": "finance"});
    let gateway = world.gateway(servers).await;

    let mut browser = world.browser("ann", &[&gateway]);
    let home = visit(&mut browser, "/").await;
    assert_has(home.text(), "for a server that you cannot open now");
    assert!(!home.text().contains("/a/") && !home.text().contains("Connect again"), "{home:?}");
    assert!(!visit(&mut world.browser("bob", &[&gateway]), "/").await.text().contains("Connections"));

    let removed = Form::with(&home, "Connected ").send(&mut browser).await;
    assert!(removed.text().contains("has revoked") && !removed.text().contains("<code>"), "{removed:?}");
    assert!(!visit(&mut browser, "/").await.text().contains("Connections"));
}

#[tokio::test]
async fn making_and_removing_a_connection_are_audited() {
    let world = Accounts::new().await;
    let gateway = world.gateway(world.servers(&[world.oauth_source(json!({}))])).await;
    world.connect(&gateway, "ann").await;
    let mut browser = world.browser("ann", &[&gateway]);
    Form::with(&visit(&mut browser, "/").await, "Connected ").send(&mut browser).await;

    let made = &gateway.audit_events("connection_made", 1).await[0];
    let removed = &gateway.audit_events("connection_removed", 1).await[0];
    for key in ["server", "subject", "address", "host"] {
        assert!(made[key].is_string() && made[key] == removed[key], "{key}: {made} {removed}");
    }
}

#[tokio::test]
async fn every_replica_says_that_a_token_was_refused_until_it_is_replaced() {
    let world = Accounts::new().await;
    let (one, other) = (world.token_gateway().await, world.token_gateway().await);
    let link = world.link(&one, "ann").await;
    world.paste(&one, "ann", &link, "a-mistyped-token").await;
    world.api.answer(Answer::empty(401));
    world.read(&one, "ann").await.failure();

    let mut browser = world.browser("ann", &[&other]);
    eventually("the page says so", async || visit(&mut browser, "/").await.text().contains("refused your token")).await;
    let home = visit(&mut browser, "/").await;
    assert!(!home.text().contains("Connected ") && home.text().contains("Remove"), "{home:?}");
    world.paste(&one, "ann", &link, "a-good-token").await;
    assert_has(visit(&mut browser, "/").await.text(), "Connected ");
}
