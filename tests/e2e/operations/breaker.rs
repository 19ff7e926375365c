//! Whom the circuit breaker stops, and whom it leaves alone.

use futures_util::future::join_all;
use serde_json::json;
use toolgate_tests::{Answer, FOREVER, MODERN, Rpc, World, assert_has, eventually, mcp_tool, merged, order};

const OPEN: &str = "its circuit breaker is open. Nothing was sent.";

/// A child whose tool `hang` never answers.
const CHILD: &str = r#"
answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *server/discover*) answer '"error":{"code":-32601,"message":"unknown"}' ;;
    *'"initialize"'*) answer '"result":{"protocolVersion":"2024-11-05","capabilities":{}}' ;;
    *tools/list*) answer '"result":{"tools":[{"name":"hang","inputSchema":{}},{"name":"work","inputSchema":{}}]}' ;;
    *'"ping"'*) answer '"result":{}' ;;
    *'"work"'*) answer '"result":{"content":[{"type":"text","text":"done"}]}' ;;
  esac
done
"#;

async fn burst(calls: impl Iterator<Item = Rpc>) -> Vec<String> {
    join_all(calls.map(async |call| call.await.failure())).await
}

#[tokio::test]
async fn a_burst_of_one_callers_failures_stops_no_other_caller() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": world.server(json!({})), "open": world.open_server(json!({}))})).await;
    world.api.answer_with(|seen| Answer::empty(if seen.target.contains("bad") { 503 } else { 200 }));
    for server in ["a", "open"] {
        let call = |subject: &str, tool: &str, tenant: &str| {
            let call = gateway.call(server, tool, merged(order(), json!({"tenant": tenant})));
            if server == "a" { call.token(&world.token("a", json!({"sub": subject}))) } else { call }
        };
        for tool in ["getOrder", "deleteOrder"] {
            burst((0..20).map(|number| call("ann", tool, &format!("bad-{number}")))).await;
            burst((0..10).map(|_| call("ann", tool, "bad"))).await;
        }
        eventually("the failing call is stopped", async || {
            call("ann", "getOrder", "bad").await.failure().contains(OPEN)
        })
        .await;
        join_all((0..8).map(async |_| call("bob", "getOrder", "good").await.success())).await;
    }
}

#[tokio::test]
async fn an_mcp_server_that_answers_nobody_in_time_is_spared_even_new_callers() {
    let world = World::new().await;
    let tools = ["first", "second", "third", "fourth"];
    world.api.answer_with(move |seen| {
        let result = match seen.json()["method"].as_str() {
            Some("server/discover") => json!({"supportedVersions": [MODERN], "capabilities": {"tools": {}}}),
            Some("tools/list") => json!({"tools": tools.map(|name| mcp_tool(name, "A tool."))}),
            _ => return Answer::empty(200).after(FOREVER),
        };
        Answer::json(json!({"jsonrpc": "2.0", "id": seen.json()["id"], "result": result}))
    });
    let source = json!({"mcp": world.api.url, "timeout": "1s"});
    let gateway = world.gateway(json!({"a": world.server(json!({"sources": [source]}))})).await;
    let call = |number: usize, tool: &str| {
        gateway.call("a", tool, json!({})).token(&world.token("a", json!({"sub": format!("user-{number}")})))
    };

    burst((0..12).map(|number| call(number, tools[number % 3]))).await;
    let texts = burst((20..28).map(|number| call(number, "fourth"))).await;
    let refusal = texts.iter().find(|text| text.contains(OPEN)).unwrap();
    assert_has(refusal, "The MCP server keeps failing");
}

#[tokio::test]
async fn a_childs_tool_that_keeps_timing_out_is_stopped_and_its_other_tools_are_not() {
    let world = World::new().await;
    world.write("child.sh", CHILD);
    let source = json!({"command": ["sh", "child.sh"], "timeout": "1s"});
    let gateway = world.gateway(json!({"a": {"auth": "anonymous", "sources": [source]}})).await;
    let hang = gateway.call("a", "hang", json!({}));

    burst((0..10).map(|_| hang.clone())).await;
    assert!(burst((0..4).map(|_| hang.clone())).await.iter().any(|text| text.contains(OPEN)));
    assert_eq!(gateway.call("a", "work", json!({})).await.success(), "done");
}
