//! An upstream's questions to the client, by rounds and by requests of its own.

use serde_json::{Value, json};
use toolgate_tests::{LEGACY, Rpc, Session, World, assert_has};

use super::mock::{Era, MockMcp, notification, params, response, result, said, stream};
use super::support::in_front_of;

/// Asks `who` until its state comes back.
async fn asking_upstream() -> MockMcp {
    let upstream = MockMcp::start(Era::Modern).await;
    upstream.on("tools/call", |seen| {
        let requests = json!({"who": {"method": "elicitation/create", "params": {"message": "Who?"}}});
        let question = json!({"resultType": "input_required", "inputRequests": requests, "requestState": "own é"});
        let is_answered = params(seen)["requestState"] == "own é";
        result(seen, if is_answered { said(&params(seen)["inputResponses"].to_string()) } else { question })
    });
    upstream
}

fn retry(call: &Rpc, question: &Value, responses: Value) -> Rpc {
    call.clone().param("requestState", question["requestState"].clone()).param("inputResponses", responses)
}

#[tokio::test]
async fn an_upstreams_state_is_sealed_to_the_caller_and_the_call() {
    let (world, upstream) = (World::new().await, asking_upstream().await);
    let gateway = world.gateway(json!({"a": world.server(json!({"sources": [upstream.source(json!({}))]}))})).await;
    let call = |subject: &str, tool: &str, text: &str| {
        gateway.call("a", tool, json!({"text": text})).token(&world.token("a", json!({"sub": subject})))
    };
    let question = call("ann", "echo", "x").await.result();
    assert_eq!(question["inputRequests"]["who"]["params"]["message"], "Who?");
    for other in [call("bob", "echo", "x"), call("ann", "wipe", "x"), call("ann", "echo", "y")] {
        assert_eq!(retry(&other, &question, json!({})).await.error(), (200, -32602));
    }
    assert_eq!(call("ann", "echo", "x").param("requestState", json!("own é")).await.error(), (200, -32602));
    upstream.take_one("tools/call");
    assert_eq!(retry(&call("ann", "echo", "x"), &question, json!({"who": 1})).await.success(), r#"{"who":1}"#);
}

#[tokio::test]
async fn one_confirmation_covers_the_upstreams_rounds_and_runs_them_once() {
    let (world, upstream) = (World::new().await, asking_upstream().await);
    let server = json!({"auth": "anonymous", "sources": [upstream.source(json!({}))], "confirm": [{"tools": {"names": ["wipe"]}}]});
    let gateway = world.gateway(json!({"a": server})).await;
    let call = gateway.call("a", "wipe", json!({})).capabilities(json!({"elicitation": {}}));
    let confirmation = call.clone().await.result();
    assert!(!upstream.has_seen("tools/call"));

    let consent = json!({"confirm": {"action": "accept", "content": {"confirm": true}}});
    let question = retry(&call, &confirmation, consent).await.result();
    assert_eq!(params(&upstream.take_one("tools/call"))["inputResponses"], Value::Null);
    let answer = retry(&call, &question, json!({"who": 1}));
    assert_eq!(answer.clone().await.success(), r#"{"who":1}"#);
    assert_has(&answer.await.failure(), "used already");
    upstream.take_one("tools/call");
}

#[tokio::test]
async fn a_modern_upstreams_rounds_reach_an_older_client_only_through_a_session() {
    let upstream = asking_upstream().await;
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    assert_has(&gateway.call("a", "echo", json!({})).revision(LEGACY).await.failure(), "without a session");

    let session = Session::anonymous(&gateway, json!({"elicitation": {}})).await;
    let mut events = session.call(&gateway, "echo").events().await;
    session.tell(&gateway, json!({"id": events.next().await["id"], "result": {"action": "decline"}})).await;
    assert_eq!(events.next().await["result"]["content"][0]["text"], r#"{"who":{"action":"decline"}}"#);
}

#[tokio::test]
async fn an_older_upstreams_requests_reach_a_client_with_a_session_and_no_other() {
    let upstream = MockMcp::start(Era::Legacy).await;
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    for (method, capability) in [("elicitation/create", "elicitation"), ("sampling/createMessage", "sampling")] {
        let request = json!({"jsonrpc": "2.0", "id": "q", "method": method, "params": {"novel": 1}});
        upstream.on("tools/call", move |seen| stream(&[request.clone(), response(seen, said("done"))]));
        let session = Session::anonymous(&gateway, json!({capability: {}})).await;
        let mut events = session.call(&gateway, "echo").events().await;
        let question = events.next().await;
        assert_eq!((&question["method"], &question["params"]), (&json!(method), &json!({"novel": 1})));
        session.tell(&gateway, json!({"id": question["id"], "result": {"novel": 2}})).await;
        assert_eq!(events.next().await["result"]["isError"], false);
        assert_eq!(upstream.take_one("response").json(), json!({"jsonrpc": "2.0", "id": "q", "result": {"novel": 2}}));

        let unable = Session::anonymous(&gateway, json!({})).await;
        for call in
            [unable.call(&gateway, "echo"), gateway.call("a", "echo", json!({})).capabilities(json!({capability: {}}))]
        {
            assert_eq!(call.await.success(), "done");
            assert_eq!(upstream.take_one("response").json()["error"]["code"], -32601);
        }
    }
}

#[tokio::test]
async fn an_older_client_is_asked_only_in_a_mode_that_it_has_and_its_progress_never_falls() {
    let upstream = MockMcp::start(Era::Modern).await;
    upstream.on("tools/call", |seen| {
        let token = &params(seen)["_meta"]["progressToken"];
        let progress = |done: u8| notification("progress", json!({"progressToken": token, "progress": done}));
        let requests =
            json!({"q": {"method": "elicitation/create", "params": {"mode": "url", "url": "https://a.test"}}});
        let question = json!({"resultType": "input_required", "inputRequests": requests});
        match params(seen)["inputResponses"].is_null() {
            true => stream(&[progress(1), response(seen, question)]),
            false => stream(&[progress(1), progress(2), response(seen, said("done"))]),
        }
    });
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let with_forms = Session::anonymous(&gateway, json!({"elicitation": {}})).await;
    assert_has(&with_forms.call(&gateway, "echo").await.failure(), "has not declared");

    let session = Session::anonymous(&gateway, json!({"elicitation": {"url": {}}})).await;
    let mut events = session.call(&gateway, "echo").param("_meta", json!({"progressToken": 1})).events().await;
    assert_eq!(events.next().await["params"]["progress"], 1);
    let question = events.next().await;
    assert!(question["params"]["elicitationId"].is_string(), "{question}");
    session.tell(&gateway, json!({"id": question["id"], "result": {"action": "accept"}})).await;
    assert_eq!(events.next().await["params"]["progress"], 2);
}
