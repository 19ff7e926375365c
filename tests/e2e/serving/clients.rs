//! The official clients list and call, in each era that they have.

use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, LEGACY, MODERN, World, assert_has, order, run_peer};

use super::support::ALL_TOOLS;

fn anvil() -> Value {
    json!({"id": 7, "item": "Anvil", "total": 89.5, "status": "open"})
}

/// A gateway, and a job for a client in the form of `tests/peers/clients/job.ts`.
async fn prepare() -> (World, Gateway, Value) {
    let world = World::new().await;
    world.api.answer_with(|seen| match &*seen.target {
        "/tenants/acme/orders" => Answer::json(json!([anvil()])),
        "/tenants/acme/orders/7" => Answer::json(anvil()),
        _ => Answer::json(json!({"message": "There is no such order."})).status(404),
    });
    // With output schemas, which make the clients validate results.
    let server = json!({"instructions": "Orders.", "sources": [world.source(json!({"output_schema": true}))]});
    let gateway = world.gateway(json!({"a": world.server(server)})).await;
    let calls = json!([
        {"name": "getOrder", "arguments": order()},
        {"name": "listOrders", "arguments": {"tenant": "acme"}},
        {"name": "getOrder", "arguments": {"tenant": "acme", "id": 8}},
        {"name": "nothing"},
    ]);
    let job = json!({"url": gateway.url("a"), "token": world.token("a", json!({})), "calls": calls});
    (world, gateway, job)
}

#[track_caller]
fn check_report(report: &Value, revision: &str) {
    assert_eq!((&report["revision"], &report["instructions"]), (&json!(revision), &json!("Orders.")));
    assert_eq!(report["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]).collect::<Vec<_>>(), ALL_TOOLS);
    let [one, list, missing, unknown] = &report["results"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(one["structuredContent"], anvil(), "{one}");
    let orders = if revision == MODERN { json!([anvil()]) } else { json!({"result": [anvil()]}) };
    assert_eq!(list["structuredContent"], orders, "{list}");
    assert_eq!(missing["isError"], true, "{missing}");
    assert_has(unknown["thrown"].as_str().unwrap(), "Unknown tool: nothing");
}

/// Does with rmcp what the TypeScript programs do.
async fn run_rmcp(job: &Value, http: &reqwest::Client, lifecycle: ClientLifecycleMode) -> Value {
    let config = StreamableHttpClientTransportConfig::with_uri(job["url"].as_str().unwrap());
    let config = config.auth_header(job["token"].as_str().unwrap());
    let transport = StreamableHttpClientTransport::with_client(http.clone(), config);
    let client = ().serve_with_lifecycle(transport, lifecycle).await.unwrap();
    let (server, tools) = (client.peer_info().unwrap(), client.list_all_tools().await.unwrap());
    let mut results = Vec::new();
    for call in job["calls"].as_array().unwrap() {
        let result = client.call_tool(serde_json::from_value(call.clone()).unwrap()).await;
        results.push(result.map_or_else(|error| json!({"thrown": error.to_string()}), |result| json!(result)));
    }
    json!({"revision": server.protocol_version, "instructions": server.instructions, "tools": tools, "results": results})
}

#[tokio::test]
async fn rmcp_lists_and_calls_in_both_eras() {
    let (_world, gateway, job) = prepare().await;
    let probing =
        ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::V_2026_07_28], legacy_version: None };
    for (lifecycle, revision) in [(probing, MODERN), (ClientLifecycleMode::Initialize, LEGACY)] {
        check_report(&run_rmcp(&job, &gateway.http, lifecycle).await, revision);
    }
}

#[tokio::test]
#[ignore = "needs node"]
async fn the_typescript_clients_list_and_call_in_each_of_their_eras() {
    let (_world, _gateway, mut job) = prepare().await;
    for (program, era, revision) in [("sdk1", "legacy", LEGACY), ("sdk2", "legacy", LEGACY), ("sdk2", "modern", MODERN)]
    {
        job["era"] = json!(era);
        check_report(&run_peer(&format!("clients/{program}.ts"), &job).await, revision);
    }
}
