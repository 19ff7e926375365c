//! Prompts, resources, subscriptions and completions, and the rules that grant them.

use serde_json::{Value, json};
use toolgate_tests::{Answer, FOREVER, Gateway, LEGACY, MODERN, World, assert_has, free_port, merged};

use super::mock::{Era, MockMcp, error, notification, params, result, stream};
use super::support::in_front_of;

/// Answers every request about a prompt or a resource with its parameters, under `asked`.
async fn library(era: Era, scheme: &str) -> MockMcp {
    let upstream = MockMcp::start(era).await;
    let resource = |path| json!({"uri": format!("{scheme}://{path}"), "name": path});
    upstream.gives("prompts/list", json!({"prompts": [{"name": "brief"}, {"name": "audit"}]}));
    upstream.gives("resources/list", json!({"resources": [resource("open/a"), resource("pay")]}));
    let template = json!({"uriTemplate": format!("{scheme}://open/{{id}}"), "name": "any"});
    upstream.gives("resources/templates/list", json!({"resourceTemplates": [template]}));
    for method in ["prompts/get", "resources/read", "completion/complete"] {
        upstream.on(method, |seen| result(seen, json!({"asked": params(seen), "ttlMs": 5, "cacheScope": "public"})));
    }
    upstream
}

async fn ruled(upstream: &MockMcp, mut rules: Value) -> (World, Gateway, String) {
    let world = World::new().await;
    rules["sources"] = json!([upstream.source(json!({"prefix": "p_"}))]);
    let (gateway, token) = (world.gateway(json!({"a": world.server(rules)})).await, world.token("a", json!({})));
    (world, gateway, token)
}

fn completion(reference: Value) -> Value {
    json!({"ref": reference, "argument": {"name": "id", "value": "4"}})
}

#[tokio::test]
async fn a_rule_about_tools_opens_nothing_else() {
    let upstream = library(Era::Modern, "doc").await;
    let requests = [
        ("prompts/list", json!({})),
        ("resources/list", json!({})),
        ("resources/templates/list", json!({})),
        ("prompts/get", json!({"name": "p_brief"})),
        ("resources/read", json!({"uri": "doc://pay"})),
        ("completion/complete", completion(json!({"type": "ref/prompt", "name": "p_brief"}))),
    ];
    for (rules, is_open) in [
        (json!({"allow": [{"tools": {"names": ["*"]}}]}), false),
        (json!({"allow": [{}]}), false),
        (json!({"allow": [{"prompts": ["*"], "resources": ["*"], "scopes": ["read"]}]}), false),
        (json!({"allow": "all", "deny": [{"claims": {"sub": "user-1"}}]}), false),
        (json!({"allow": "all"}), true),
    ] {
        let (_world, gateway, token) = ruled(&upstream, rules.clone()).await;
        let offered =
            gateway.rpc("a", "server/discover", json!({})).token(&token).await.result()["capabilities"].take();
        assert_eq!(
            ["prompts", "resources", "completions"].map(|key| offered[key].is_object()),
            [is_open; 3],
            "{rules}"
        );
        for (method, params) in &requests {
            let reply = gateway.rpc("a", method, params.clone()).token(&token).await;
            assert_eq!(
                (reply.status, upstream.has_seen(method)),
                (if is_open { 200 } else { 404 }, is_open),
                "{method}"
            );
        }
    }
}

#[tokio::test]
async fn globs_choose_the_prompts_and_resources_and_the_rest_look_absent() {
    for era in [Era::Modern, Era::Legacy] {
        let upstream = library(era, "doc").await;
        let rules = json!({"allow": [{"prompts": ["p_b*"], "resources": ["doc://open/*"]}]});
        let (_world, gateway, token) = ruled(&upstream, rules).await;
        let rpc = |method, params| gateway.rpc("a", method, params).token(&token);
        assert_eq!(rpc("prompts/list", json!({})).await.result()["prompts"], json!([{"name": "p_brief"}]));
        let resources = rpc("resources/list", json!({})).await.result()["resources"].take();
        assert_eq!(resources, json!([{"uri": "doc://open/a", "name": "open/a"}]));

        let asked =
            rpc("prompts/get", json!({"name": "p_brief", "arguments": {"x": "1"}})).await.result()["asked"].take();
        assert_eq!((&asked["name"], &asked["arguments"]), (&json!("brief"), &json!({"x": "1"})));
        let complete = |name| rpc("completion/complete", completion(json!({"type": "ref/prompt", "name": name})));
        let asked = complete("p_brief").await.result()["asked"].take();
        assert_eq!((&asked["ref"]["name"], &asked["argument"]["value"]), (&json!("brief"), &json!("4")));
        assert_eq!(rpc("resources/read", json!({"uri": "doc://open/7"})).await.result()["cacheScope"], "private");

        let get = |name| rpc("prompts/get", json!({"name": name}));
        assert_eq!(get("p_audit").await.body, get("p_bogus").await.body);
        assert_eq!(complete("p_audit").await.error(), (200, -32602));
        for (revision, code) in [(MODERN, -32602), (LEGACY, -32002)] {
            assert_eq!(
                rpc("resources/read", json!({"uri": "doc://pay"})).revision(revision).await.error(),
                (200, code)
            );
        }
        upstream.take_one("resources/read");
    }
}

#[tokio::test]
async fn another_spelling_of_a_uri_does_not_get_past_a_rule() {
    let upstream = library(Era::Modern, "doc").await;
    let beyond = ["doc://open/../pay", "doc://open/%2e%2E/pay", "doc://open/.\t./pay", "doc://open/..?x"];
    let alike = ["DOC://pay", "doc://p%61y", " doc://pay", "doc://p\nay", "doc://pay?x", "doc://pay#x", "doc://pay/"];
    for (rules, uris) in [
        (json!({"allow": [{"resources": ["doc://open/*"]}]}), &beyond[..]),
        (json!({"allow": "all", "deny": [{"resources": ["doc://pay"]}]}), &alike[..]),
    ] {
        let (_world, gateway, token) = ruled(&upstream, rules).await;
        let read = |uri| gateway.rpc("a", "resources/read", json!({"uri": uri})).token(&token).revision(LEGACY);
        for uri in uris {
            assert_eq!(read(*uri).await.error(), (200, -32002), "{uri}");
        }
        read("doc://open/a").await.result();
        upstream.take_one("resources/read");
    }
}

#[tokio::test]
async fn among_several_upstreams_a_read_and_its_answers_go_to_the_one_that_has_the_resource() {
    let (first, second) = (library(Era::Modern, "doc").await, library(Era::Modern, "wiki").await);
    let (_world, gateway) = in_front_of(&[first.source(json!({})), second.source(json!({"prefix": "w_"}))]).await;
    let read = |uri| gateway.rpc("a", "resources/read", json!({"uri": uri}));
    for uri in ["wiki://pay", "wiki://open/7"] {
        assert_eq!(read(uri).await.result()["asked"]["uri"], uri);
    }
    assert!(!first.has_seen("resources/read"));

    first.on("resources/read", |seen| error(seen, -32602, "Not here"));
    second.gives("resources/read", json!({"resultType": "input_required", "requestState": "own"}));
    let state = read("other://x").await.result()["requestState"].take();
    second.take("resources/read");
    read("other://x").param("requestState", state).param("inputResponses", json!({"who": 1})).await.result();
    let sent = params(&second.take_one("resources/read"));
    assert_eq!((&sent["requestState"], &sent["inputResponses"]), (&json!("own"), &json!({"who": 1})));
    first.take_one("resources/read");

    first.on("resources/read", |_| Answer::empty(503));
    second.on("resources/read", |seen| error(seen, -32602, "Not here"));
    assert_has(&read("other://x").await.body, "HTTP 503");
}

#[tokio::test]
async fn a_listener_hears_of_the_granted_resources_that_it_subscribed_to() {
    for era in [Era::Modern, Era::Legacy] {
        let upstream = library(era, "doc").await;
        let updates = ["doc://pay", "doc://open/b", "doc://open/a"]
            .map(|uri| notification("resources/updated", json!({"uri": uri})));
        let messages = [&[notification("subscriptions/acknowledged", json!({}))], &updates[..]].concat();
        let method = if era == Era::Modern { "subscriptions/listen" } else { "GET" };
        upstream.on(method, move |_| stream(&messages));
        let (_world, gateway, token) = ruled(&upstream, json!({"allow": [{"resources": ["doc://open/*"]}]})).await;
        let wanted = json!({"promptsListChanged": true, "resourceSubscriptions": ["doc://open/a", "doc://pay"]});
        let listen = gateway.rpc("a", "subscriptions/listen", json!({"notifications": wanted})).token(&token);
        let mut events = listen.events().await;
        assert_eq!(events.next().await["params"]["notifications"], json!({"resourceSubscriptions": ["doc://open/a"]}));
        assert_eq!(events.next().await["params"]["uri"], "doc://open/a");
        let transcript = upstream.transcript();
        assert!(transcript.contains("doc://open/a") && !transcript.contains("doc://pay"), "{transcript}");
    }
}

#[tokio::test]
async fn a_denied_resource_is_left_out_of_its_folder_and_of_completions() {
    let upstream = library(Era::Modern, "doc").await;
    let contents = ["doc://open/a", "doc://open/pay"].map(|uri| json!({"uri": uri, "text": uri}));
    upstream.gives("resources/read", json!({"contents": contents}));
    upstream.gives("completion/complete", json!({"completion": {"values": ["a", "pay"], "total": 2}}));
    let rules = json!({"allow": "all", "deny": [{"resources": ["doc://open/pay"]}]});
    let (_world, gateway, token) = ruled(&upstream, rules).await;
    let read = gateway.rpc("a", "resources/read", json!({"uri": "doc://open"})).token(&token).await;
    assert_eq!(read.result()["contents"], json!([contents[0]]));
    for template in ["doc://open/{id}", "doc://open{/id*}{?page}", "doc://{folder}/{+id}"] {
        let complete =
            gateway.rpc("a", "completion/complete", completion(json!({"type": "ref/resource", "uri": template})));
        let completed = complete.param("context", json!({"arguments": {"folder": "open"}})).token(&token).await;
        assert_eq!(completed.result()["completion"], json!({"values": ["a"]}), "{template}");
    }
}

#[tokio::test]
async fn a_prompt_needs_an_object_of_arguments_and_is_written_for_the_clients_revision() {
    let upstream = library(Era::Modern, "doc").await;
    let link = json!({"type": "resource_link", "name": "n", "uri": "doc://pay"});
    upstream.gives("prompts/get", json!({"messages": [{"role": "user", "content": link}]}));
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let get = gateway.rpc("a", "prompts/get", json!({"name": "brief"}));
    assert_eq!(get.clone().param("arguments", json!("x")).await.error(), (200, -32602));
    let words = json!({"type": "text", "text": "Resource n: doc://pay"});
    for (revision, content) in [(LEGACY, link), ("2025-03-26", words)] {
        assert_eq!(get.clone().revision(revision).await.result()["messages"][0]["content"], content);
    }
}

#[tokio::test]
async fn what_an_upstream_keeps_private_or_cannot_say_is_not_cached_for_others() {
    let upstream = library(Era::Modern, "doc").await;
    upstream.gives("prompts/list", json!({"prompts": [], "cacheScope": "private"}));
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    assert_eq!(gateway.rpc("a", "prompts/list", json!({})).await.result()["cacheScope"], "private");

    let (_world, gateway) = in_front_of(&[json!({"mcp": format!("http://127.0.0.1:{}", free_port())})]).await;
    assert_eq!(gateway.rpc("a", "server/discover", json!({})).await.result()["ttlMs"], 0);
    assert_eq!(gateway.rpc("a", "prompts/list", json!({})).await.error(), (200, -32603));
}

#[tokio::test]
async fn a_listener_is_told_when_the_rules_change_and_when_it_has_missed_updates() {
    let upstream = library(Era::Modern, "doc").await;
    let update = |uri: String| notification("resources/updated", json!({"uri": uri}));
    let flood = (0..500).map(|number| update(format!("doc://other/{number}")));
    let batch: Value = [update("doc://open/a".into())].into_iter().chain(flood).collect();
    let mut answers = [stream(&[notification("subscriptions/acknowledged", json!({})), batch])].into_iter();
    upstream.on("subscriptions/listen", move |_| answers.next().unwrap_or(Answer::empty(200).after(FOREVER)));
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let listen = |wanted| gateway.rpc("a", "subscriptions/listen", json!({"notifications": wanted})).events();
    let mut events = listen(json!({"resourceSubscriptions": ["doc://open/a"]})).await;
    events.next().await;
    assert_eq!(events.next().await["params"]["uri"], "doc://open/a");

    let upstream = library(Era::Modern, "doc").await;
    let (world, gateway, token) = ruled(&upstream, json!({"allow": [{"prompts": ["p_brief"]}]})).await;
    let wanted = json!({"notifications": {"promptsListChanged": true}});
    let mut events = gateway.rpc("a", "subscriptions/listen", wanted).token(&token).events().await;
    events.next().await;
    let server = world.server(json!({"sources": [upstream.source(json!({}))], "allow": "all"}));
    gateway.rewrite_config(world.config(json!({"a": server}), json!({})));
    assert_eq!(events.next().await["method"], "notifications/prompts/list_changed");
}

#[tokio::test]
async fn check_reports_top_level_globs_that_match_nothing_on_any_server() {
    let (world, upstream) = (World::new().await, library(Era::Modern, "doc").await);
    let library = world.server(json!({"sources": [upstream.source(json!({"prefix": "p_"}))]}));
    let api = world.open_server(json!({}));
    let (both, only_api) = (json!({"api": api, "library": library}), json!({"api": api}));
    for (servers, rule, code, fragment) in [
        (&both, json!({"prompts": ["p_a*"], "resources": ["doc://pay", "doc://open/7"]}), 0, "0 errors"),
        (&both, json!({"claims": {"groups": "guests"}}), 0, "0 errors"),
        (&both, json!({"prompts": ["p_brief", "p_adit"]}), 1, "deny[0].prompts: `p_adit` matches none"),
        (&both, json!({"resources": ["docs://*"]}), 1, "deny[0].resources: `docs://*` matches none"),
        (&only_api, json!({"prompts": ["p_brief"]}), 1, "\nwarning: "),
    ] {
        let output = world.run(&world.config(servers.clone(), json!({"deny": [rule]})), "check", &["--strict"]).await;
        assert_has(&output.stdout, fragment);
        assert_eq!(output.code, code, "{output:?}");
    }
}

#[tokio::test]
async fn check_reports_globs_that_match_nothing_and_a_refresh_that_is_too_short() {
    let (world, upstream) = (World::new().await, library(Era::Modern, "doc").await);
    let source = |refresh| json!([upstream.source(json!({"prefix": "p_", "refresh": refresh}))]);
    for (changes, code, fragment) in [
        (json!({"deny": [{"prompts": ["p_a*"], "resources": ["doc://pay", "doc://open/7"]}]}), 0, "0 errors"),
        (json!({"deny": [{"prompts": ["p_brief", "p_adit"]}]}), 1, "`p_adit` matches none of the prompts"),
        (json!({"allow": [{"resources": ["docs://*"]}]}), 1, "`docs://*` matches none of the resources"),
        (json!({"sources": source("1ms")}), 1, "refresh: this is below the minimum, so 100ms is used"),
    ] {
        let server = merged(world.server(json!({"sources": source("1m")})), changes);
        let output = world.run(&world.config(json!({"a": server}), json!({})), "check", &["--strict"]).await;
        assert_has(&output.stdout, fragment);
        assert_eq!(output.code, code, "{output:?}");
    }
}

#[tokio::test]
async fn a_top_level_rule_denies_prompts_and_resources() {
    let (world, upstream) = (World::new().await, library(Era::Modern, "doc").await);
    let deny = json!([{"prompts": ["audit"], "resources": ["doc://pay"]}, {"claims": {"sub": "mallory"}}]);
    let server = world.server(json!({"sources": [upstream.source(json!({}))]}));
    let gateway = world.gateway_with(json!({"a": server}), json!({"deny": deny})).await;
    let rpc =
        |subject, method, params| gateway.rpc("a", method, params).token(&world.token("a", json!({"sub": subject})));
    assert_eq!(rpc("ann", "prompts/list", json!({})).await.result()["prompts"], json!([{"name": "brief"}]));
    assert_eq!(rpc("ann", "prompts/get", json!({"name": "audit"})).await.error(), (200, -32602));
    assert_eq!(rpc("ann", "resources/read", json!({"uri": "doc://p%61y"})).await.error(), (200, -32602));
    assert_eq!(rpc("mallory", "resources/read", json!({"uri": "doc://open/a"})).await.status, 404);
    assert!(!upstream.has_seen("prompts/get") && !upstream.has_seen("resources/read"));
    rpc("ann", "resources/read", json!({"uri": "doc://open/a"})).await.result();
}

#[tokio::test]
async fn gets_and_reads_are_audited_whether_or_not_they_are_granted() {
    let upstream = library(Era::Modern, "doc").await;
    let (_world, gateway, token) =
        ruled(&upstream, json!({"allow": [{"prompts": ["*"], "resources": ["doc://open/*"]}]})).await;
    gateway.rpc("a", "prompts/get", json!({"name": "p_brief"})).token(&token).await.result();
    for uri in ["doc://open/a", "doc://pay"] {
        gateway.rpc("a", "resources/read", json!({"uri": uri})).token(&token).await;
    }
    gateway.audit_events("resource_read", 2).await;
    let outline = |line: &Value| json!(["event", "subject", "name", "outcome"].map(|key| &line[key]));
    let expected = json!([
        ["prompt_get", "user-1", "p_brief", "ok"],
        ["resource_read", "user-1", "doc://open/a", "ok"],
        ["resource_read", "user-1", "doc://pay", "forbidden"],
    ]);
    assert_eq!(gateway.audit_lines().iter().map(outline).collect::<Value>(), expected);
}
