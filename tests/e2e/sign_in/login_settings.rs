//! The settings that shape the authorization server.

use serde_json::{Value, json};
use toolgate_tests::sign_in::{OAuthClient, SignInWorld};
use toolgate_tests::{PUBLIC_URL, assert_has, merged};

use super::steps::*;

#[tokio::test]
async fn a_public_url_with_a_path_is_the_issuer_and_the_root_of_every_step() {
    let (world, public_url) = (SignInWorld::new().await, format!("{PUBLIC_URL}/tools"));
    let gateway = world.gateway_with(servers(&world), json!({"public_url": public_url})).await;
    let metadata = gateway.get("/.well-known/oauth-authorization-server/tools").await.message();
    assert_eq!(metadata["issuer"], public_url);
    assert_eq!(metadata["token_endpoint"], format!("{public_url}/token"));

    let client = OAuthClient::register(&gateway).await;
    let mut flow = client.flow("a", json!({"resource": format!("{public_url}/server/a")}));
    flow.url = flow.url.replacen(PUBLIC_URL, &public_url, 1);
    let mut browser = world.browser("ann", &[&gateway]);
    browser.root = "/tools";
    assert_has(browser.open(&flow.url).await.text(), "/tools/assets/page.css");
    let tokens = client.finish(&gateway, &mut browser, &flow).await;
    assert_eq!(status_with(&gateway, &tokens.access).await, 200);
}

#[tokio::test]
async fn a_bad_login_setting_is_refused_with_its_place_and_cause() {
    let mut world = SignInWorld::new().await;
    let good = world.login.clone();
    let client = |changes: Value| json!({"clients": [merged(json!({"client_id": "bot"}), changes)]});
    for (changes, place, cause) in [
        (json!({"client_id": ""}), "client_id", "give the id"),
        (json!({"client_secret": {"file": "absent"}}), "client_secret", "absent"),
        (json!({"scopes": ["email"]}), "scopes", "add `openid`"),
        (json!({"parameters": {"resource": "a"}}), "parameters", "the gateway decides"),
        (json!({"grants": [{"scopes": [], "claims": {}}]}), "grants", "at least one scope"),
        (json!({"redirect_uris": ["https://*.example/callback"]}), "redirect_uris", "without a wildcard"),
        (json!({"redirect_uris": ["JavaScript:void(0)"]}), "redirect_uris", "whole URI"),
        (json!({"redirect_uris": ["http://agent.example/callback"]}), "redirect_uris", "use `https://`"),
        (client(json!({"redirect_uris": ["https://bot.example/#a"]})), "clients", "fragment"),
        (json!({"clients": [{"client_id": "bot"}, {"client_id": "bot"}]}), "clients", "no other client"),
        (json!({"metadata_hosts": ["https://app.example"]}), "metadata_hosts", "without a scheme"),
        (json!({"refresh_grace": "1h"}), "refresh_grace", "at most 10m"),
    ] {
        world.login = merged(good.clone(), changes);
        let output = world.run(&world.config(servers(&world), json!({})), "check", &[]).await;
        assert_ne!(output.code, 0, "{output:?}");
        assert_has(&format!("{output:?}"), &format!("login.{place}"));
        assert_has(&format!("{output:?}"), cause);
    }
}

#[tokio::test]
async fn a_server_with_sign_in_must_say_whom_it_admits() {
    let world = SignInWorld::new().await;
    let config = world.config(json!({"a": world.server(json!({"auth": {"issuers": ["corp"]}}))}), json!({}));
    let output = world.run(&config, "check", &[]).await;
    assert_ne!(output.code, 0);
    assert_has(&format!("{output:?}"), "say with `claims` who is admitted");
}
