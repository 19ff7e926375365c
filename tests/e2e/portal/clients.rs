//! A person's signed-in clients on the home page.

use serde_json::json;
use toolgate_tests::sign_in::{OAuthClient, Page, SignInWorld};
use toolgate_tests::{PostgresServer, assert_has, eventually};

use super::steps::*;

fn used_servers(page: &Page) -> Vec<String> {
    let mut servers = between(page.text(), "</strong> uses ", "\n");
    servers.sort();
    servers
}

async fn a_person_ends_one_of_their_own_clients(world: SignInWorld) {
    let (gateway, other) = (world.gateway(two_servers(&world)).await, world.gateway(two_servers(&world)).await);
    let (client, at_a) = world.sign_in(&gateway, "ann", "a").await;
    let (_, at_b) = world.sign_in(&gateway, "ann", "b").await;
    let (mut ann, mut bob) = (world.browser("ann", &[&gateway]), world.browser("bob", &[&gateway]));
    // This code is never redeemed.
    ann.agree(&client.flow("a", json!({})).url).await.told("code").unwrap();
    let page = visit(&mut ann, "/").await;
    assert_eq!(used_servers(&page), ["a", "b"]);
    assert!(used_servers(&visit(&mut bob, "/").await).is_empty());

    let form = Form::with(&page, "uses a");
    assert_eq!(form.send(&mut bob).await.status(), 400);
    assert_eq!(form.send(&mut world.browser("ann", &[&gateway])).await.status(), 400);
    assert_eq!(gateway.list("a").token(&at_a.access).await.status, 200);

    let page = form.send(&mut ann).await;
    assert_has(page.text(), "has lost its access");
    assert_eq!(used_servers(&page), ["b"]);
    assert_eq!(client.refresh(&other, &at_a).await.message()["error"], "invalid_grant");
    eventually("its token is refused", async || other.list("a").token(&at_a.access).await.status == 401).await;
    assert_eq!(other.list("b").token(&at_b.access).await.status, 200);
}

#[tokio::test]
async fn a_person_ends_one_of_their_own_clients_in_sqlite() {
    a_person_ends_one_of_their_own_clients(SignInWorld::new().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_person_ends_one_of_their_own_clients_in_postgres() {
    let (mut world, postgres) = (SignInWorld::new().await, PostgresServer::running().await);
    world.use_postgres(&postgres.url());
    a_person_ends_one_of_their_own_clients(world).await;
}

#[tokio::test]
async fn a_form_does_not_work_for_the_next_person_at_that_browser() {
    let (world, gateway) = start().await;
    let (_, tokens) = world.sign_in(&gateway, "ann", "a").await;
    let mut browser = world.browser("ann", &[&gateway]);
    let page = visit(&mut browser, "/").await;
    Form::with(&page, "Sign out").send(&mut browser).await;
    browser.person = "bob".to_owned();
    assert_has(visit(&mut browser, "/").await.text(), "bob@example.com");
    assert_eq!(Form::with(&page, "uses a").send(&mut browser).await.status(), 400);
    assert_eq!(gateway.list("a").token(&tokens.access).await.status, 200);
}

#[tokio::test]
async fn a_client_of_a_server_that_is_now_closed_is_listed_without_that_servers_name() {
    let world = SignInWorld::new().await;
    let server = world.server(json!({"auth": {"issuers": ["corp"], "claims": {"groups": "board"}}}));
    let gateway = world.gateway(json!({"merger": server})).await;
    world.provider.set_person("ann", json!({"groups": ["board"]}));
    world.sign_in(&gateway, "ann", "merger").await;
    world.provider.set_person("ann", json!({}));
    let page = visit(&mut world.browser("ann", &[&gateway]), "/").await;
    assert_eq!(used_servers(&page), ["a server that you cannot open now"]);
    assert!(!page.text().contains("merger"));
}

#[tokio::test]
async fn many_clients_come_in_pages() {
    let (world, gateway) = start().await;
    let (client, mut browser) = (OAuthClient::register(&gateway).await, world.browser("ann", &[&gateway]));
    for _ in 0..21 {
        client.finish(&gateway, &mut browser, &client.flow("a", json!({}))).await;
    }
    let first = visit(&mut browser, "/").await;
    let second = visit(&mut browser, &next_page(&first).unwrap()).await;
    assert_eq!((used_servers(&first).len(), used_servers(&second).len(), next_page(&second)), (20, 1, None));
}
