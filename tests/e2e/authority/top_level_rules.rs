//! The main file's `deny` rules, which apply to every server.

use serde_json::{Value, json};
use toolgate_tests::{
    MockApi, ORDERS_SPEC, Reply, UNKNOWN_TOOL, World, assert_has, get_order, mcp_tool, merged, names, order, refund,
    serve_mcp, serves,
};

const READS: [&str; 2] = ["getOrder", "listOrders"];

fn denying(tools: &[&str]) -> Value {
    json!({"deny": [{"tools": {"names": tools}}]})
}

fn only_reads(world: &World) -> Value {
    world.open_server(json!({"include": {"names": READS}}))
}

#[tokio::test]
async fn a_rule_hides_and_refuses_on_every_server_and_one_about_callers_passes_over_anonymous_ones() {
    let world = World::new().await;
    world.write(
        "servers/own.yaml",
        world.server(json!({"sources": [world.source(json!({"openapi": "../orders.yaml"}))]})).to_string(),
    );
    let deny = json!([
        {"tools": {"methods": ["DELETE"]}},
        {"tools": {"names": ["getOrder"]}, "claims": {"groups": "contractors"}},
        {"tools": {"names": ["refundOrder"]}, "when": "args.body.amount > 100"},
        {"when": "claims.sub == 'mallory'"},
    ]);
    let servers = json!({"a": world.server(json!({})), "open": only_reads(&world)});
    let gateway = world.gateway_with(servers, json!({"deny": deny, "servers_dir": "servers"})).await;
    for server in ["a", "own"] {
        let (staff, contractor) =
            (world.token(server, json!({})), world.token(server, json!({"groups": ["contractors"]})));
        assert_eq!(gateway.call(server, "deleteOrder", order()).token(&staff).await.error(), UNKNOWN_TOOL);
        assert_eq!(get_order(&gateway, server).token(&contractor).await.error(), UNKNOWN_TOOL);
        assert_eq!(names(&gateway.list(server).token(&contractor).await), "createOrder listOrders refundOrder");
        let refund_of = |amount: u32| gateway.call(server, "refundOrder", refund(amount)).token(&staff);
        assert_has(&refund_of(101).await.failure(), "args.body.amount > 100");
        get_order(&gateway, server).token(&world.token(server, json!({"sub": "mallory"}))).await.failure();
        refund_of(100).await.success();
        assert_eq!(world.api.take_one().method, "POST");
    }
    get_order(&gateway, "open").await.success();
    assert_eq!(gateway.audit(1).await[0]["rule"], "top-level deny[0]");
}

#[tokio::test]
async fn a_rule_reaches_search_and_the_tools_that_an_mcp_server_lists_later() {
    let (world, upstream) = (World::new().await, MockApi::start().await);
    let offer = |tools: &[&str]| {
        let tools = tools.iter().map(|name| mcp_tool(name, "Acts on an order")).collect();
        serve_mcp(&upstream, tools, json!({"result": {"content": []}}));
    };
    offer(&["read"]);
    let relay = json!({"auth": "anonymous", "sources": [{"mcp": upstream.url}]});
    let search = merged(only_reads(&world), json!({"listing": "search"}));
    let servers = json!({"relay": relay, "search": search});
    let gateway = world.gateway_with(servers, denying(&["getOrder", "wipe"])).await;

    let found = gateway.call("search", "search_tools", json!({"query": "order"})).await.success();
    assert!(found.contains("listOrders") && !found.contains("getOrder"), "{found}");
    gateway.call("search", "describe_tool", json!({"name": "getOrder"})).await.failure();
    gateway.call("search", "call_read_tool", json!({"name": "getOrder", "arguments": order()})).await.failure();
    assert_eq!(world.api.count(), 0);

    offer(&["read", "wipe", "write"]);
    serves(&gateway, "relay", &["read", "write"]).await;
    assert_eq!(gateway.call("relay", "wipe", json!({})).await.error(), UNKNOWN_TOOL);
}

#[tokio::test]
async fn a_new_rule_reaches_a_stale_server_and_its_listeners_and_can_be_taken_back() {
    let world = World::new().await;
    world.write(
        "servers/a.yaml",
        world.open_server(json!({"openapi": "../orders.yaml", "include": {"names": READS}})).to_string(),
    );
    let config = |changes| world.config(json!({}), merged(json!({"servers_dir": "servers"}), changes));
    let mut gateway = world.gateway_with(json!({}), json!({"servers_dir": "servers"})).await;
    world.write("servers/a.yaml", "mistyped: true");
    gateway.log_with("mistyped").await;
    let wanted = json!({"notifications": {"toolsListChanged": true}});
    let mut listener = gateway.rpc("a", "subscriptions/listen", wanted).events().await;
    listener.next().await;

    gateway.rewrite_config(config(denying(&["getOrder"])));
    assert_eq!(listener.next().await["method"], "notifications/tools/list_changed");
    assert_eq!(names(&gateway.list("a").await), "listOrders");
    gateway.rewrite_config(config(json!({})));
    serves(&gateway, "a", &READS).await;
}

#[tokio::test]
async fn a_refused_main_file_adds_its_rules_and_lifts_none() {
    let world = World::new().await;
    let servers = json!({"a": only_reads(&world)});
    let gateway = world.gateway_with(servers.clone(), denying(&["getOrder"])).await;
    for fault in [json!({"mistyped": true}), json!({"state_keys": [{"file": "absent"}]})] {
        gateway.rewrite_config(world.config(servers.clone(), merged(denying(&["listOrders"]), fault)));
        serves(&gateway, "a", &[]).await;
        gateway.rewrite_config(world.config(servers.clone(), denying(&["getOrder"])));
        serves(&gateway, "a", &["listOrders"]).await;
    }
}

#[tokio::test]
async fn a_rule_applies_to_a_resource() {
    let world = World::new().await;
    let spec = world.server(json!({"sources": [world.source(json!({"openapi": {"inline": ORDERS_SPEC}}))]}));
    let resource = json!({"kind": "McpServer", "metadata": {"name": "team", "namespace": "team"}, "spec": spec});
    world.write("team.yaml", resource.to_string());
    let granting = json!({"kubernetes": {"namespaces": {"team": {"hosts": ["127.0.0.1"]}}}});
    let config = world.config(json!({}), merged(granting, denying(&["getOrder"])));
    let listed = world.run(&config, "tools", &["--claims", "{}", "--resources", "team.yaml"]).await.success();
    assert!(listed.contains("listOrders") && !listed.contains("getOrder"), "{listed}");
}

#[tokio::test]
async fn explain_test_and_the_console_name_the_rule_and_its_line() {
    let world = World::new().await;
    let changes = merged(denying(&["getOrder"]), json!({"admin_listen": "127.0.0.1:0"}));
    let gateway = world.gateway_with(json!({"a": only_reads(&world)}), changes).await;
    let file = std::fs::read_to_string(&gateway.config_file).unwrap();
    let line = file.lines().position(|line| line.contains("\"deny\"")).unwrap() + 2;

    let case = json!({"tool": "getOrder", "arguments": order(), "expect": "allow"});
    world.write("rules.yaml", json!({"cases": [case]}).to_string());
    let request = gateway.http.post(format!("{}/api/servers/a/explain", gateway.admin.as_ref().unwrap()));
    let request = request.body(json!({"tool": "getOrder", "arguments": order()}).to_string());
    for text in [
        gateway.command(&format!("explain getOrder {}", order())).await.failure(),
        gateway.command("test rules.yaml").await.failure(),
        Reply::read(request.send().await.unwrap()).await.body,
    ] {
        assert_has(&text, &format!("top-level deny[0] at {}:{line}", gateway.config_file.display()));
    }
}

#[tokio::test]
async fn check_warns_of_what_matches_on_no_server_and_refuses_a_faulty_rule() {
    let world = World::new().await;
    let servers = json!({"a": world.open_server(json!({})), "reads": only_reads(&world)});
    let check = async |rule: Value, options: &[&str]| {
        world.run(&world.config(servers.clone(), json!({"deny": [rule]})), "check", options).await
    };
    check(json!({"tools": {"names": ["deleteOrder"]}}), &["--strict"]).await.success();
    for (rule, warning) in [
        (json!({"tools": {"names": ["deleteOrder", "refundOrdr"]}}), "refundOrdr"),
        (json!({"tools": {"names": ["getOrder"], "methods": ["POST"]}}), "matches no tool of any server"),
        (json!({"tools": {"names": ["refundOrder"]}, "when": "has(args.amount)"}), "amount"),
    ] {
        check(rule.clone(), &[]).await.success();
        assert_has(&check(rule, &["--strict"]).await.failure(), warning);
    }
    assert_has(&check(json!({"when": "args."}), &[]).await.failure(), "deny[0].when");
}
