//! `sessions`, on one replica.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use toolgate_tests::{Events, Gateway, Session, World, eventually};

use super::support::*;

async fn start(sessions: Value) -> (World, Gateway, Session) {
    let world = world().await;
    let mut servers = servers(&world, json!({"sessions": sessions}));
    servers["b"] = servers["a"].clone();
    let gateway = world.gateway(servers).await;
    let session = Session::open(&gateway, &token_of(&world, "ann")).await;
    (world, gateway, session)
}

#[tokio::test]
async fn there_are_none_by_default() {
    let world = world().await;
    let gateway = world.gateway(servers(&world, json!({}))).await;
    let made_up = Session { id: "made-up".into(), token: token_of(&world, "ann") };
    let opening = Session::opening(&gateway, &made_up.token).await;
    assert_eq!((opening.header("mcp-session-id"), &opening.result()["capabilities"]["tools"]), ("", &json!({})));
    made_up.post(&gateway, call(1, "getOrder")).await.success();
    assert!(made_up.post(&gateway, call(2, "deleteOrder")).await.failure().contains("cannot be asked"));
    assert_eq!(made_up.delete(&gateway).await, 405);
}

#[tokio::test]
async fn modern_clients_and_older_ones_without_an_id_stay_stateless() {
    let (_world, gateway, session) = start(json!({"max": 1})).await;
    let modern = gateway.call("a", "getOrder", order(1)).token(&session.token).header("mcp-session-id", "made-up");
    for request in [modern, session.post(&gateway, call(1, "getOrder")).without_header("mcp-session-id")] {
        let reply = request.await;
        reply.success();
        assert_eq!((reply.header("mcp-session-id"), reply.header("content-type")), ("", "application/json"));
    }
}

#[tokio::test]
async fn an_older_client_confirms_and_no_other_session_can_answer_for_it() {
    let (world, gateway, session) = start(json!({})).await;
    let other = Session::open(&gateway, &session.token).await;
    for (action, contrary, runs) in [("accept", "decline", true), ("decline", "accept", false)] {
        let mut events = session.stream(&gateway, call(1, "deleteOrder")).await;
        let question = events.next().await;
        assert_eq!(other.post(&gateway, answer_to(&question, contrary)).await.status, 202);
        assert_eq!(session.post(&gateway, answer_to(&question, action)).await.status, 202);
        assert_eq!(outcome(&events.next().await), (1, runs));
        events.ends().await;
        assert_eq!(world.api.take().len(), usize::from(runs));
    }
}

#[tokio::test]
async fn a_call_is_cancelled_by_a_notification() {
    let (world, gateway, session) = start(json!({})).await;
    let stuck = tokio::spawn(session.post(&gateway, call(STUCK, "getOrder")).open());
    eventually("the API has the call", async || world.api.count() == 1).await;
    assert_eq!(session.post(&gateway, cancel(STUCK)).await.status, 202);
    Events::of(stuck.await.unwrap()).ends().await;
    assert_eq!(audited(&gateway.audit(1).await), ["getOrder cancelled"]);
}

#[tokio::test]
async fn changes_are_told_on_the_newest_stream_which_ends_when_sessions_are_turned_off() {
    let (world, gateway, session) = start(json!({})).await;
    let older = session.listen(&gateway).await;
    let mut newer = session.listen(&gateway).await;
    older.ends().await;
    reload(&world, &gateway, with_one_tool_less(json!({"sessions": {}})));
    assert_eq!(newer.next().await, json!({"jsonrpc": "2.0", "method": TOOLS_CHANGED, "params": {}}));
    reload(&world, &gateway, json!({}));
    newer.ends().await;
}

#[tokio::test]
async fn a_session_is_bound_to_its_server_and_caller_and_is_no_substitute_for_a_token() {
    let (world, gateway, session) = start(json!({})).await;
    let expired = world.token("a", json!({"sub": "ann", "exp": 1}));
    for (token, status) in [(token_of(&world, "bob"), 404), (expired, 401)] {
        let holder = Session { token, ..session.clone() };
        assert_eq!(holder.post(&gateway, call(1, "getOrder")).await.status, status);
        assert_eq!(holder.bodiless(&gateway, Method::GET).send().await.unwrap().status(), status);
        assert_eq!(holder.delete(&gateway).await, status);
    }
    let elsewhere = gateway.list("b").revision(toolgate_tests::LEGACY).header("mcp-session-id", &session.id);
    assert_eq!(elsewhere.token(&world.token("b", json!({"sub": "ann"}))).await.status, 404);
    assert_eq!(audited(&gateway.audit(1).await)[0], "getOrder invalid");
    assert_eq!(world.api.count(), 0);

    let renewed = Session { token: world.token("a", json!({"sub": "ann", "jti": "2"})), ..session };
    renewed.post(&gateway, call(1, "getOrder")).await.success();
}

#[tokio::test]
async fn a_stream_ends_with_its_token_and_the_session_goes_on() {
    let (world, gateway, _) = start(json!({})).await;
    let session = Session::open(&gateway, &token_good_for(&world, 2)).await;
    session.listen(&gateway).await.ends().await;
    Session { token: token_good_for(&world, 3600), ..session }.post(&gateway, ping()).await.result();
}

#[tokio::test]
async fn delete_ends_the_session_and_its_stream_and_makes_room() {
    let (_world, gateway, session) = start(json!({"max": 1})).await;
    let refusal = Session::opening(&gateway, &session.token).await;
    assert_eq!((refusal.status, refusal.header("retry-after")), (429, "30"));
    let events = session.listen(&gateway).await;
    assert_eq!(session.delete(&gateway).await, 200);
    events.ends().await;
    assert_eq!((session.post(&gateway, ping()).await.status, session.delete(&gateway).await), (404, 404));
    Session::open(&gateway, &session.token).await;
}

#[tokio::test]
async fn a_session_lapses_when_idle_but_not_with_an_open_stream_or_question() {
    let (world, gateway, idle) = start(json!({"idle_timeout": "2s"})).await;
    let listening = Session::open(&gateway, &idle.token).await;
    let _stream = listening.listen(&gateway).await;
    let asked = Session::open(&gateway, &idle.token).await;
    let mut events = asked.stream(&gateway, call(1, "deleteOrder")).await;
    let question = events.next().await;

    // Polling would count as activity.
    tokio::time::sleep(Duration::from_millis(2500)).await;
    for (session, status) in [(&idle, 404), (&listening, 200), (&asked, 200)] {
        assert_eq!(session.post(&gateway, ping()).await.status, status);
    }
    assert_eq!(asked.delete(&gateway).await, 200);
    assert_eq!(events.next().await, cancel(question["id"].as_str().unwrap()));
    assert_eq!((outcome(&events.next().await), world.api.count()), ((1, false), 0));
}

#[tokio::test]
async fn a_drain_does_not_wait_for_an_answer_that_cannot_come() {
    let (_world, mut gateway, session) = start(json!({})).await;
    let mut events = session.stream(&gateway, call(1, "deleteOrder")).await;
    events.next().await;
    gateway.signal("TERM");
    assert_eq!(events.next().await["method"], "notifications/cancelled");
    assert_eq!(outcome(&events.next().await), (1, false));
    assert_eq!(gateway.ended().await.code(), Some(0));
}
