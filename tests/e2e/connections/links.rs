//! How each kind of caller is given the link, and who can use it.

use serde_json::{Value, json};
use toolgate_tests::{LEGACY, PUBLIC_URL, Session, assert_has, get_order, initialize, order};

use super::support::{Accounts, account_in, link_in};

fn opens_links() -> Value {
    json!({"elicitation": {"url": {}, "form": {}}})
}

#[tokio::test]
async fn a_modern_client_is_asked_to_open_the_link_until_the_person_has_connected_and_then_to_confirm() {
    let world = Accounts::new().await;
    let mut servers = world.servers(&[world.oauth_source(json!({}))]);
    servers["a"]["confirm"] = json!([{"tools": {"names": ["getOrder"]}}]);
    let gateway = world.gateway(servers).await;
    let call = world.read(&gateway, "ann").capabilities(opens_links());
    let asked = call.clone().await.result();
    let params = &asked["inputRequests"]["connect"]["params"];
    assert_eq!((&asked["resultType"], &params["mode"]), (&json!("input_required"), &json!("url")));
    let answer = |call: &toolgate_tests::Rpc, action: &str| {
        let responses = json!({"connect": {"action": action}});
        call.clone().param("requestState", asked["requestState"].clone()).param("inputResponses", responses)
    };

    assert!(answer(&call, "accept").await.result()["inputRequests"]["connect"].is_object());
    link_in(&answer(&call, "decline").await);
    let as_bob = world.read(&gateway, "bob").capabilities(opens_links());
    assert_eq!(answer(&as_bob, "accept").await.error(), (200, -32602));
    let outcomes: Vec<Value> = gateway.audit(3).await.iter().map(|line| line["outcome"].clone()).collect();
    assert_eq!(outcomes[..3], ["not_connected"; 3]);

    // The client accepts while the person is still in the browser.
    let mut browser = world.browser("ann", &[&gateway]);
    let (confirming, _) =
        tokio::join!(answer(&call, "accept").into_future(), browser.agree(params["url"].as_str().unwrap()));
    // Agreeing to open the link is no consent to the call.
    let confirming = confirming.result();
    assert!(confirming["inputRequests"]["confirm"].is_object() && world.sent_to("/api").is_empty());
    let consent = json!({"confirm": {"action": "accept", "content": {"confirm": true}}});
    let confirmed = call.param("requestState", confirming["requestState"].clone()).param("inputResponses", consent);
    assert_eq!(account_in(&confirmed.await), "ann");
}

#[tokio::test]
async fn an_older_client_gets_the_link_in_an_error_if_it_opens_links_and_otherwise_as_text() {
    let world = Accounts::new().await;
    let mut servers = world.servers(&[world.oauth_source(json!({}))]);
    servers["a"]["sessions"] = json!({});
    let gateway = world.gateway(servers).await;
    let token = world.token_of("ann");
    let in_session = |id: &str| world.read(&gateway, "ann").revision(LEGACY).header("mcp-session-id", id);
    link_in(&in_session(&Session::open(&gateway, &token).await.id).await);
    link_in(&world.read(&gateway, "ann").capabilities(json!({"elicitation": {}})).await);

    let mut opening = initialize();
    opening["params"]["capabilities"] = opens_links();
    let opened = Session::opening(&gateway, &token).raw_body(opening.to_string()).await;
    let call = in_session(opened.header("mcp-session-id"));
    let refusal = call.clone().await;
    assert_eq!(refusal.error(), (200, -32042));
    let elicitation = &refusal.message()["error"]["data"]["elicitations"][0];
    assert!(elicitation["mode"] == "url" && elicitation["elicitationId"].is_string(), "{elicitation}");
    world.browser("ann", &[&gateway]).agree(elicitation["url"].as_str().unwrap()).await;
    assert_eq!(account_in(&call.await), "ann");
}

#[tokio::test]
async fn a_call_through_a_search_tool_gets_the_link_too() {
    let world = Accounts::new().await;
    let mut servers = world.servers(&[world.oauth_source(json!({}))]);
    servers["a"]["listing"] = json!("search");
    let gateway = world.gateway(servers).await;
    let call = gateway.call("a", "call_read_tool", json!({"name": "getOrder", "arguments": order()}));
    let call = call.token(&world.token_of("ann"));
    world.browser("ann", &[&gateway]).agree(&link_in(&call.clone().await)).await;
    assert_eq!(account_in(&call.await), "ann");
}

#[tokio::test]
async fn a_link_works_only_for_the_person_who_made_the_call_and_only_if_they_agree() {
    let world = Accounts::new().await;
    let mut servers = world.servers(&[world.oauth_source(json!({}))]);
    servers["a"]["auth"]["claims"] = json!({"groups": "staff"});
    let gateway = world.gateway(servers).await;
    let call = get_order(&gateway, "a").token(&world.token("a", json!({"sub": "bob", "groups": "staff"})));
    let link = link_in(&call.clone().await);
    let open = async |person, link: &str| world.browser(person, &[&gateway]).agree(link).await;

    world.provider.set_person("ann", json!({"groups": "staff"}));
    assert_has(open("ann", &link).await.text(), "This link is not yours");
    assert_has(open("nobody", &link).await.text(), "You are not signed in");
    assert_has(open("bob", &link).await.text(), "You cannot use this server");
    world.provider.set_person("bob", json!({"groups": "staff"}));
    assert_eq!(open("bob", &link[..link.len() - 4]).await.status(), 403);
    assert_eq!(open("bob", &format!("{PUBLIC_URL}/connections/link/a/b")).await.status(), 404);

    let mut browser = world.browser("bob", &[&gateway]);
    let page = browser.open(&link).await;
    assert_has(browser.press(&page, "deny").await.text(), "Nothing was connected");
    let mut other_browser = world.browser("bob", &[&gateway]);
    other_browser.open(&link).await;
    assert_has(other_browser.press(&page, "allow").await.text(), "This form is no longer valid");
    assert_eq!(world.third_party.api.count(), 0);

    browser.press(&page, "allow").await;
    assert_eq!(account_in(&call.await), "bob");
}

#[tokio::test]
async fn keys_programs_and_the_callers_of_other_issuers_are_told_that_they_cannot_connect() {
    let world = Accounts::new().await;
    let mut servers = world.servers(&[world.token_source(json!({}))]);
    servers["a"]["auth"] = json!({"issuers": ["corp", "other"], "claims": {}, "api_keys": true});
    let mut config = world.config(servers, json!({}));
    config["issuers"]["other"] = json!({"url": world.third_party.api.url});
    let gateway = toolgate_tests::Gateway::start(world.folder(), config, &[]).await;
    world.paste(&gateway, "ann", &world.link(&gateway, "ann").await, "anns-own-token").await;

    let audience = format!("{PUBLIC_URL}/server/a");
    for (token, why) in [
        (gateway.create_key("--server a --subject ann").await, "an API key is no person"),
        (world.third_party.issuer.token(json!({"sub": "ann", "aud": audience})), "their issuer"),
        (world.issuer.token(json!({"sub": null, "client_id": "ann", "aud": audience})), "names no person"),
    ] {
        let text = get_order(&gateway, "a").token(&token).await.failure();
        assert!(text.contains(why) && !text.contains(PUBLIC_URL), "{text}");
    }
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn a_command_uses_a_connection_with_the_persons_token_and_never_with_claims_alone() {
    let world = Accounts::new().await;
    let gateway = world.oauth_gateway().await;
    let (with_token, with_claims) = (format!("--token {}", world.token_of("ann")), r#"--claims {"sub":"ann"}"#);
    let run = async |command, caller: &str| gateway.command(&format!("{command} getOrder {} {caller}", order())).await;
    let asked = run("call", &with_token).await.stdout;
    world.browser("ann", &[&gateway]).agree(asked.split_whitespace().last().unwrap()).await;

    assert_has(&run("call", &with_token).await.success(), "ann@example.com");
    assert_has(&run("call", with_claims).await.stdout, "claims alone prove nothing");
    let explained = run("explain", with_claims).await.success();
    assert!(explained.contains("own account") && explained.contains("Bearer [secret]"), "{explained}");
    assert_eq!(world.sent_to("/api").len(), 1);
}
