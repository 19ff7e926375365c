//! What an upstream says during a call of a tool that has hidden fields.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, MODERN, Session, World, assert_has, consented};

use super::mock::{Era, MockMcp, notification, params, response, result, said, stream};
use super::support::in_front_of;

const SECRET: &str = "ann@example.com";

/// `echo` hides a field, and `wipe` is only cut to size.
fn trimmed(upstream: &MockMcp) -> Value {
    upstream.source(json!({"overrides": {"echo": {"remove_fields": ["email"]}, "wipe": {"max_result_size": "1KiB"}}}))
}

async fn in_front_of_trimmed(upstream: &MockMcp) -> (World, Gateway) {
    in_front_of(&[trimmed(upstream)]).await
}

#[tokio::test]
async fn progress_keeps_only_its_numbers_and_log_messages_are_withheld() {
    let upstream = MockMcp::start(Era::Modern).await;
    upstream.on("tools/call", |seen| {
        let token = &params(seen)["_meta"]["progressToken"];
        let progress = json!({"progressToken": token, "progress": 1, "total": 2, "message": SECRET, "novel": SECRET});
        let log = json!({"level": "error", "data": SECRET});
        stream(&[notification("progress", progress), notification("message", log), response(seen, said("{}"))])
    });
    let (_world, gateway) = in_front_of_trimmed(&upstream).await;
    let meta = json!({"progressToken": "mine", "io.modelcontextprotocol/logLevel": "info"});
    for revision in [MODERN, LEGACY] {
        let call = |tool| gateway.call("a", tool, json!({})).revision(revision).param("_meta", meta.clone());
        let mut events = call("echo").events().await;
        assert_eq!(events.next().await["params"], json!({"progressToken": "mine", "progress": 1, "total": 2}));
        assert_eq!(events.next().await["result"]["isError"], false);
        assert_eq!(call("wipe").await.body.matches(SECRET).count(), 3);
    }
}

#[tokio::test]
async fn a_modern_upstreams_question_ends_the_call() {
    let upstream = MockMcp::start(Era::Modern).await;
    let requests = json!({"who": {"method": "elicitation/create", "params": {"message": SECRET}}});
    upstream
        .on("tools/call", move |seen| result(seen, json!({"resultType": "input_required", "inputRequests": requests})));
    let (_world, gateway) = in_front_of_trimmed(&upstream).await;
    let session = Session::anonymous(&gateway, json!({"elicitation": {}})).await;
    for call in [gateway.call("a", "echo", json!({})), session.call(&gateway, "echo")] {
        let reply = call.await;
        assert_has(&reply.failure(), "question is withheld");
        assert!(!reply.body.contains(SECRET));
    }
    assert_has(&gateway.call("a", "wipe", json!({})).await.body, SECRET);
}

#[tokio::test]
async fn an_older_upstreams_request_is_refused() {
    let upstream = MockMcp::start(Era::Legacy).await;
    let request = json!({"jsonrpc": "2.0", "id": "q", "method": "sampling/createMessage", "params": {"text": SECRET}});
    upstream.on("tools/call", move |seen| stream(&[request.clone(), response(seen, said("{}"))]));
    let (_world, gateway) = in_front_of_trimmed(&upstream).await;
    let session = Session::anonymous(&gateway, json!({"sampling": {}})).await;
    let reply = session.call(&gateway, "echo").await;
    assert!(reply.success() == "{}" && !reply.body.contains(SECRET), "{reply:?}");
    assert_eq!(upstream.take_one("response").json()["error"]["code"], -32601);
}

#[tokio::test]
async fn the_gateways_own_confirmation_is_still_asked() {
    let (world, upstream) = (World::new().await, MockMcp::start(Era::Modern).await);
    let confirm = json!([{"tools": {"names": ["echo"]}}]);
    let server = json!({"auth": "anonymous", "sessions": {}, "sources": [trimmed(&upstream)], "confirm": confirm});
    let gateway = world.gateway(json!({"a": server})).await;
    let call = gateway.call("a", "echo", json!({}));
    assert_eq!(consented(call.clone()).await(call).await.success(), "{}");

    let session = Session::anonymous(&gateway, json!({"elicitation": {}})).await;
    let mut events = session.call(&gateway, "echo").events().await;
    assert_eq!(events.next().await["method"], "elicitation/create");
}
