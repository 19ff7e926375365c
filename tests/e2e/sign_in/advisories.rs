//! One test for each lesson from the advisories of other gateways that bridge sign-in.

use serde_json::json;
use tokio::net::TcpListener;
use toolgate_tests::sign_in::{LOOPBACK_REDIRECT, OAuthClient, SignInWorld, Tokens, query_value};
use toolgate_tests::{Answer, MockApi, PUBLIC_URL, Reply, assert_has, eventually, get_order};

use super::steps::*;

// FastMCP GHSA-c2jp-c369-7pvx: the provider's remembered approval covers every client.
#[tokio::test]
async fn rule_1_each_client_needs_consent_before_the_provider_is_visited() {
    let (world, gateway) = start(json!({})).await;
    let mut browser = world.browser("ann", &[&gateway]);
    let first = OAuthClient::register(&gateway).await;
    first.finish(&gateway, &mut browser, &first.flow("a", json!({}))).await;

    let page = browser.open(&OAuthClient::register(&gateway).await.flow("a", json!({})).url).await;
    assert_has(page.text(), r#"value="allow""#);
    assert_eq!(browser.press(&page, "deny").await.told("error").unwrap(), "access_denied");
    assert_eq!(world.provider.state().authorizations.len(), 1);
}

// FastMCP CVE-2026-27124, and PrefectHQ/fastmcp#3519 for the form.
#[tokio::test]
async fn rule_2_the_form_and_the_callback_work_only_in_the_browser_that_began() {
    let (world, gateway) = start(json!({})).await;
    let flow = OAuthClient::register(&gateway).await.flow("a", json!({}));
    let mut own = world.browser("ann", &[&gateway]);
    let consent = own.open(&flow.url).await;
    let provider_url = own.submit(&consent, json!({"decision": "allow"})).await.next_url().unwrap();

    let mut with_another_cookie = world.browser("bob", &[&gateway]);
    with_another_cookie.open(&flow.url).await;
    for mut other in [world.browser("bob", &[&gateway]), with_another_cookie] {
        assert_stopped(&other.press(&consent, "allow").await, "another browser");
        assert_stopped(&other.open(&provider_url).await, "another browser");
    }
    assert!(own.open(&provider_url).await.told("code").is_some());
}

// FastMCP's `oauth-proxy.mdx`: remembered consent lets another authorization server bounce a person through this one.
#[tokio::test]
async fn rule_3_consent_is_asked_every_time() {
    let (world, gateway) = start(json!({})).await;
    let (client, mut browser) = (OAuthClient::register(&gateway).await, world.browser("ann", &[&gateway]));
    client.finish(&gateway, &mut browser, &client.flow("a", json!({}))).await;
    for changes in [json!({}), json!({"prompt": "none"}), json!({"decision": "allow"})] {
        assert_has(browser.open(&client.flow("a", changes).url).await.text(), r#"value="allow""#);
    }
    assert_eq!(world.provider.state().authorizations.len(), 1);
}

// FastMCP CVE-2025-69196, and Obot GHSA-xwmw-prc4-v3cr for the management API.
#[tokio::test]
async fn rule_4_a_token_opens_one_server_and_never_the_console() {
    let world = SignInWorld::new().await;
    let auth = json!({"issuers": ["corp"], "claims": {"sub": "ann"}, "audiences": [format!("{PUBLIC_URL}/server/a")]});
    let server = world.server(json!({"auth": auth}));
    let settings = json!({"admin_listen": "127.0.0.1:0", "console": {"auth": auth}});
    let gateway = world.gateway_with(json!({"a": server, "b": server}), settings).await;
    let console_status = async |token: &str| {
        let request = gateway.http.get(format!("{}/api/servers", gateway.admin.as_ref().unwrap()));
        Reply::read(request.bearer_auth(token).send().await.unwrap()).await.status
    };
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    assert_eq!(status_with(&gateway, &tokens.access).await, 200);
    assert_eq!(gateway.list("b").token(&tokens.access).await.status, 401);
    assert_eq!(console_status(&tokens.access).await, 401);
    // The audience that they share opens it for a token of the provider's.
    assert_eq!(console_status(&world.token("a", json!({"sub": "ann"}))).await, 200);

    for resource in [json!(PUBLIC_URL), json!(format!("{PUBLIC_URL}/")), json!(null)] {
        let page = first_page(&world, &gateway, &client.flow("a", json!({"resource": resource}))).await;
        assert_eq!(page.told("error").unwrap(), "invalid_target");
    }
}

// Cloudflare CVE-2025-4143, and its changelog for the schemes.
#[tokio::test]
async fn rule_5_the_redirect_uri_is_matched_exactly_before_any_redirect() {
    let own = "https://agent.example/callback";
    let (world, gateway) = start(json!({"redirect_uris": [own]})).await;
    let registered = OAuthClient::registration(&gateway, json!({"redirect_uris": [own]})).await;
    let client = OAuthClient::with_id(registered.message()["client_id"].as_str().unwrap());
    assert_eq!(first_page(&world, &gateway, &client.flow("a", json!({"redirect_uri": own}))).await.status(), 200);
    let longer = ["/", "?a=b", "#a", "/../other"].map(|suffix| format!("{own}{suffix}"));
    let others = ["https://AGENT.example/callback", "https://agent.example:8443/callback", LOOPBACK_REDIRECT];
    for uri in longer.iter().map(String::as_str).chain(others) {
        // The second fault would otherwise be reported by a redirect.
        let flow = client.flow("a", json!({"redirect_uri": uri, "response_type": "token"}));
        assert_stopped(&first_page(&world, &gateway, &flow).await, "not one of its own");
    }
    for uri in ["javascript:void(0)", " JavaScript:void(0)", "java\tscript:void(0)", "DATA:text/html,a"] {
        let reply = OAuthClient::registration(&gateway, json!({"redirect_uris": [uri]})).await;
        assert_refused(&reply, "invalid_redirect_uri");
    }
}

// Cloudflare CVE-2025-4144.
#[tokio::test]
async fn rule_6_every_code_needs_s256() {
    let (world, gateway) = start(json!({})).await;
    let client = OAuthClient::register(&gateway).await;
    for changes in [
        json!({"code_challenge": null, "code_challenge_method": null}),
        json!({"code_challenge_method": null}),
        json!({"code_challenge_method": "plain"}),
        json!({"code_challenge": "short"}),
    ] {
        let page = first_page(&world, &gateway, &client.flow("a", changes)).await;
        assert_eq!(page.told("error").unwrap(), "invalid_request");
    }
    let flow = client.flow("a", json!({}));
    let code = code_for(&world, &gateway, &flow).await;
    for (verifier, error) in
        [(json!(null), "invalid_request"), (flow.params["code_challenge"].clone(), "invalid_grant")]
    {
        assert_refused(&client.redeem(&gateway, &flow, &code, json!({"code_verifier": verifier})).await, error);
    }
}

// LiteLLM CVE-2026-59822.
#[tokio::test]
async fn rule_7_a_token_that_fails_its_check_is_passed_to_nobody() {
    let (world, gateway) = start(json!({})).await;
    let (_, tokens) = world.sign_in(&gateway, "ann", "a").await;
    let providers = world.provider.state().issued[0].clone();
    world.provider.api.take();
    let cut = &tokens.access[..tokens.access.len() - 4];
    for token in [cut, &format!("{}AAAA", tokens.access), &tokens.refresh, &providers, "tg_at_", "made-up"] {
        assert_eq!(get_order(&gateway, "a").token(token).await.status, 401, "{token}");
    }
    assert_eq!((world.api.count(), world.provider.api.count()), (0, 0));
}

// Obot, fixed in 0.21.1.
#[tokio::test]
async fn rule_8_access_is_checked_on_every_call_that_uses_a_stored_credential() {
    let world = SignInWorld::new().await;
    let source = world.source(json!({"credential": {"bearer": {"file": "client.secret"}}}));
    let admitting = |claims| json!({"a": world.server(json!({"auth": {"issuers": ["corp"], "claims": claims}, "sources": [source]}))});
    let gateway = world.gateway(admitting(json!({}))).await;
    let (_, tokens) = world.sign_in(&gateway, "ann", "a").await;
    get_order(&gateway, "a").token(&tokens.access).await.success();
    world.api.take_one();

    gateway.rewrite_config(world.config(admitting(json!({"groups": "finance"})), json!({})));
    eventually("she is no longer admitted", async || status_with(&gateway, &tokens.access).await != 200).await;
    assert!(matches!(get_order(&gateway, "a").token(&tokens.access).await.status, 401 | 403));
    assert_eq!(world.api.count(), 0);
}

// Cloudflare's changelog: all installations of a client share one id.
#[tokio::test]
async fn rule_9_a_new_sign_in_leaves_the_others_of_the_same_client_alone() {
    let (world, gateway) = start(json!({"metadata_hosts": ["127.0.0.1"]})).await;
    let host = MockApi::start().await;
    let client = OAuthClient::with_id(&format!("{}/client.json", host.url));
    host.answer(Answer::json(json!({"client_id": client.id, "redirect_uris": [LOOPBACK_REDIRECT]})));
    let laptop = tokens_for(&world, &gateway, &client, json!({})).await;
    let desktop = tokens_for(&world, &gateway, &client, json!({})).await;
    assert_eq!(client.post(&gateway, "/revoke", json!({"token": desktop.refresh})).await.status, 200);
    assert_eq!(status_with(&gateway, &laptop.access).await, 200);
    Tokens::of(&client.refresh(&gateway, &laptop).await);
}

// Rule 10 is from the MCP specification's security best practices, and has several parts.
#[tokio::test]
async fn rule_10_state_is_made_after_consent_and_works_once() {
    let (world, gateway) = start(json!({})).await;
    let flow = OAuthClient::register(&gateway).await.flow("a", json!({}));
    let mut browser = world.browser("ann", &[&gateway]);
    let consent = browser.open(&flow.url).await;
    let sealed_form = consent.text().split_once(r#"name="request" value=""#).unwrap().1.split_once('"').unwrap().0;
    let skipping = browser.open(&format!("{PUBLIC_URL}/oauth/callback?code=a&state={sealed_form}")).await;
    assert_stopped(&skipping, "no longer valid");

    let provider_url = browser.submit(&consent, json!({"decision": "allow"})).await.next_url().unwrap();
    assert_ne!(query_value(&provider_url, "state").unwrap(), flow.params["state"]);
    assert!(browser.open(&provider_url).await.told("code").is_some());
    // The provider gives a new code for the same state.
    assert_stopped(&browser.open(&provider_url).await, "finished already");
}

#[tokio::test]
async fn rule_10_consent_has_a_host_cookie_forbids_framing_shows_the_host_and_escapes_the_name() {
    let remote = "https://agent.example/callback";
    let (world, gateway) = start(json!({"redirect_uris": [remote]})).await;
    let metadata = json!({"client_name": "<i>\u{202e}Agent\u{feff}</i>", "redirect_uris": [LOOPBACK_REDIRECT, remote]});
    let registered = OAuthClient::registration(&gateway, metadata).await.message();
    let client = OAuthClient::with_id(registered["client_id"].as_str().unwrap());
    for (uri, host, is_warned) in [(LOOPBACK_REDIRECT, "127.0.0.1:33418", true), (remote, "agent.example", false)] {
        let page = first_page(&world, &gateway, &client.flow("a", json!({"redirect_uri": uri}))).await;
        assert_has(page.text(), &format!("<code>{host}</code>"));
        assert_eq!(page.text().contains("a program on this computer"), is_warned);
        assert_has(page.text(), "&#60;i&#62;Agent&#60;/i&#62;");
        assert!(!page.text().contains("<i>"));

        let reply = page.reply.unwrap();
        assert_has(reply.header("content-security-policy"), "frame-ancestors 'none'");
        let cookie = reply.header("set-cookie");
        assert!(cookie.starts_with("__Host-") && !cookie.contains("Domain"), "{cookie}");
        for attribute in ["Secure", "HttpOnly", "SameSite=Lax", "Path=/"] {
            assert_has(cookie, attribute);
        }
    }
}

#[tokio::test]
async fn rule_10_a_document_on_a_private_address_is_refused_without_a_connection() {
    let (world, gateway) = start(json!({})).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap().into_std().unwrap();
    let port = listener.local_addr().unwrap().port();
    for (origin, cause) in [
        ("http://127.0.0.1", "not served over HTTPS"),
        ("https://127.0.0.1", "could not be fetched"),
        ("https://localhost", "could not be fetched"),
        ("https://[::ffff:7f00:1]", "could not be fetched"),
    ] {
        let flow = OAuthClient::with_id(&format!("{origin}:{port}/client.json")).flow("a", json!({}));
        assert_stopped(&first_page(&world, &gateway, &flow).await, cause);
        assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock, "{origin}");
    }
}

#[tokio::test]
async fn rule_10_no_token_is_passed_through() {
    let (world, gateway) = start(json!({})).await;
    let (_, tokens) = world.sign_in(&gateway, "ann", "a").await;
    get_order(&gateway, "a").token(&tokens.access).await.success();
    let request = format!("{:?}", world.api.take_one());
    assert!(!request.contains("tg_at_") && !request.contains("authorization"), "{request}");
}
