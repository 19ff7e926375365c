//! The way back from the third party.

use serde_json::json;
use toolgate_tests::sign_in::{Browser, query_value};
use toolgate_tests::{Answer, Gateway, assert_has};

use super::support::Accounts;

/// Takes `browser` to the third party, and returns the URL that it is sent back to.
async fn callback(world: &Accounts, gateway: &Gateway, browser: &mut Browser) -> String {
    let page = browser.open(&world.link(gateway, &browser.person.clone()).await).await;
    let redirect = browser.submit(&page, json!({"decision": "allow"})).await;
    browser.step(&redirect.next_url().unwrap(), None).await.next_url().unwrap()
}

#[tokio::test]
async fn the_third_party_is_sent_pkce_and_the_redirect_uri_that_check_prints_and_any_replica_takes_any_step() {
    let world = Accounts::new().await;
    let oauth = json!({"client_secret": null, "parameters": {"access_type": "offline"}});
    let servers = world.servers(&[world.oauth_source(oauth)]);
    let (one, other) = (world.gateway(servers.clone()).await, world.gateway(servers).await);
    world.browser("ann", &[&one, &other]).agree(&world.link(&one, "ann").await).await;

    let request = world.third_party.state().authorizations[0].clone();
    let asked = ["code_challenge_method", "scope", "access_type"].map(|name| query_value(&request, name).unwrap());
    assert_eq!(asked, ["S256", "repo", "offline"]);
    assert!(query_value(&request, "state").unwrap().len() < 256);
    assert_has(&one.command("check").await.success(), &query_value(&request, "redirect_uri").unwrap());
    let redeemed = &world.sent_to("/token")[0];
    assert_eq!((redeemed.header("authorization"), redeemed.field("client_id").unwrap().as_str()), (None, "toolgate"));
    assert_eq!([world.account(&one, "ann").await, world.account(&other, "ann").await], ["ann"; 2]);
}

#[tokio::test]
async fn a_callback_works_once_in_the_browser_that_consented_for_the_same_person_and_third_party() {
    let world = Accounts::new().await;
    let gateway = world.oauth_gateway().await;
    let mut browser = world.browser("ann", &[&gateway]);
    let url = callback(&world, &gateway, &mut browser).await;

    assert_has(world.browser("ann", &[&gateway]).open(&url).await.text(), "no longer valid");
    let mut with_another_account = world.browser("bob", &[&gateway]);
    with_another_account.cookies = browser.cookies.clone();
    with_another_account.cookies.retain(|name, _| !name.contains("session"));
    assert_has(with_another_account.open(&url).await.text(), "no longer valid");
    for changed in [url.replace("/callback/", "/callback/0"), url.replace("iss=http", "iss=https")] {
        assert_has(browser.open(&changed).await.text(), "not from the service");
    }
    assert!(world.sent_to("/token").is_empty());

    assert_has(browser.open(&url).await.text(), "Your account is connected");
    assert_has(browser.open(&url).await.text(), "no longer valid");
    assert_eq!(world.sent_to("/token").len(), 1);
    world.link(&gateway, "bob").await;
}

#[tokio::test]
async fn with_an_issuer_stated_a_callback_must_name_it() {
    let world = Accounts::new().await;
    let source = world.oauth_source(json!({"issuer": world.third_party.api.url}));
    let gateway = world.gateway(world.servers(&[source])).await;
    let mut browser = world.browser("ann", &[&gateway]);
    let url = callback(&world, &gateway, &mut browser).await;
    assert_has(browser.open(&url.replace("iss=", "unsaid=")).await.text(), "not from the service");
    assert_has(browser.open(&url).await.text(), "Your account is connected");
}

#[tokio::test]
async fn a_refusal_at_the_third_party_connects_nothing_and_says_why() {
    let world = Accounts::new().await;
    let gateway = world.oauth_gateway().await;
    let agree = async |person| world.browser(person, &[&gateway]).agree(&world.link(&gateway, person).await).await;
    world.third_party.state().people.remove("bob");
    assert_has(agree("bob").await.text(), "Access was denied");
    world.third_party.state().failure = Some(Answer::json(json!({"ok": false, "error": "bad_client_secret"})));
    assert_has(agree("ann").await.text(), "answered 200 (bad_client_secret)");
    world.link(&gateway, "ann").await;
}

#[tokio::test]
async fn a_token_is_read_from_a_form_and_from_beside_a_bots() {
    let world = Accounts::new().await;
    let gateway = world.oauth_gateway().await;
    let beside_a_bots = json!({"access_token": "the-bots", "authed_user": {"access_token": "of-bob"}});
    for (person, answer) in [
        ("ann", Answer::bytes("application/x-www-form-urlencoded", "access_token=of-ann&token_type=bearer")),
        ("bob", Answer::json(beside_a_bots)),
    ] {
        world.third_party.state().failure = Some(answer);
        world.connect(&gateway, person).await;
        world.read(&gateway, person).await;
        assert_eq!(world.sent_to("/api")[0].header("authorization").unwrap(), format!("Bearer of-{person}"));
    }
}

#[tokio::test]
async fn a_parameter_of_authorize_url_is_kept_and_not_sent_twice() {
    let world = Accounts::new().await;
    let url = format!("{}/authorize?team=7&scope=all", world.third_party.api.url);
    let gateway = world.gateway(world.servers(&[world.oauth_source(json!({"authorize_url": url}))])).await;
    world.connect(&gateway, "ann").await;
    let request = world.third_party.state().authorizations[0].clone();
    assert_eq!(["team", "scope"].map(|name| query_value(&request, name).unwrap()), ["7", "repo"]);
    assert_eq!(request.matches("scope=").count(), 1);
}

#[tokio::test]
async fn a_token_that_needs_a_proof_connects_nobody() {
    let world = Accounts::new().await;
    world.third_party.state().response_changes = json!({"token_type": "DPoP"});
    let gateway = world.oauth_gateway().await;
    let mut browser = world.browser("ann", &[&gateway]);
    let url = callback(&world, &gateway, &mut browser).await;
    assert_has(browser.open(&url).await.text(), "other than a bearer token");
    world.link(&gateway, "ann").await;
}
