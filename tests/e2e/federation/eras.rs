//! Which era a client's request takes to an upstream that speaks both.

use serde_json::{Value, json};
use toolgate_tests::{Answer, LEGACY, MODERN, Rpc, Seen, Session, World, assert_has};

use super::mock::{Era, MockMcp, error, listing, notification, params, response, result, said, stream};
use super::support::in_front_of;

fn is_modern(seen: &Seen) -> bool {
    seen.header("mcp-protocol-version") == Some(MODERN)
}

async fn goes_modern(call: Rpc, upstream: &MockMcp) -> bool {
    call.await.success();
    is_modern(&upstream.take_one("tools/call"))
}

#[tokio::test]
async fn only_an_older_client_with_a_session_is_given_a_session_with_its_own_capabilities() {
    let upstream = MockMcp::start(Era::Both).await;
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    for revision in [MODERN, LEGACY] {
        assert!(goes_modern(gateway.call("a", "echo", json!({})).revision(revision), &upstream).await);
    }
    for capabilities in [json!({"elicitation": {"url": {}}, "roots": {}}), json!({"sampling": {}})] {
        for _ in 0..2 {
            let session = Session::anonymous(&gateway, capabilities.clone()).await;
            assert!(!goes_modern(session.call(&gateway, "echo"), &upstream).await);
        }
        let mut offered = params(&upstream.take_one("initialize"))["capabilities"].take();
        offered.as_object_mut().unwrap().remove("extensions");
        assert_eq!(offered, capabilities);
    }
}

#[tokio::test]
async fn log_messages_and_questions_of_the_older_era_reach_the_client() {
    let upstream = MockMcp::start(Era::Both).await;
    upstream.on("tools/call", |seen| {
        let log = notification("message", json!({"level": "info", "data": "begun"}));
        let question = json!({"jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": {}});
        stream(&[log, question, response(seen, said("done"))])
    });
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let session = Session::anonymous(&gateway, json!({"elicitation": {}})).await;
    let mut events = session.call(&gateway, "echo").events().await;
    assert_eq!(events.next().await["params"]["data"], "begun");
    session.tell(&gateway, json!({"id": events.next().await["id"], "result": {"action": "decline"}})).await;
    assert_eq!(events.next().await["result"]["isError"], false);
    assert_eq!(upstream.take_one("response").header("mcp-session-id"), Some("1"));
}

#[tokio::test]
async fn each_caller_has_a_session_of_their_own() {
    let (world, upstream) = (World::new().await, MockMcp::start(Era::Both).await);
    let server = world.server(json!({"sessions": {}, "sources": [upstream.source(json!({}))]}));
    let gateway = world.gateway(json!({"a": server})).await;
    for subject in ["ann", "bob", "ann"] {
        let session = Session::open(&gateway, &world.token("a", json!({"sub": subject}))).await;
        assert!(!goes_modern(session.call(&gateway, "echo"), &upstream).await);
    }
    assert_eq!(upstream.take("initialize").len(), 2);
}

#[tokio::test]
async fn an_upstream_that_gives_no_session_is_asked_once_and_a_pinned_one_never() {
    let sessionless: fn(&Seen) -> Answer = |seen| result(seen, json!({"protocolVersion": LEGACY}));
    let refusing: fn(&Seen) -> Answer = |seen| error(seen, -32601, "No such method");
    for (answer, changes, count) in
        [(sessionless, json!({}), 1), (refusing, json!({}), 1), (refusing, json!({"revision": MODERN}), 0)]
    {
        let upstream = MockMcp::start(Era::Both).await;
        upstream.on("initialize", answer);
        let (_world, gateway) = in_front_of(&[upstream.source(changes)]).await;
        let session = Session::anonymous(&gateway, json!({})).await;
        for _ in 0..2 {
            assert!(goes_modern(session.call(&gateway, "echo"), &upstream).await);
        }
        assert_eq!(upstream.take("initialize").len(), count);
    }
}

#[tokio::test]
async fn what_only_the_modern_era_has_is_still_reached() {
    let upstream = MockMcp::start(Era::Both).await;
    upstream
        .on("tools/list", |seen| result(seen, listing(if is_modern(seen) { &["echo", "wipe"] } else { &["echo"] })));
    upstream.on("resources/read", |seen| match is_modern(seen) {
        true => result(seen, json!({"contents": []})),
        false => error(seen, -32002, "Not found"),
    });
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let session = Session::anonymous(&gateway, json!({})).await;
    assert!(goes_modern(session.call(&gateway, "wipe"), &upstream).await);
    let read: Value = json!({"jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": {"uri": "a://b"}});
    assert_eq!(session.post(&gateway, read).await.result()["contents"], json!([]));

    assert!(!goes_modern(session.call(&gateway, "echo"), &upstream).await);
    upstream.restart_as(Era::Modern);
    assert!(goes_modern(session.call(&gateway, "echo"), &upstream).await);
}

#[tokio::test]
async fn a_call_that_fails_in_the_older_era_is_not_repeated_in_the_modern_one() {
    let upstream = MockMcp::start(Era::Both).await;
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let session = Session::anonymous(&gateway, json!({"elicitation": {}})).await;
    for code in [-32603, -32602, -32601] {
        upstream.on("tools/call", move |seen| error(seen, code, "Half of it was done"));
        assert_eq!(session.call(&gateway, "wipe").await.error(), (200, code));
        upstream.take_one("tools/call");
    }
}

#[tokio::test]
async fn a_call_that_may_have_stopped_to_ask_is_sent_again_only_if_its_tool_says_that_is_harmless() {
    let upstream = MockMcp::start(Era::Both).await;
    let mut tools = listing(&["read", "put", "pay", "echo"]);
    tools["tools"][0]["annotations"] = json!({"readOnlyHint": true});
    tools["tools"][1]["annotations"] = json!({"idempotentHint": true});
    upstream.gives("tools/list", tools);
    upstream.on("tools/call", |seen| match is_modern(seen) || params(seen)["name"] == "echo" {
        true => result(seen, said("done")),
        false => error(seen, -32603, "Handler returned an invalid result"),
    });
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let session = Session::anonymous(&gateway, json!({"elicitation": {}})).await;
    for tool in ["read", "put"] {
        assert_eq!(session.call(&gateway, tool).await.success(), "done");
        assert_eq!(Vec::from_iter(upstream.take("tools/call").iter().map(is_modern)), [false, true]);
    }

    assert_has(&session.call(&gateway, "pay").await.failure(), "perhaps to ask something. It may have taken effect.");
    assert!(!is_modern(&upstream.take_one("tools/call")));
    assert!(goes_modern(session.call(&gateway, "pay"), &upstream).await);
    assert!(!goes_modern(session.call(&gateway, "echo"), &upstream).await);
}
