//! Steps and assertions that the tests of the authorization server share.

use serde_json::{Value, json};
use toolgate_tests::sign_in::{Flow, OAuthClient, Page, SignInWorld, Tokens};
use toolgate_tests::{Gateway, Reply, assert_has, eventually};

/// A gateway with the servers `a` and `b`, whose `login` has these settings too.
pub async fn start(login: Value) -> (SignInWorld, Gateway) {
    let mut world = SignInWorld::new().await;
    world.login = toolgate_tests::merged(world.login.clone(), login);
    let gateway = replica(&world).await;
    (world, gateway)
}

pub async fn replica(world: &SignInWorld) -> Gateway {
    world.gateway(servers(world)).await
}

pub fn servers(world: &SignInWorld) -> Value {
    json!({"a": world.server(json!({})), "b": world.server(json!({}))})
}

/// A server that takes keys as well as sign-ins, with these changes.
pub fn keyed_server(world: &SignInWorld, changes: Value) -> Value {
    let mut server = world.server(changes);
    server["auth"]["api_keys"] = json!(true);
    server
}

/// A gateway whose servers `a` and `b` take keys too, and have these changes.
pub async fn start_with_keys(changes: Value) -> (SignInWorld, Gateway) {
    let world = SignInWorld::new().await;
    let server = keyed_server(&world, changes);
    let gateway = world.gateway(json!({"a": server, "b": server})).await;
    (world, gateway)
}

pub fn id_of(key: &str) -> &str {
    &key.strip_prefix("tg_key_").unwrap()[..16]
}

/// The page that `flow` opens with, in a new browser.
pub async fn first_page(world: &SignInWorld, gateway: &Gateway, flow: &Flow) -> Page {
    world.browser("ann", &[gateway]).open(&flow.url).await
}

/// Where Ann ends up once she has allowed `flow`.
pub async fn last_page(world: &SignInWorld, gateway: &Gateway, flow: &Flow) -> Page {
    world.browser("ann", &[gateway]).agree(&flow.url).await
}

pub async fn code_for(world: &SignInWorld, gateway: &Gateway, flow: &Flow) -> String {
    let page = last_page(world, gateway, flow).await;
    page.told("code").unwrap_or_else(|| panic!("no code at {page:?}"))
}

/// Ann signs in to the server `a`, with `changes` to the authorization request.
pub async fn tokens_for(world: &SignInWorld, gateway: &Gateway, client: &OAuthClient, changes: Value) -> Tokens {
    client.finish(gateway, &mut world.browser("ann", &[gateway]), &client.flow("a", changes)).await
}

/// The status of a listing of the server `a`.
pub async fn status_with(gateway: &Gateway, token: &str) -> u16 {
    gateway.list("a").token(token).await.status
}

pub async fn stops_working(gateway: &Gateway, token: &str) {
    status_becomes(gateway, token, 401).await;
}

pub async fn status_becomes(gateway: &Gateway, token: &str, status: u16) {
    eventually(&format!("the token gets {status}"), async || status_with(gateway, token).await == status).await;
}

#[track_caller]
pub fn assert_refused(reply: &Reply, error: &str) {
    let status = match error {
        "invalid_client" => 401,
        "temporarily_unavailable" => 503,
        _ => 400,
    };
    assert_eq!((reply.status, &reply.message()["error"]), (status, &json!(error)), "{reply:?}");
}

/// The browser stayed at the gateway, on a page that gives `cause`.
#[track_caller]
pub fn assert_stopped(page: &Page, cause: &str) {
    assert_eq!(page.status(), 400, "{page:?}");
    assert_has(page.text(), cause);
}
