//! Signing a browser in to the gateway's own pages, and out.

use serde_json::json;
use toolgate_tests::sign_in::{Browser, Provider, SignInWorld};
use toolgate_tests::{PUBLIC_URL, World, assert_has, eventually};

use super::steps::*;

const SESSION_COOKIE: &str = "__Host-toolgate-session";

#[tokio::test]
async fn one_visit_to_the_provider_signs_a_browser_in_on_every_replica_whatever_the_size_of_its_claims() {
    let (world, gateway) = start().await;
    let other = world.gateway(two_servers(&world)).await;
    let groups: Vec<String> = (0..500).map(|number| format!("a-group-with-a-long-name-{number}")).collect();
    world.provider.set_person("ann", json!({"email": "<b>ann</b>@example.com", "groups": groups}));
    let mut browser = world.browser("ann", &[&gateway, &other]);
    for _ in 0..3 {
        let page = visit(&mut browser, "/?search=a").await;
        assert_eq!(page.url, format!("{PUBLIC_URL}/?search=a"));
        assert_has(page.text(), "&#60;b&#62;ann&#60;/b&#62;@example.com");
        assert_eq!(page.reply.unwrap().header("cache-control"), "no-store");
    }
    assert_eq!(world.provider.state().authorizations.len(), 1);
    assert!(browser.cookies.values().all(|value| value.len() < 100), "{:?}", browser.cookies);
    for file in ["toolgate.db", "toolgate.db-wal"] {
        let stored = String::from_utf8_lossy(&std::fs::read(world.folder().join(file)).unwrap()).into_owned();
        assert!(!stored.contains(&browser.cookies[SESSION_COOKIE]) && !stored.contains("a-group-with"));
    }
}

#[tokio::test]
async fn the_providers_answer_works_once_and_only_in_the_browser_that_asked() {
    let (world, gateway) = start().await;
    let (mut ann, mut bob) = (world.browser("ann", &[&gateway]), world.browser("bob", &[&gateway]));
    visit(&mut bob, "/").await;
    let to_provider = ann.step(&format!("{PUBLIC_URL}/"), None).await.next_url().unwrap();
    let callback = ann.step(&to_provider, None).await.next_url().unwrap();
    assert_eq!(bob.open(&callback).await.status(), 400);
    assert_has(visit(&mut bob, "/").await.text(), "bob@example.com");
    assert_has(ann.open(&callback).await.text(), "ann@example.com");
    assert_eq!(ann.open(&callback).await.status(), 400);
}

#[tokio::test]
async fn someone_whom_the_provider_refuses_gets_a_page_and_no_session() {
    let (world, gateway) = start().await;
    let mut browser = world.browser("nobody", &[&gateway]);
    let page = visit(&mut browser, "/").await;
    assert_eq!(page.status(), 403, "{page:?}");
    assert_has(page.text(), "did not sign the person in");
    assert!(!browser.cookies.contains_key(SESSION_COOKIE));
}

#[tokio::test]
async fn signing_out_needs_the_pages_own_form_and_spoils_the_cookie() {
    let (world, gateway) = start().await;
    let (mut ann, mut bob) = (world.browser("ann", &[&gateway]), world.browser("bob", &[&gateway]));
    let form = Form::with(&visit(&mut ann, "/").await, "Sign out");
    let bobs_form = Form::with(&visit(&mut bob, "/").await, "Sign out");
    assert_eq!(bobs_form.send(&mut ann).await.status(), 400);
    assert_eq!(visit(&mut ann, &format!("/sign-out?form={}", form.sealed)).await.status(), 200);
    assert_eq!(world.provider.state().authorizations.len(), 2);

    assert_has(form.send(&mut ann).await.text(), "You are signed out");
    assert_eq!(ann.step(&format!("{PUBLIC_URL}/"), None).await.status(), 303);
}

#[tokio::test]
async fn a_block_stops_a_session_and_a_new_sign_in() {
    let (world, gateway) = start().await;
    let mut browser = world.browser("ann", &[&gateway]);
    assert_eq!(visit(&mut browser, "/").await.status(), 200);
    let config = world.config(two_servers(&world), json!({}));
    world.run(&config, "block", &["--issuer", "corp", "--subject", "ann"]).await.success();
    eventually("the session is refused", async || visit(&mut browser, "/").await.status() == 403).await;
    let mut new_browser = world.browser("ann", &[&gateway]);
    assert_has(visit(&mut new_browser, "/").await.text(), "has been blocked");
    assert!(!new_browser.cookies.contains_key(SESSION_COOKIE));
}

#[tokio::test]
async fn with_several_providers_the_person_chooses_and_sees_the_servers_of_that_one() {
    let (world, partner) = (SignInWorld::new().await, Provider::start().await);
    let shared = world.server(json!({"auth": {"issuers": ["partner"], "claims": {}}}));
    let servers = json!({"own": world.server(json!({})), "shared": shared});
    let mut issuers = world.config(json!({}), json!({}))["issuers"].clone();
    issuers["partner"] = json!({"url": partner.issuer.url, "login": world.login});
    let gateway = world.gateway_with(servers, json!({"issuers": issuers})).await;
    let mut browser = Browser::new("ann", &[&gateway], &[&world.provider.api.url, &partner.api.url]);

    let choices = between(visit(&mut browser, "/").await.text(), r#"class="button" href=""#, "\"");
    assert_eq!(choices, ["/?issuer=corp", "/?issuer=partner"]);
    assert_eq!(listed_servers(&visit(&mut browser, &choices[1]).await), ["shared"]);
    assert_eq!(listed_servers(&visit(&mut browser, "/").await), ["shared"]);
    assert_eq!(listed_servers(&visit(&mut browser, &choices[0]).await), ["own"]);
}

#[tokio::test]
async fn the_pages_keep_to_the_path_of_the_public_url() {
    let world = SignInWorld::new().await;
    let gateway = world.gateway_with(two_servers(&world), json!({"public_url": format!("{PUBLIC_URL}/tools")})).await;
    let mut browser = world.browser("ann", &[&gateway]);
    browser.root = "/tools";
    let page = visit(&mut browser, "/tools/").await;
    assert_has(page.text(), &format!("{PUBLIC_URL}/tools/server/a"));
    assert_has(Form::with(&page, "Sign out").send(&mut browser).await.text(), r#"href="/tools/""#);
}

#[tokio::test]
async fn a_client_that_is_given_the_bare_url_is_told_where_servers_are_and_so_is_anyone_without_login() {
    let (_world, gateway) = start().await;
    assert_eq!(gateway.http.post(&gateway.base).body("{}").send().await.unwrap().status(), 404);
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": world.server(json!({}))})).await;
    for path in ["/", "/sign-out"] {
        let reply = gateway.get(path).await;
        assert_eq!(reply.status, 404);
        assert_has(&reply.body, "servers are at /server/");
    }
}
