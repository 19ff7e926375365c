//! One URL answers each revision in that revision's own form.

use std::time::Duration;

use serde_json::{Value, json};
use toolgate_tests::{Answer, LEGACY, MODERN, World, assert_has, eventually, get_order, merged, order};

use super::support::{create_order, open_gateway};

fn server_info() -> Value {
    json!({"name": "toolgate", "version": env!("CARGO_PKG_VERSION")})
}

/// `result` with what every modern result has.
fn modern(result: Value) -> Value {
    merged(result, json!({"resultType": "complete", "_meta": {"io.modelcontextprotocol/serverInfo": server_info()}}))
}

#[tokio::test]
async fn both_openings_describe_the_server() {
    let world = World::new().await;
    let server = merged(world.open_server(json!({})), json!({"instructions": "Orders."}));
    let gateway = world.gateway(json!({"a": server})).await;

    let found = gateway.rpc("a", "server/discover", json!({})).await.result();
    let expected = json!({
        "supportedVersions": [MODERN, LEGACY, "2025-06-18", "2025-03-26", "2024-11-05"],
        "capabilities": found["capabilities"], "instructions": "Orders.", "ttlMs": 30000, "cacheScope": "public",
    });
    assert_eq!(found, modern(expected));
    assert!(found["capabilities"]["tools"].is_object());

    let older = [LEGACY, "2025-06-18", "2025-03-26", "2024-11-05"].map(|revision| (revision, revision));
    for (offered, agreed) in older.into_iter().chain([(MODERN, LEGACY), ("1999-01-01", LEGACY)]) {
        let params =
            json!({"protocolVersion": offered, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        let reply =
            gateway.rpc("a", "initialize", params).revision(LEGACY).without_header("mcp-protocol-version").await;
        let expected = json!({
            "protocolVersion": agreed, "capabilities": {"tools": {}}, "instructions": "Orders.", "serverInfo": server_info(),
        });
        assert_eq!((reply.result(), reply.header("mcp-session-id")), (expected, ""), "{offered}");
    }
    assert_eq!(gateway.rpc("a", "ping", json!({})).revision(LEGACY).await.result(), json!({}));
}

#[tokio::test]
async fn a_result_has_the_structure_that_its_revision_allows() {
    let (world, gateway) = open_gateway(json!({})).await;
    let (object, list) = (json!({"id": 7}), json!([1, 2]));
    let cases = [
        (MODERN, &object, object.clone()),
        (MODERN, &list, list.clone()),
        (LEGACY, &object, object.clone()),
        (LEGACY, &list, json!({"result": list})),
        ("2025-06-18", &list, json!({"result": list})),
        ("2025-03-26", &object, Value::Null),
        ("2024-11-05", &object, Value::Null),
    ];
    for (revision, sent, structured) in cases {
        world.api.answer(Answer::json(sent.clone()));
        let plain = json!({"content": [{"type": "text", "text": sent.to_string()}], "isError": false});
        let expected = merged(plain, json!({"structuredContent": structured}));
        let expected = if revision == MODERN { modern(expected) } else { expected };
        assert_eq!(get_order(&gateway, "a").revision(revision).await.result(), expected, "{revision}");
    }
    let unversioned = get_order(&gateway, "a").revision(LEGACY).without_header("mcp-protocol-version").await;
    assert_eq!(unversioned.result().get("structuredContent"), None, "no header means 2025-03-26");
}

#[tokio::test]
async fn a_listing_has_the_hints_and_output_schemas_that_its_revision_allows() {
    let world = World::new().await;
    let source = json!({"output_schema": true, "include": {"names": ["listOrders"]}});
    let gateway = world.gateway(json!({"a": world.open_server(source)})).await;
    for (revision, root) in [(MODERN, Some("array")), (LEGACY, Some("object")), ("2025-03-26", None)] {
        let listing = gateway.list("a").revision(revision).await.result();
        let schema = &listing["tools"][0]["outputSchema"];
        assert_eq!(schema.pointer("/anyOf/0").unwrap_or(schema)["type"].as_str(), root, "{revision}");
        let hints =
            if revision == MODERN { modern(json!({"ttlMs": 30000, "cacheScope": "public"})) } else { json!({}) };
        assert_eq!(merged(listing, json!({"tools": null})), hints, "{revision}");
    }
}

#[tokio::test]
async fn ids_come_back_as_they_were_written() {
    let (_world, gateway) = open_gateway(json!({})).await;
    for id in ["0", "-3", "123456789012345678901234567890", r#""""#, r#""7""#, r#""a\"\u00e9""#] {
        for method in ["ping", "no/such"] {
            let body = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}"}}"#);
            assert_has(&gateway.list("a").revision(LEGACY).raw_body(body).await.body, &format!(r#""id":{id},"#));
        }
    }
}

#[tokio::test]
async fn messages_without_an_answer_are_accepted_and_run_nothing() {
    let (world, gateway) = open_gateway(json!({})).await;
    let cases = [
        (LEGACY, json!({"method": "notifications/initialized"})),
        (LEGACY, json!({"id": 1, "result": {}})),
        (LEGACY, json!({"method": "tools/call", "params": {"name": "deleteOrder", "arguments": order()}})),
        (MODERN, json!({"method": "notifications/cancelled", "params": {"requestId": 1}})),
    ];
    for (revision, message) in cases {
        let body = merged(message, json!({"jsonrpc": "2.0"})).to_string();
        let reply = gateway.list("a").revision(revision).without_header("mcp-method").raw_body(body.clone()).await;
        assert_eq!((reply.status, &*reply.body), (202, ""), "{body}");
    }
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn a_modern_request_takes_no_notice_of_a_session() {
    let (_world, gateway) = open_gateway(json!({})).await;
    let reply = get_order(&gateway, "a").header("mcp-session-id", "gone").header("last-event-id", "3").await;
    assert_eq!((&*reply.success(), reply.header("mcp-session-id")), ("{}", ""));
}

#[tokio::test]
async fn batches_belong_to_2025_03_26() {
    let (world, gateway) = open_gateway(json!({})).await;
    let send = |revision, batch: &Value| gateway.list("a").revision(revision).raw_body(batch.to_string());
    let notice = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let batch = json!([
        get_order(&gateway, "a").revision("2025-03-26").body(),
        notice,
        {"jsonrpc": "2.0", "id": 8, "method": "initialize", "params": {}},
        {"jsonrpc": "2.0", "id": 9, "method": "no/such"},
    ]);

    let replies = send("2025-03-26", &batch).await.message();
    let outline: Value = replies.as_array().unwrap().iter().map(|it| json!([it["id"], it["error"]["code"]])).collect();
    assert_eq!(outline, json!([[7, null], [8, -32600], [9, -32601]]));
    assert_eq!(send("2025-03-26", &json!([notice])).await.status, 202);
    assert_eq!(send("2025-03-26", &json!(vec![notice; 101])).await.error(), (400, -32600));
    assert_eq!(send("2025-06-18", &batch).await.error(), (400, -32600));
    assert_eq!(world.api.count(), 1);
}

#[tokio::test]
async fn a_legacy_client_does_not_cancel_by_hanging_up() {
    let (world, gateway) = open_gateway(json!({})).await;
    world.api.answer(Answer::empty(201).after(Duration::from_millis(500)));
    let call = tokio::spawn(create_order(&gateway).revision(LEGACY).open());
    eventually("the call is in flight", async || world.api.count() == 1).await;
    call.abort();
    assert_eq!(gateway.audit(1).await[0]["status"], 201);
}
