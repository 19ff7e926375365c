//! What the real Claude Code and Codex hand to their model, which is a script here.

use serde_json::{Value, json};
use toolgate_tests::{Answer, World, assert_has, merged, run_peer};

const NEXT_PAGE: &str = "</orders?after=k7>; rel=next";

fn answer(target: &str) -> Answer {
    match target {
        "/tenants/t/orders" => Answer::json(json!([{"item": "Anvil"}])).header("link", NEXT_PAGE),
        "/tenants/t/orders/1" => Answer::json(json!({"item": "Anvil"})).header("link", NEXT_PAGE),
        "/tenants/t/orders/2" => Answer::json(json!({"lines": vec![json!({"item": "Anvil"}); 173]})),
        "/tenants/t/orders/3" => {
            Answer::bytes("application/pdf", "%PDF-1.7").header("content-disposition", "attachment; filename=bill.pdf")
        }
        "/tenants/t/orders/4" => Answer::bytes("image/png", &b"II*\0"[..]),
        "/tenants/t/orders/5" => Answer::json(json!({"why": "Busy"})).status(503).header("retry-after", "77"),
        "/tenants/t/orders/7" => Answer::json(vec!["Anvil"; 7000].into()).header("link", NEXT_PAGE),
        "/tenants/t/orders/8" => Answer::bytes("text/csv", "1,Anvil\n".repeat(7000)).header("link", NEXT_PAGE),
        _ => Answer::empty(204),
    }
}

async fn check_what_is_handed_over(agent: &str) {
    let world = World::new().await;
    world.api.answer_with(|seen| answer(&seen.target));
    let rules = json!({
        "deny": [{"tools": {"names": ["getOrder"]}, "when": "args.id == 13"}],
        "rate_limits": [{"per": "server", "tools": {"names": ["deleteOrder"]}, "requests": 1, "window": "1h"}],
    });
    let servers = json!({
        "plain": merged(world.open_server(json!({"max_result_size": "1KiB"})), rules),
        "typed": world.open_server(json!({"output_schema": true})),
        "search": merged(world.open_server(json!({})), json!({"listing": "search"})),
    });
    let gateway = world.gateway(servers).await;

    let call = |server, tool, arguments: Value| json!({"server": server, "tool": tool, "arguments": arguments});
    let order = |id: u8| json!({"tenant": "t", "id": id});
    let list = json!({"tenant": "t"});
    let page = ["Anvil", "after=k7"].as_slice();
    let steps = [
        (call("plain", "listOrders", list.clone()), page),
        (call("plain", "getOrder", order(1)), page),
        (call("typed", "listOrders", list.clone()), page),
        (call("typed", "getOrder", order(1)), page),
        (call("search", "call_read_tool", json!({"name": "listOrders", "arguments": list})), page),
        // The agents themselves cut these two.
        (call("search", "call_read_tool", json!({"name": "getOrder", "arguments": order(7)})), page),
        (call("search", "call_read_tool", json!({"name": "getOrder", "arguments": order(8)})), page),
        (call("plain", "getOrder", order(2)), &["Anvil", "was cut to 1 KiB", "173"]),
        (call("plain", "getOrder", order(3)), &["bill.pdf"]),
        (call("plain", "getOrder", order(4)), &["application/octet-stream"]),
        (call("plain", "getOrder", order(5)), &["503", "Busy", "retry-after: 77"]),
        (call("plain", "getOrder", order(13)), &["refused, and nothing was sent", "args.id == 13"]),
        (call("plain", "deleteOrder", order(6)), &["204"]),
        (call("plain", "deleteOrder", order(6)), &["Over the rate limit; try again in"]),
        (call("plain", "getOrder", order(1)), page),
    ];
    let urls: Value = ["plain", "typed", "search"].map(|id| (id, gateway.url(id))).into_iter().collect();
    let calls = Vec::from_iter(steps.iter().map(|(call, _)| call));
    let job = json!({"agent": agent, "home": world.folder().join("home"), "servers": urls, "calls": calls});
    let handed = run_peer("agents/run.ts", &job).await;
    assert_eq!(handed.as_array().unwrap().len(), steps.len(), "{handed}");
    for (position, (_, fragments)) in steps.iter().enumerate() {
        fragments.iter().for_each(|fragment| assert_has(&handed[position].to_string(), fragment));
    }
}

#[tokio::test]
#[ignore = "needs node"]
async fn claude_code_hands_its_model_the_whole_truth() {
    check_what_is_handed_over("claude").await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn codex_hands_its_model_the_whole_truth() {
    check_what_is_handed_over("codex").await;
}
