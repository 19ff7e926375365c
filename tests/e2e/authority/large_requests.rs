//! Requests with very many values: read in place where they can be, and refused by a count where a tree is needed.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, World, assert_has, merged};

use super::support::{post, source_of};

/// More values than any tree may have.
const MANY: usize = 250_001;

async fn start(changes: Value) -> (World, Gateway, String) {
    let world = World::new().await;
    let lines = json!({"type": "array", "items": {"type": "object", "properties": {"owner": {"type": "string"}}}});
    let counts = json!({"type": "array", "items": {"type": "integer"}});
    let order =
        json!({"type": "object", "properties": {"tenant": {"type": "string"}, "lines": lines, "counts": counts}});
    let query = json!([{"name": "q", "in": "query", "schema": {"type": "string"}}]);
    let paths = json!({
        "/order": post("order", "application/json", order),
        "/form": post("form", "application/x-www-form-urlencoded", json!({"type": "object"})),
        "/parts": post("parts", "multipart/form-data", json!({"type": "object"})),
        "/find": {"get": {"operationId": "find", "parameters": query}},
    });
    let bind = json!({"body.tenant": {"claim": "sub"}, "body.lines.owner": {"claim": "sub"}});
    let (bound, free) = paths.as_object().unwrap().clone().into_iter().partition(|(path, _)| path == "/order");
    let server = |paths, source| {
        world.server(merged(json!({"sources": [source_of(&world, Value::Object(paths), source)]}), changes.clone()))
    };
    let servers = json!({"a": server(bound, json!({"bind": bind})), "b": server(free, json!({}))});
    let gateway = world.gateway(servers).await;
    let token = world.token("a", json!({"sub": "ann"}));
    (world, gateway, token)
}

#[tokio::test]
async fn a_json_body_of_any_count_is_validated_bound_and_sent() {
    let (world, gateway, token) = start(json!({"listing": "search"})).await;
    let body = json!({"counts": vec![0; MANY]});
    let wrapped = json!({"name": "order", "arguments": json!({"body": body}).to_string()});
    for (tool, arguments) in [("order", json!({"body": body.to_string()})), ("call_write_tool", wrapped)] {
        gateway.call("a", tool, arguments).token(&token).await.success();
        assert!(world.api.take_one().json() == merged(body.clone(), json!({"tenant": "ann"})));
    }
    let wrong = gateway.call("a", "order", json!({"body": {"counts": vec![[0]; MANY]}})).token(&token).await;
    assert_has(&wrong.failure(), "`body.counts[0]`: the array is not of type \"integer\"");
}

#[tokio::test]
async fn a_binding_keeps_the_digits_around_it_and_cannot_multiply_a_body() {
    let (world, gateway, token) = start(json!({})).await;
    let call = |body: Value| gateway.call("a", "order", json!({"body": body})).token(&token);
    call(r#"{"n":0.1234567890123456789012}"#.into()).await.success();
    assert_eq!(world.api.take_one().body, r#"{"n":0.1234567890123456789012,"tenant":"ann"}"#);
    assert_has(&call(json!({"lines": vec![json!({}); MANY]})).await.failure(), "`lines` has too many items");
}

#[tokio::test]
async fn a_condition_counts_only_the_values_that_it_reads() {
    let allow = json!([{"when": "args.body.total < 10 && size(args.body.read) > 0"}]);
    let (_world, gateway, token) = start(json!({"allow": allow})).await;
    let call = |body: Value| gateway.call("a", "order", json!({"body": body})).token(&token);
    call(json!({"total": 5, "read": [0], "other": vec![0; MANY]})).await.success();
    assert_has(&call(json!({"total": 5, "read": vec![0; MANY]})).await.failure(), "more than 250000 values");
}

#[tokio::test]
async fn what_would_swell_in_a_form_or_a_url_is_refused() {
    let (world, gateway, _) = start(json!({})).await;
    let token = world.token("b", json!({}));
    for tool in ["form", "parts"] {
        for (body, reason) in [
            (json!({"a": vec![0; MANY]}), "more than 250000 values"),
            (json!({"k".repeat(10_000): vec![0; 10_000]}), "would grow too much"),
            (json!({"a": vec![1e300; 10_000]}), "would grow too much"),
        ] {
            assert_has(&gateway.call("b", tool, json!({"body": body})).token(&token).await.failure(), reason);
        }
    }
    let long = gateway.call("b", "find", json!({"q": " ".repeat(2 << 20)})).token(&token).await;
    assert_has(&long.failure(), "`q` goes in the URL or a header");
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn all_but_a_tool_s_arguments_is_limited_by_a_count() {
    let (_world, gateway, token) = start(json!({})).await;
    let send = |body: Value| gateway.list("a").revision(LEGACY).token(&token).raw_body(body.to_string());
    let message = |method: &str, params: Value| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let many = json!({"x": vec![0; 10_000]});
    let keys: Value = (0..20_000).map(|key| (key.to_string(), 0)).collect();
    for body in [
        message("tools/call", json!({"name": "order", "_meta": many})),
        message("tools/call", json!({"name": "order", "inputResponses": many})),
        message("prompts/get", json!({"name": "p", "arguments": many})),
        message("initialize", json!({"capabilities": many})),
        message("ping", keys),
        json!({"jsonrpc": "2.0", "id": 1, "result": many}),
        json!(vec![message("ping", json!({"x": vec![0; 1000]})); 20]),
    ] {
        let reply = send(body).await;
        assert_eq!(reply.error(), (400, -32600));
        assert_has(&reply.body, "at most 10000 values and keys");
    }
    assert_eq!(send(message("ping", json!({"x": vec![0; 9000]}))).await.status, 200);
}
