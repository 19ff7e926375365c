//! The official clients list, call and confirm over each transport that they have.

use serde_json::{Value, json};
use toolgate_tests::{LEGACY, MODERN, World, binary, merged, run_peer};

use super::support::*;

const CLIENTS: [(&str, &str, &str); 5] = [
    ("sdk1.ts", "legacy", LEGACY),
    ("sdk2.ts", "legacy", LEGACY),
    ("sdk2.ts", "modern", MODERN),
    ("sdk.py", "legacy", LEGACY),
    ("sdk.py", "modern", MODERN),
];

/// Has the client read one order and delete it. `way` is the part of its job that says how to connect.
async fn check(world: &World, (program, era, revision): (&str, &str, &str), way: &Value) {
    let calls = ["getOrder", "deleteOrder"].map(|name| json!({"name": name, "arguments": order(1)}));
    let job = json!({"token": token_of(world, "ann"), "era": era, "calls": calls, "confirms": true});
    let report = run_peer(&format!("clients/{program}"), &merged(job, way.clone())).await;
    let found = json!([report["revision"], report["tools"].as_array().unwrap().len(), report["questions"]]);
    assert_eq!(found, json!([revision, 5, 1]), "{program}, {era}: {}", report["results"]);
    assert_eq!(report["results"][1]["structuredContent"], json!({"at": "/tenants/t/orders/1"}), "{program}, {era}");
    assert_eq!(world.api.take().iter().map(|seen| &*seen.method).collect::<Vec<_>>(), ["GET", "DELETE"]);
}

#[tokio::test]
#[ignore = "needs node and python"]
async fn over_stdio() {
    let world = world().await;
    let config = world.write("stdio.yaml", world.config(servers(&world, json!({})), json!({})).to_string());
    for client in CLIENTS {
        check(&world, client, &json!({"command": [binary(), "stdio", "--config", config]})).await;
    }
}

#[tokio::test]
#[ignore = "needs node and python"]
async fn over_http_with_sse() {
    let world = world().await;
    let gateway = world.gateway(servers(&world, json!({"sessions": {}, "legacy_sse": true}))).await;
    for client in CLIENTS {
        check(&world, client, &json!({"url": gateway.url("a/sse")})).await;
    }
}

#[tokio::test]
#[ignore = "needs node and python"]
async fn over_streamable_http_with_sessions() {
    let world = world().await;
    let gateway = world.gateway(servers(&world, json!({"sessions": {}}))).await;
    for client in CLIENTS {
        check(&world, client, &json!({"url": gateway.url("a")})).await;
    }
}

#[tokio::test]
#[ignore = "needs node and redis-server"]
async fn typescript_1_confirms_with_an_answer_that_lands_on_another_replica() {
    let (world, _redis, [first, second]) = super::replicas::start(json!({})).await;
    check(&world, CLIENTS[0], &json!({"url": first.url("a"), "answersTo": second.url("a")})).await;
}
