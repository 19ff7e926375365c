//! HTTP, `call`, `explain` and `test` run the same stages, so they agree on every kind of tool.

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};
use toolgate_tests::{Issuer, MockApi, World, mcp_tool, serve_mcp};

/// A server, a tool, its arguments, and the decision on that call.
type Case = (&'static str, &'static str, Value, &'static str);

fn cases() -> Vec<Case> {
    let wrapped = |name: &str| json!({"name": name, "arguments": {"tenant": "t", "id": 7}});
    vec![
        ("per_caller", "whoami", json!({}), "allow"),
        ("per_caller", "absent", json!({}), "unknown"),
        ("search", "getOrder", json!({"tenant": "t", "id": 7}), "allow"),
        ("search", "call_read_tool", wrapped("getOrder"), "allow"),
        ("search", "call_read_tool", wrapped("deleteOrder"), "invalid"),
        ("search", "call_write_tool", wrapped("deleteOrder"), "allow"),
        ("search", "call_write_tool", wrapped("refundOrder"), "deny"),
        ("search", "call_write_tool", wrapped("absent"), "unknown"),
        ("search", "call_read_tool", json!({"name": "getOrder"}), "invalid"),
        ("search", "call_read_tool", json!({}), "invalid"),
        ("search", "search_tools", json!({"query": "orders"}), "allow"),
        ("search", "describe_tool", json!({"name": "getOrder"}), "allow"),
        ("search", "describe_tool", json!({"name": "refundOrder"}), "unknown"),
    ]
}

fn config(world: &World, upstream: &MockApi) -> Value {
    serve_mcp(upstream, json!([mcp_tool("whoami", "Says who calls.")]), json!({"result": {"content": []}}));
    let key = world.write("signing.pem", Issuer::new("", Algorithm::ES256).pem);
    let servers = json!({
        "per_caller": world.server(json!({"sources": [{"mcp": upstream.url, "credential": {"signed_identity": {}}}]})),
        "search": world.server(json!({"listing": "search", "deny": [{"tools": {"names": ["refundOrder"]}}]})),
    });
    world.config(servers, json!({"signing_keys": [{"file": key}]}))
}

#[tokio::test]
async fn explain_and_test_decide_as_a_call_does_and_send_no_call() {
    let world = World::new().await;
    let upstream = MockApi::start().await;
    let config = config(&world, &upstream);

    let mut suite = vec![json!({"server": "per_caller", "caller": "ann", "sees": ["whoami"]})];
    for (server, tool, arguments, decision) in cases() {
        let text = arguments.to_string();
        let explained = world.run(&config, "explain", &["--server", server, "--claims", "{}", tool, &text]).await;
        assert!(explained.stdout.contains(&format!("Decision: {decision}\n")), "{tool} {text}: {explained:?}");
        suite
            .push(json!({"server": server, "caller": "ann", "tool": tool, "arguments": arguments, "expect": decision}));
    }
    world.write("rules.yaml", json!({"callers": {"ann": {}}, "cases": suite}).to_string());
    let tested = world.run(&config, "test", &["rules.yaml"]).await;
    assert_eq!(tested.code, 0, "{tested:?}");
    assert_eq!(world.api.count(), 0);
    assert!(upstream.take().iter().all(|seen| seen.json()["method"] != "tools/call"));

    let gateway = toolgate_tests::Gateway::start(world.folder(), config.clone(), &[]).await;
    for (server, tool, arguments, decision) in cases() {
        let text = arguments.to_string();
        let called = world.run(&config, "call", &["--server", server, "--claims", "{}", tool, &text]).await;
        assert_eq!(called.code == 0, decision == "allow", "{tool} {text}: {called:?}");
        let reply = gateway.call(server, tool, arguments).token(&world.token(server, json!({}))).await.message();
        assert_eq!(reply["result"]["isError"] == false, decision == "allow", "{tool} {text}: {reply}");
    }
}

#[tokio::test]
async fn explain_and_test_fail_when_a_caller_s_tools_cannot_be_listed() {
    let world = World::new().await;
    let upstream = MockApi::start().await;
    let config = config(&world, &upstream);
    upstream.answer(toolgate_tests::Answer::empty(500));

    let case = json!({"server": "per_caller", "caller": "ann", "tool": "whoami", "expect": "unknown"});
    world.write("rules.yaml", json!({"callers": {"ann": {}}, "cases": [case]}).to_string());
    let tested = world.run(&config, "test", &["rules.yaml"]).await;
    assert!(tested.code == 1 && tested.stdout.contains("500"), "{tested:?}");
    let explained = world.run(&config, "explain", &["--server", "per_caller", "--claims", "{}", "whoami"]).await;
    assert!(explained.stderr.contains("500") && !explained.stdout.contains("Decision"), "{explained:?}");
}
