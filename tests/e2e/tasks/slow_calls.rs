//! A slow call's task on one replica.

use serde_json::{Value, json};
use toolgate_tests::{Answer, FOREVER, LEGACY, MockApi, World, assert_has, eventually, mcp_tool, serve_mcp};

use super::support::{Client, EXTENSION, UNKNOWN_TASK, servers, slowly};

#[tokio::test]
async fn only_a_slow_call_becomes_a_task_and_opens_the_database() {
    let world = World::new().await;
    let gateway = world.gateway(servers(&world, json!({"task_after": "1h"}))).await;
    let ann = Client::new(&world, &gateway, json!({}));
    assert_eq!(
        ann.rpc("server/discover", json!({})).await.result()["capabilities"]["extensions"],
        json!({EXTENSION: {}})
    );
    assert_eq!(ann.refund().await.result()["resultType"], "complete");
    assert_eq!(ann.about("tasks/get", &"0".repeat(32)).await.error(), UNKNOWN_TASK);
    assert!(!world.folder().join("toolgate.db").exists());
    world.api.take_one();

    let redact = json!([{"patterns": ["email"], "unless": {"claims": {"groups": "hr"}}}]);
    let gateway = world.gateway(servers(&world, json!({"redact": redact}))).await;
    let (ann, in_hr) =
        (Client::new(&world, &gateway, json!({})), Client::new(&world, &gateway, json!({"groups": "hr"})));
    world.api.answer(slowly(json!({"note": "kept-from-the-file", "to": "zoe@example.com"})));
    let (id, unredacted) = (ann.start().await, in_hr.start().await);
    let task = ann.settled(&id).await;
    assert_eq!(task["result"]["structuredContent"], json!({"note": "kept-from-the-file", "to": "[redacted]"}));
    assert_eq!(in_hr.settled(&unredacted).await["result"]["structuredContent"]["to"], "zoe@example.com");
    assert_has(&ann.refusal(&unredacted).await, "withheld");

    ann.about("tasks/cancel", &id).await.result();
    assert_eq!(ann.get(&id).await, task);
    assert_eq!(world.api.count(), 2);
    assert_eq!(gateway.audit(2).await[0]["outcome"], "ok");
    for file in ["toolgate.db", "toolgate.db-wal"] {
        let stored = std::fs::read(world.folder().join(file)).unwrap();
        assert!(!String::from_utf8_lossy(&stored).contains("kept-from-the-file"));
    }
}

#[tokio::test]
async fn a_task_is_told_only_to_its_caller_in_a_well_formed_request() {
    let world = World::new().await;
    let mut both = servers(&world, json!({"deny": [{"claims": {"role": "guest"}}]}));
    both["b"] = both["a"].clone();
    let gateway = world.gateway(both).await;
    world.api.answer(Answer::empty(204).after(FOREVER));
    let (ann, bob) = (Client::new(&world, &gateway, json!({})), Client::new(&world, &gateway, json!({"sub": "bob"})));
    let id = ann.start().await;
    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        let about = |client: &Client| client.about(method, &id).param("inputResponses", json!({}));
        assert_eq!(about(&bob).await.error(), UNKNOWN_TASK);
        let elsewhere = gateway.rpc("b", method, json!({"taskId": id, "inputResponses": {}})).header("mcp-name", &id);
        let elsewhere = elsewhere.capabilities(json!({"extensions": {EXTENSION: {}}}));
        assert_eq!(elsewhere.token(&world.token("b", json!({"sub": "ann"}))).await.error(), UNKNOWN_TASK);
        assert_eq!(about(&ann).header("mcp-name", "other").await.error(), (400, -32020));
        assert_eq!(about(&ann).without_header("mcp-name").await.error(), (400, -32020));
        assert_eq!(about(&ann).param("taskId", json!(7)).await.error(), (200, -32602));
        assert_eq!(about(&ann).revision(LEGACY).await.error(), (200, -32601));
        let undeclared = about(&ann).capabilities(json!({"tasks": {}})).await;
        assert_eq!(undeclared.error(), (400, -32021));
        assert_eq!(
            undeclared.message()["error"]["data"],
            json!({"requiredCapabilities": {"extensions": {EXTENSION: {}}}})
        );
    }
    assert_eq!(ann.about("tasks/result", &id).await.error(), (404, -32601));
    let as_guest = Client::new(&world, &gateway, json!({"role": "guest"}));
    assert_eq!(as_guest.about("tasks/get", &id).await.error(), UNKNOWN_TASK);
    ann.about("tasks/update", &id).param("inputResponses", json!({"unknown": {}})).await.result();
    assert_eq!(ann.get(&id).await["status"], "working");
}

#[tokio::test]
async fn a_task_keeps_its_place_until_it_is_cancelled_or_its_caller_is_blocked() {
    let world = World::new().await;
    let changes = json!({"limits": {"calls_in_flight": 2}, "database": {"file": "toolgate.db"}});
    let gateway = world.gateway_with(servers(&world, json!({})), changes).await;
    world.api.answer(Answer::empty(204).after(FOREVER));
    let (ann, bob) = (Client::new(&world, &gateway, json!({})), Client::new(&world, &gateway, json!({"sub": "bob"})));
    let (anns, bobs) = (ann.start().await, bob.start().await);
    assert_eq!(ann.refund().await.error(), (429, 429));

    ann.about("tasks/cancel", &anns).await.result();
    assert_eq!(gateway.audit(2).await[1]["outcome"], "cancelled");
    ann.start().await;

    gateway.command("block --issuer corp --subject bob").await.success();
    assert_eq!(gateway.audit(3).await[2]["outcome"], "cancelled");
    gateway.command("unblock --issuer corp --subject bob").await.success();
    eventually("the block is lifted", async || bob.about("tasks/get", &bobs).await.status == 200).await;
    assert_has(&bob.refusal(&bobs).await, "may have run");
}

#[tokio::test]
async fn the_client_waits_where_the_database_cannot_be_opened() {
    let world = World::new().await;
    let mut gateway = world.gateway(servers(&world, json!({}))).await;
    std::fs::create_dir(world.folder().join("toolgate.db")).unwrap();
    world.api.answer(slowly(json!({"refunded": 900})));
    let result = Client::new(&world, &gateway, json!({})).refund().await.result();
    assert_eq!(result["structuredContent"], json!({"refunded": 900}));
    gateway.log_with("a slow call did not become a task").await;
}

#[tokio::test]
async fn an_upstreams_late_questions_are_answered_by_updates_and_its_error_fails_the_task() {
    let (world, host) = (World::new().await, MockApi::start().await);
    serve_mcp(&host, json!([mcp_tool("refundOrder", "Refunds")]), json!({}));
    let gateway = world.gateway(servers(&world, json!({"sources": [{"mcp": host.url}]}))).await;
    let ann = Client::new(&world, &gateway, json!({}));
    eventually("the tool is listed", async || !ann.rpc("tools/list", json!({})).await.tool_names().is_empty()).await;
    host.answer_with(|seen| {
        let request = seen.json();
        if request["params"]["requestState"].is_string() {
            let error = json!({"code": -32000, "message": "No", "data": request["params"]["inputResponses"]});
            return Answer::json(json!({"jsonrpc": "2.0", "id": request["id"], "error": error}));
        }
        let question = json!({"method": "elicitation/create", "params": {"message": "Why?", "requestedSchema": {}}});
        let result = json!({"resultType": "input_required", "inputRequests": {"a": question, "b": question}, "requestState": "s"});
        slowly(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
    });
    let id = ann.start().await;
    for open in [2, 1] {
        let task = ann.settled(&id).await;
        let keys: Vec<&String> = task["inputRequests"].as_object().unwrap().keys().collect();
        assert_eq!((&task["status"], keys.len()), (&json!("input_required"), open));
        let responses = Value::from_iter([(keys[0].clone(), json!({"action": "decline"}))]);
        ann.about("tasks/update", &id).param("inputResponses", responses).await.result();
    }
    let task = ann.settled(&id).await;
    assert_eq!((&task["status"], &task["error"]["code"]), (&json!("failed"), &json!(-32000)));
    assert_eq!(task["error"]["data"], json!({"a": {"action": "decline"}, "b": {"action": "decline"}}));
}
