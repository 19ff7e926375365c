//! An upstream's tasks.

use std::time::Duration;

use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, Rpc, World, assert_has, eventually, merged};

use super::mock::{Era, MockMcp, params, result, said};

const SECRET: &str = "ann@example.com";
const UNKNOWN_TASK: (u16, i64) = (200, -32602);

fn task(changes: Value) -> Value {
    let time = "2026-08-01T10:00:00Z";
    let task =
        json!({"taskId": "job-7", "status": "working", "createdAt": time, "lastUpdatedAt": time, "ttlMs": 60_000});
    merged(task, changes)
}

async fn upstream() -> MockMcp {
    let upstream = MockMcp::start(Era::Modern).await;
    upstream.gives("tools/call", task(json!({"resultType": "task", "statusMessage": format!("Writing to {SECRET}")})));
    upstream.gives("tasks/get", task(json!({"status": "completed", "result": said("done")})));
    upstream.gives("tasks/update", json!({}));
    upstream.gives("tasks/cancel", json!({}));
    upstream
}

fn servers(world: &World, source: Value, changes: Value) -> Value {
    let server = world.server(merged(json!({"sources": [source]}), changes));
    json!({"a": server, "b": server})
}

fn takes_tasks(rpc: Rpc, token: &str) -> Rpc {
    rpc.token(token).capabilities(json!({"extensions": {"io.modelcontextprotocol/tasks": {}}, "elicitation": {}}))
}

async fn start(gateway: &Gateway, token: &str, tool: &str) -> (String, Value) {
    let task = takes_tasks(gateway.call("a", tool, json!({})), token).await.result();
    assert_eq!(task["resultType"], "task", "{task}");
    (task["taskId"].as_str().unwrap().to_owned(), task)
}

fn about(gateway: &Gateway, token: &str, method: &str, id: &str) -> Rpc {
    takes_tasks(gateway.rpc("a", method, json!({"taskId": id})), token).header("mcp-name", id)
}

#[tokio::test]
async fn any_replica_relays_a_task_for_its_caller_alone() {
    let (world, upstream) = (World::new().await, upstream().await);
    let rules = json!({"allow": [{"tools": {"names": ["p_echo"]}, "scopes": ["jobs"]}]});
    let servers = servers(&world, upstream.source(json!({"prefix": "p_"})), rules);
    world.write("state.key", "a key that both replicas have, and is long enough");
    let replica = || world.gateway_with(servers.clone(), json!({"state_keys": [{"file": "state.key"}]}));
    let (first, second) = (replica().await, replica().await);
    let token = |server, subject, scope| world.token(server, json!({"sub": subject, "scope": scope}));
    let ann = token("a", "ann", "jobs");
    let (id, _) = start(&first, &ann, "p_echo").await;
    assert!(!id.contains("job-7"));

    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        let ask = |token: &str, id: &str| about(&second, token, method, id).param("inputResponses", json!({"k": {}}));
        for (token, id) in [(&token("a", "bob", "jobs"), &*id), (&token("a", "ann", ""), &*id), (&ann, "job-7")] {
            assert_eq!(ask(token, id).await.error(), UNKNOWN_TASK);
        }
        let elsewhere = second.rpc("b", method, json!({"taskId": id, "inputResponses": {}})).header("mcp-name", &id);
        assert_eq!(takes_tasks(elsewhere, &token("b", "ann", "jobs")).await.error(), UNKNOWN_TASK);
        assert!(!upstream.has_seen(method));

        assert_eq!(ask(&ann, &id).param("TaskId", json!("job-8")).await.result()["resultType"], "complete");
        let seen = upstream.take_one(method);
        let sent = params(&seen);
        assert_eq!(
            (seen.header("mcp-name"), &sent["taskId"], sent.get("TaskId")),
            (Some("job-7"), &json!("job-7"), None)
        );
        assert_eq!(sent.get("inputResponses").is_some(), method == "tasks/update");
    }
    let task = about(&second, &ann, "tasks/get", &id).await.result();
    assert_eq!((&task["taskId"], &task["result"]["content"][0]["text"]), (&json!(id), &json!("done")));
}

#[tokio::test]
async fn all_that_a_task_says_is_redacted() {
    let (world, upstream) = (World::new().await, upstream().await);
    let rules = json!({"redact": [{"patterns": ["email"]}]});
    let gateway = world.gateway(servers(&world, upstream.source(json!({})), rules)).await;
    let ann = world.token("a", json!({}));
    let (id, created) = start(&gateway, &ann, "echo").await;
    assert_has(created["statusMessage"].as_str().unwrap(), "Writing to");
    assert!(!created.to_string().contains(SECRET));

    let words = format!("Ask {SECRET}");
    let question = json!({"who": {"method": "elicitation/create", "params": {"message": words}}});
    for (status, key, content) in [
        ("working", "statusMessage", json!(words)),
        ("completed", "result", said(&words)),
        ("failed", "error", json!({"code": -32603, "message": words, "data": {"who": SECRET}})),
        ("input_required", "inputRequests", question),
    ] {
        upstream.gives("tasks/get", task(json!({"status": status, key: content, "novel": SECRET})));
        let task = about(&gateway, &ann, "tasks/get", &id).await.result();
        assert_eq!(task["status"], status);
        assert_has(&task[key].to_string(), "Ask ");
        assert!(!task.to_string().contains(SECRET), "{task}");
    }
}

#[tokio::test]
async fn a_task_of_a_tool_with_hidden_fields_is_trimmed_and_has_no_prose() {
    let (world, upstream) = (World::new().await, upstream().await);
    let source = upstream.source(json!({"overrides": {"echo": {"remove_fields": ["email"]}}}));
    let gateway = world.gateway(servers(&world, source, json!({}))).await;
    let ann = world.token("a", json!({}));
    let (id, created) = start(&gateway, &ann, "echo").await;
    assert_eq!(created.get("statusMessage"), None);

    let person = json!({"name": "Ann", "email": SECRET}).to_string();
    let question = json!({"who": {"method": "elicitation/create", "params": {"message": SECRET}}});
    for (changes, expected) in [
        (json!({"status": "completed", "result": said(&person)}), "Ann"),
        (json!({"status": "input_required", "inputRequests": question}), "question is withheld"),
    ] {
        upstream.gives("tasks/get", task(changes));
        let task = about(&gateway, &ann, "tasks/get", &id).await.result();
        assert_has(&task["result"].to_string(), expected);
        assert!(task["status"] == "completed" && !task.to_string().contains(SECRET), "{task}");
    }
}

#[tokio::test]
async fn a_client_without_the_extension_is_given_no_task() {
    let (world, upstream) = (World::new().await, upstream().await);
    let gateway = world.gateway(servers(&world, upstream.source(json!({})), json!({}))).await;
    let call = || gateway.call("a", "echo", json!({})).token(&world.token("a", json!({})));
    for call in [call(), call().revision(LEGACY)] {
        assert_has(&call.await.failure(), "a task that cannot be relayed");
        assert!(!params(&upstream.take_one("tools/call")).to_string().contains("tasks"));
    }
}

#[tokio::test]
async fn a_task_of_the_gateways_own_goes_on_as_the_upstreams() {
    let (world, upstream) = (World::new().await, upstream().await);
    upstream.on("tools/call", |seen| result(seen, task(json!({"resultType": "task"}))).after(Duration::from_secs(3)));
    let gateway = world.gateway(servers(&world, upstream.source(json!({})), json!({"task_after": "100ms"}))).await;
    let ann = world.token("a", json!({}));
    let (id, _) = start(&gateway, &ann, "echo").await;
    let get = async || about(&gateway, &ann, "tasks/get", &id).await.result();
    eventually("the task completes", async || get().await["status"] == "completed").await;
    let task = get().await;
    assert_eq!((&task["taskId"], &task["result"]["content"][0]["text"]), (&json!(id), &json!("done")));
}
