//! Each call, refused or not, leaves one line.

use serde_json::{Value, json};
use toolgate_tests::{Answer, World, eventually, get_order, merged, order};

use super::support::{TRACEPARENT, create_order, open_gateway, scoped_server};

#[tokio::test]
async fn a_line_says_who_called_what_and_how_it_ended() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": scoped_server(&world)})).await;
    let token = world.token("a", json!({"scope": "read"}));
    gateway.list("a").token(&token).await.result();
    get_order(&gateway, "a").token(&token).header("traceparent", TRACEPARENT).await.success();
    world.api.answer(Answer::empty(500));
    let others = [
        (get_order(&gateway, "a"), json!(["getOrder", "allow", "allow[0]", "error", 500])),
        (create_order(&gateway), json!(["createOrder", "deny", "allow[1]", "insufficient_scope", null])),
        (gateway.call("a", "deleteOrder", order()), json!(["deleteOrder", "deny", null, "forbidden", null])),
        (gateway.call("a", "no\"ne", order()), json!(["no\"ne", "deny", null, "unknown_tool", null])),
        (gateway.call("a", "getOrder", json!({})), json!(["getOrder", "deny", null, "invalid", null])),
        (get_order(&gateway, "a").without_header("mcp-name"), json!(["getOrder", "deny", null, "invalid", null])),
    ];
    for (call, _) in &others {
        call.clone().token(&token).await;
    }
    get_order(&gateway, "a").await;

    let lines = gateway.audit(others.len() + 2).await;
    let [first, middle @ .., last] = &lines[..] else { panic!("{lines:?}") };
    assert!(first["time"].as_str().unwrap().ends_with('Z') && first["duration_ms"].is_number(), "{first}");
    let expected = json!({
        "server": "a", "tool": "getOrder", "issuer": world.issuer.url, "subject": "user-1", "decision": "allow",
        "rule": "allow[0]", "outcome": "ok", "status": 200, "trace_id": TRACEPARENT[3..35],
        "event": "tool_call", "address": "127.0.0.1", "client_id": null,
    });
    assert_eq!(merged(first.clone(), json!({"time": null, "duration_ms": null, "call_id": null})), expected);
    let outline = |line: &Value| json!(["tool", "decision", "rule", "outcome", "status"].map(|key| &line[key]));
    assert_eq!(middle.iter().map(outline).collect::<Vec<_>>(), others.map(|(_, expected)| expected));
    assert_eq!(outline(last), json!(["getOrder", "deny", null, "unauthenticated", null]));
    assert!(!gateway.log().contains(&token));
}

#[tokio::test]
async fn arguments_are_recorded_on_request_and_stay_on_one_line() {
    let (world, gateway) = open_gateway(json!({"audit": {"file": "audit.jsonl", "arguments": true}})).await;
    let call = create_order(&gateway);
    call.clone().raw_body(format!("{:#}", call.body())).await.success();

    let text = || std::fs::read_to_string(world.folder().join("audit.jsonl")).unwrap();
    eventually("the line is written", async || text().ends_with('\n')).await;
    let line: Value = serde_json::from_str(text().lines().next().unwrap()).unwrap();
    assert_eq!(line["arguments"], call.body()["params"]["arguments"]);
}

#[tokio::test]
async fn a_line_names_the_client_and_only_the_listed_claims() {
    let world = World::new().await;
    let audit = json!({"audit": {"claims": ["absent", "email", "/org/id"]}});
    let gateway = world.gateway_with(json!({"a": world.server(json!({}))}), audit).await;
    let claims = json!({"azp": "desk", "email": "ann@example.com", "org": {"id": 7, "name": "Acme"}});
    get_order(&gateway, "a").token(&world.token("a", claims)).await.success();
    let line = &gateway.audit(1).await[0];
    assert_eq!(line["client_id"], "desk");
    assert_eq!(line["claims"], json!({"email": "ann@example.com", "/org/id": 7}));
}

#[tokio::test]
async fn a_refused_token_has_its_subject_only_if_it_is_genuine() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": world.server(json!({})), "b": world.server(json!({}))})).await;
    let of_b = world.token("b", json!({"sub": "bob"}));
    let framed = world.token("a", json!({"sub": "framed"}));
    let forged = format!("{}.{}", framed.rsplit_once('.').unwrap().0, of_b.rsplit_once('.').unwrap().1);
    // The second time, the token is in the cache.
    for token in [&forged, &of_b, &of_b] {
        assert_eq!(gateway.list("a").token(token).await.status, 401);
        assert_eq!(get_order(&gateway, "a").token(token).await.status, 401);
    }
    gateway.audit(3).await;
    let outline: Value = gateway.audit_lines().iter().map(|line| json!([line["event"], line["subject"]])).collect();
    let [request, call] = ["request", "tool_call"].map(|event| json!([event, "bob"]));
    assert_eq!(outline, json!([["tool_call", null], request, call, request, call]));
}
