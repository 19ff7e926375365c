//! The batches of 2025-03-26.

use serde_json::{Value, json};
use toolgate_tests::Session;

use super::support::*;

#[tokio::test]
async fn each_element_is_authorized_limited_and_audited_by_itself() {
    let world = world().await;
    let server = world.server(json!({
        "allow": [{"tools": {"names": ["getOrder"]}, "when": "args.id < 10"}, {"tools": {"methods": ["DELETE"]}, "scopes": ["write"]}],
        "rate_limits": [{"per": "caller", "requests": 2, "window": "1h"}],
    }));
    let gateway = world.gateway(json!({"a": server})).await;
    let cases = [
        (call(1, "getOrder"), json!("ran"), "getOrder ok"),
        (call(11, "getOrder"), json!("refused"), "getOrder forbidden"),
        (call(2, "deleteOrder"), json!(403), "deleteOrder insufficient_scope"),
        (call(3, "refundOrder"), json!(-32602), "refundOrder forbidden"),
        (modern(call(4, "getOrder")), json!(-32600), "getOrder invalid"),
        (call(5, "getOrder"), json!("ran"), "getOrder ok"),
        (call(6, "getOrder"), json!("refused"), "getOrder rate_limited"),
    ];
    let batch: Value = cases.iter().map(|case| case.0.clone()).chain([cancel(1)]).collect();
    let post = gateway.list("a").revision("2025-03-26").token(&token_of(&world, "ann"));
    let reply = post.clone().raw_body(batch.to_string()).await;

    let describe = |answer: &Value| match answer.get("error") {
        Some(error) => (answer["id"].clone(), error["code"].clone()),
        None => (answer["id"].clone(), json!(if outcome(answer).1 { "ran" } else { "refused" })),
    };
    let answers: Vec<_> = reply.message().as_array().unwrap().iter().map(describe).collect();
    assert_eq!(
        (reply.status, answers),
        (200, cases.iter().map(|case| (case.0["id"].clone(), case.1.clone())).collect())
    );
    assert_eq!(audited(&gateway.audit(cases.len()).await), cases.map(|case| case.2));
    assert_eq!(world.api.count(), 2);
    assert_eq!(post.raw_body(json!([cancel(1)]).to_string()).await.status, 202);
}

#[tokio::test]
async fn a_session_s_revision_decides_whether_there_are_batches() {
    let world = world().await;
    let gateway = world.gateway(servers(&world, json!({"sessions": {}}))).await;
    let session = Session::open(&gateway, &token_of(&world, "ann")).await;
    let batch = session.post(&gateway, json!([call(1, "getOrder")])).without_header("mcp-protocol-version");
    assert_eq!(batch.clone().await.error(), (400, -32600));
    assert_eq!(outcome(&batch.without_header("mcp-session-id").await.message()[0]), (1, true));
}
