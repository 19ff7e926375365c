//! Requests that depart from the protocol in ways that real clients do.

use serde_json::{Value, json};
use toolgate_tests::{LEGACY, MODERN, Session, World, assert_has, get_order, merged, order};

use super::support::open_gateway;

#[tokio::test]
async fn a_client_that_accepts_only_events_gets_one() {
    let world = World::new().await;
    let plain = world.open_server(json!({}));
    let gateway = world.gateway(json!({"a": plain, "b": merged(plain.clone(), json!({"sessions": {}}))})).await;
    for server in ["a", "b"] {
        let opening = gateway.rpc(server, "initialize", json!({"protocolVersion": LEGACY})).revision(LEGACY);
        for request in [opening, get_order(&gateway, server)] {
            let reply = request.clone().header("accept", "text/event-stream").await;
            assert_eq!((reply.header("content-type"), reply.body.matches("data:").count()), ("text/event-stream", 1));
            assert_eq!(reply.result(), request.await.result());
        }
    }
    let unknown = gateway.rpc("a", "nothing", json!({})).header("accept", "text/event-stream").await;
    assert_eq!((unknown.error(), unknown.header("content-type")), ((404, -32601), "application/json"));
}

#[tokio::test]
async fn an_empty_list_stands_for_empty_params_or_arguments() {
    let (_world, gateway) = open_gateway(json!({})).await;
    let list = |params| gateway.rpc("a", "tools/list", params).revision(LEGACY);
    assert_eq!(list(json!([])).await.result(), list(json!({"_meta": []})).await.result());
    assert_eq!(list(json!([1])).await.error(), (400, -32600));
    assert_has(&gateway.call("a", "getOrder", json!([])).await.failure(), "is required");
    assert_eq!(gateway.call("a", "getOrder", json!([1])).await.error(), (200, -32602));
    assert_eq!(gateway.list("a").revision(MODERN).capabilities(json!([])).await.status, 200);
}

#[tokio::test]
async fn an_empty_list_declares_a_capability() {
    let world = World::new().await;
    let rules = json!({"confirm": [{"tools": {"names": ["getOrder"]}}], "sessions": {}});
    let gateway = world.gateway(json!({"a": merged(world.open_server(json!({})), rules)})).await;
    for capabilities in [json!({"elicitation": []}), json!({"elicitation": {"form": []}})] {
        let call = get_order(&gateway, "a").capabilities(capabilities.clone()).param("inputResponses", json!([]));
        assert_eq!(call.await.result()["resultType"], "input_required");

        let session = Session::anonymous(&gateway, capabilities).await;
        let params = json!({"name": "getOrder", "arguments": order()});
        let call: Value = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        assert_eq!(session.stream(&gateway, call).await.next().await["method"], "elicitation/create");
    }
}
