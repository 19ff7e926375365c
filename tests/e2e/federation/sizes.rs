//! Messages that are short as text and would be huge as trees, and floods of small ones.

use serde_json::{Value, json};
use toolgate_tests::{Answer, LEGACY, assert_has, names};

use super::mock::{Era, MockMcp, listing, notification, response, result, said, stream};
use super::support::in_front_of;

fn zeros(count: usize) -> Value {
    vec![0; count].into()
}

#[tokio::test]
async fn a_notification_or_question_that_is_too_large_is_left_out_and_the_call_goes_on() {
    let upstream = MockMcp::start(Era::Legacy).await;
    upstream.on("tools/call", |seen| {
        let log = |data: Value| notification("message", json!({"level": "error", "data": data}));
        let question = json!({"id": "q", "method": "elicitation/create", "params": {"data": zeros(20_000)}});
        let long_text = "x".repeat(1 << 20).into();
        stream(&[log(zeros(20_000)), log(long_text), question, log(zeros(19_000)), response(seen, said("done"))])
    });
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let mut events = gateway.call("a", "echo", json!({})).revision(LEGACY).events().await;
    assert_eq!(events.next().await["params"]["data"], zeros(19_000));
    assert_eq!(events.next().await["result"]["content"][0]["text"], "done");
    assert_has(&upstream.take_one("response").json().to_string(), "too large");
}

#[tokio::test]
async fn a_result_or_error_with_too_many_values_fails_but_structured_content_has_no_such_limit() {
    let upstream = MockMcp::start(Era::Modern).await;
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let many = zeros(100_000);
    for result in [
        json!({"content": many}),
        json!({"_meta": {"a": many}}),
        json!({"resultType": "input_required", "inputRequests": many}),
        (0..20_000).map(|key| (key.to_string(), 0)).collect(),
    ] {
        upstream.gives("tools/call", result);
        assert_has(&gateway.call("a", "echo", json!({})).await.failure(), "JSON values");
    }
    upstream.on("tools/call", |seen| {
        Answer::json(json!({"id": seen.json()["id"], "error": {"code": 1, "message": "no", "data": zeros(20_000)}}))
    });
    assert_has(&gateway.call("a", "echo", json!({})).await.failure(), "over 20000 JSON values");
    upstream.gives("resources/read", json!({"contents": many}));
    assert_has(&gateway.rpc("a", "resources/read", json!({"uri": "a://b"})).await.body, "over 100000 JSON values");

    upstream.gives("tools/call", json!({"content": [], "structuredContent": {"a": many}}));
    assert_eq!(gateway.call("a", "echo", json!({})).await.result()["structuredContent"]["a"], many);
}

#[tokio::test]
async fn a_tool_with_too_many_values_is_skipped_and_a_list_with_too_many_is_not_taken() {
    let upstream = MockMcp::start(Era::Modern).await;
    let mut tools = listing(&["echo", "dense"]);
    tools["tools"][1]["inputSchema"]["examples"] = zeros(100_000);
    upstream.gives("tools/list", tools);
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    assert_eq!(names(&gateway.list("a").await), "echo");

    let tool = |name| json!({"name": name, "inputSchema": {}, "_meta": zeros(90_000)});
    upstream.gives("tools/list", json!({"tools": (["a", "b", "c"].map(tool))}));
    assert_eq!(names(&gateway.list("a").await), "echo");
    upstream.on("prompts/list", |seen| result(seen, json!({"prompts": vec![json!({"name": "a"}); 100_001]})));
    assert_eq!(gateway.rpc("a", "prompts/list", json!({})).await.result()["prompts"], json!([]));
}

#[tokio::test]
async fn a_flood_of_small_messages_does_not_outlast_the_timeout() {
    let upstream = MockMcp::start(Era::Modern).await;
    let (_world, gateway) = in_front_of(&[upstream.source(json!({"timeout": "200ms"}))]).await;
    for message in [r#"{"method":"a"}"#, r#"{"id":1,"method":"ping"}"#, r#"{"id":1,"method":"roots/list"}"#] {
        let flood = format!("data: {message}\n\n").repeat(2_000_000);
        upstream.on("tools/call", move |_| Answer::bytes("text/event-stream", flood.clone()));
        assert_has(&gateway.call("a", "echo", json!({})).await.failure(), "did not answer within");
    }
}
