//! The servers on the home page.

use serde_json::{Value, json};
use toolgate_tests::sign_in::SignInWorld;
use toolgate_tests::{PUBLIC_URL, assert_has, eventually};

use super::steps::*;

#[tokio::test]
async fn a_person_sees_the_servers_that_admit_them_and_no_other() {
    let mut world = SignInWorld::new().await;
    world.login["grants"] = json!([{"scopes": ["pay"], "claims": {"groups": "finance"}}]);
    world.login["scopes"] = json!(["openid"]);
    world.provider.set_person("ann", json!({"groups": ["finance"]}));
    let with = |auth: Value| world.server(json!({"auth": auth}));
    let admitting = |claims: Value| with(json!({"issuers": ["corp"], "claims": claims}));
    let mut servers = json!({
        "everyone": admitting(json!({})),
        "finance": admitting(json!({"groups": "finance"})),
        "granted": admitting(json!({"scope": "openid pay"})),
        "hidden-by-claims": admitting(json!({"groups": "board"})),
        "hidden-by-keys": with(json!({"api_keys": true})),
        "open": with(json!("anonymous")),
    });
    let gateway = world.gateway(servers.clone()).await;
    let (mut ann, mut bob) = (world.browser("ann", &[&gateway]), world.browser("bob", &[&gateway]));
    let page = visit(&mut ann, "/").await;
    assert_eq!(listed_servers(&page), ["everyone", "finance", "granted", "open"]);
    assert!(!page.text().contains("hidden-by"));
    assert_has(page.text(), r#""count">4<"#);
    assert!(listed_servers(&visit(&mut ann, "/?search=hidden").await).is_empty());
    assert_eq!(listed_servers(&visit(&mut bob, "/").await), ["everyone", "open"]);

    servers["everyone"] = admitting(json!({"groups": "finance"}));
    gateway.rewrite_config(world.config(servers, json!({})));
    eventually("the change shows", async || listed_servers(&visit(&mut bob, "/").await) == ["open"]).await;
}

#[tokio::test]
async fn many_servers_come_in_pages_and_can_be_searched() {
    let world = SignInWorld::new().await;
    let ids: Vec<String> = (0..60).map(|number| format!("Tenant-{number:02}")).collect();
    let gateway = world.gateway(ids.iter().map(|id| (id, world.server(json!({})))).collect()).await;
    let mut browser = world.browser("ann", &[&gateway]);
    let (mut pages, mut next) = (Vec::new(), Some("/?search=tenant".to_owned()));
    while let Some(path) = next {
        let page = visit(&mut browser, &path).await;
        pages.push(listed_servers(&page));
        next = next_page(&page);
    }
    assert_eq!(pages, ids.chunks(20).collect::<Vec<_>>());
    assert_eq!(listed_servers(&visit(&mut browser, "/?search=NT-5").await), ids[50..]);
    let page = visit(&mut browser, "/?search=%22%3E%3Cimg%3E&after=%00&clients=-1").await;
    assert!(listed_servers(&page).is_empty() && !page.text().contains("<img"));
}

#[tokio::test]
async fn what_a_server_says_stays_text_on_the_page_in_a_shell_and_in_json() {
    const ROOT: &str = "/a&b;c'$HOME(d)";
    let world = SignInWorld::new().await;
    let server = world.server(json!({"instructions": "<script>Orders</script>\nFor models only."}));
    let public_url = format!("{PUBLIC_URL}{ROOT}");
    let gateway = world.gateway_with(json!({"team.orders": server}), json!({"public_url": public_url})).await;
    let mut browser = world.browser("ann", &[&gateway]);
    browser.root = ROOT;
    let page = browser.open(&format!("{public_url}/")).await;
    assert_has(page.text(), "&#60;script&#62;Orders");
    assert!(!page.text().contains("For models"));

    let url = format!("{public_url}/server/team.orders");
    let snippets = between(page.text(), "<dd><code>", "</code>");
    let [plain, claude, codex, gemini, vs_code, cursor, bridge] = &snippets[..] else { panic!("{snippets:?}") };
    assert_eq!(*plain, url);
    for (command, words) in [
        (claude, format!("claude|mcp|add|--transport|http|team-orders|{url}|")),
        (codex, format!("codex|mcp|add|team-orders|--url|{url}|")),
        (gemini, format!("gemini|mcp|add|--transport|http|team-orders|{url}|")),
        (bridge, format!("npx|mcp-remote|{url}|")),
    ] {
        let shell = std::process::Command::new("sh").args(["-c", &format!("printf '%s|' {command}")]).output().unwrap();
        assert_eq!(String::from_utf8(shell.stdout).unwrap(), words);
    }
    let parsed = |text| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(parsed(vs_code), json!({"servers": {"team-orders": {"type": "http", "url": url}}}));
    assert_eq!(parsed(cursor), json!({"mcpServers": {"team-orders": {"url": url}}}));
}

#[tokio::test]
async fn tenants_are_listed_whether_their_id_or_another_value_admits_the_person() {
    let world = SignInWorld::new().await;
    world.provider.set_person("ann", json!({"tenant": ["acme", "acme", "closed", "missing"], "org": "big"}));
    let admitting = |claims: Value| world.server(json!({"auth": {"issuers": ["corp"], "claims": claims}}));
    let mut templates = json!({"by_id": {"server": admitting(json!({"tenant": {"value": "id"}}))}});
    let mut servers = json!({
        "acme": {"template": "by_id"},
        "globex": {"template": "by_id"},
        "closed": admitting(json!({"groups": "board"})),
        "everyone": admitting(json!({})),
    });
    let listed = async |servers: &Value, templates: &Value| {
        let gateway = world.gateway_with(servers.clone(), json!({"templates": templates})).await;
        listed_servers(&visit(&mut world.browser("ann", &[&gateway]), "/").await)
    };
    assert_eq!(listed(&servers, &templates).await, ["acme", "everyone"]);

    templates["by_org"] = json!({"values": {"org": {}}, "server": admitting(json!({"org": {"value": "org"}}))});
    for org in ["big", "small"] {
        servers[format!("of-{org}")] = json!({"template": "by_org", "values": {"org": org}});
    }
    assert_eq!(listed(&servers, &templates).await, ["acme", "everyone", "of-big"]);
}
