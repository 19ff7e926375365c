//! An upstream's tasks.

use std::time::Duration;

use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, Rpc, World, assert_has, eventually, merged};

use super::mock::{Era, MockMcp, error, params, result, said};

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

#[tokio::test]
async fn a_tools_timeout_replaces_its_sources() {
    let (world, upstream) = (World::new().await, upstream().await);
    upstream.on("tools/call", |seen| result(seen, said("done")).after(Duration::from_secs(3)));
    let overrides = json!({"echo": {"timeout": "1m"}, "wipe": {"timeout": "200ms"}});
    let source = upstream.source(json!({"timeout": "2s", "overrides": overrides}));
    let gateway = world.gateway(servers(&world, source, json!({}))).await;
    let call = |tool| gateway.call("a", tool, json!({})).token(&world.token("a", json!({})));
    assert_eq!(call("echo").await.success(), "done");
    assert_has(&call("wipe").await.failure(), "200ms");
}

#[tokio::test]
async fn a_task_gives_as_large_a_result_as_a_call_does() {
    let (world, upstream) = (World::new().await, upstream().await);
    let rows = json!({"rows": vec![0; 150_000]});
    upstream
        .gives("tasks/get", task(json!({"status": "completed", "result": {"content": [], "structuredContent": rows}})));
    let gateway = world.gateway(servers(&world, upstream.source(json!({})), json!({}))).await;
    let ann = world.token("a", json!({}));
    let (id, _) = start(&gateway, &ann, "echo").await;
    assert!(about(&gateway, &ann, "tasks/get", &id).await.result()["result"]["structuredContent"] == rows);
}

/// Each token has its own listing, so a new one has yet to find the task's tool.
async fn listing_for_each_token(world: &World, upstream: &MockMcp, changes: Value) -> Gateway {
    world.write("signing.pem", &world.issuer.pem);
    let source = upstream.source(json!({"credential": {"signed_identity": {}}}));
    world.gateway_with(servers(world, source, changes), json!({"signing_keys": [{"file": "signing.pem"}]})).await
}

#[tokio::test]
async fn a_token_that_has_listed_nothing_is_held_to_the_rules_for_a_stored_task() {
    let (world, upstream) = (World::new().await, upstream().await);
    upstream.on("tools/call", |seen| result(seen, said(SECRET)).after(Duration::from_secs(3)));
    let changes = json!({"task_after": "100ms", "deny": [{"claims": {"role": "guest"}}]});
    let gateway = listing_for_each_token(&world, &upstream, changes).await;
    let token = |role| world.token("a", json!({"sub": "ann", "role": role}));
    let ann = token("owner");
    let (id, _) = start(&gateway, &ann, "echo").await;
    let get = |token: &str| about(&gateway, token, "tasks/get", &id);
    eventually("the task completes", async || get(&ann).await.result()["status"] == "completed").await;

    assert_eq!(get(&token("guest")).await.error(), UNKNOWN_TASK);
    assert_has(&get(&token("member")).await.body, SECRET);
    upstream.on("tools/list", |seen| error(seen, -32603, "Down"));
    assert_eq!(get(&token("visitor")).await.error().1, -32603);
    assert_has(&get(&ann).await.body, SECRET);
}

#[tokio::test]
async fn a_task_is_not_called_unknown_while_its_source_cannot_list() {
    let (world, upstream) = (World::new().await, upstream().await);
    let gateway = listing_for_each_token(&world, &upstream, json!({})).await;
    let token = |id| world.token("a", json!({"sub": "ann", "jti": id}));
    let (id, _) = start(&gateway, &token("first"), "echo").await;
    upstream.on("tools/list", |seen| error(seen, -32603, "Down"));
    assert_eq!(about(&gateway, &token("renewed"), "tasks/get", &id).await.error().1, -32603);
}

#[tokio::test]
async fn stored_questions_are_withheld_from_a_token_with_more_to_redact() {
    let (world, upstream) = (World::new().await, upstream().await);
    let question = json!({"who": {"method": "elicitation/create", "params": {"message": SECRET}}});
    let asking = json!({"resultType": "input_required", "inputRequests": question});
    upstream.on("tools/call", move |seen| result(seen, asking.clone()).after(Duration::from_secs(3)));
    let redact = json!([{"patterns": ["email"], "unless": {"claims": {"groups": "hr"}}}]);
    let changes = json!({"task_after": "100ms", "redact": redact});
    let gateway = world.gateway(servers(&world, upstream.source(json!({})), changes)).await;
    let in_hr = world.token("a", json!({"sub": "ann", "groups": "hr"}));
    let (id, _) = start(&gateway, &in_hr, "echo").await;
    eventually("the task asks", async || about(&gateway, &in_hr, "tasks/get", &id).await.body.contains(SECRET)).await;

    let reply = about(&gateway, &world.token("a", json!({"sub": "ann"})), "tasks/get", &id).await;
    assert_has(&reply.body, "its questions are withheld");
    assert!(!reply.body.contains(SECRET), "{}", reply.body);
}

#[cfg(unix)]
#[tokio::test]
async fn a_child_is_not_taken_for_hung_during_a_call_that_still_has_time() {
    const ONE_AT_A_TIME: &str = r#"
answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *server/discover*) answer '"error":{"code":-32601,"message":"unknown"}' ;;
    *'"initialize"'*) answer '"result":{"protocolVersion":"2024-11-05","capabilities":{}}' ;;
    *tools/list*) answer '"result":{"tools":[{"name":"slow","inputSchema":{}},{"name":"quick","inputSchema":{}}]}' ;;
    *'"slow"'*) touch begun; sleep 9; answer '"result":{"content":[{"type":"text","text":"done"}]}' ;;
  esac
done
"#;
    let world = World::new().await;
    world.write("server.sh", ONE_AT_A_TIME);
    let overrides = json!({"slow": {"timeout": "1m"}, "quick": {"timeout": "200ms"}});
    let source = json!({"command": ["sh", "server.sh"], "timeout": "3s", "overrides": overrides});
    let gateway = world.gateway(json!({"a": {"auth": "anonymous", "sources": [source]}})).await;
    let slow = tokio::spawn(gateway.call("a", "slow", json!({})).into_future());
    eventually("the call has begun", async || world.folder().join("begun").exists()).await;
    assert_has(&gateway.call("a", "quick", json!({})).await.failure(), "did not answer");
    assert_eq!(slow.await.unwrap().success(), "done");
}
