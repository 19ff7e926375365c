//! Calls that are tried from the console, and what it remembers of calls.

use serde_json::json;
use toolgate_tests::{Answer, eventually};

use super::support::{Console, SECRET, column};

#[tokio::test]
async fn a_tried_call_passes_the_same_checks_as_any_other() {
    let console = Console::start(json!({})).await;
    let call = |scope, tool| {
        let token = format!("Bearer {}", console.acme_token(scope));
        let call = console.try_call("acme", tool, json!({"id": 7})).header("toolgate-caller-authorization", &token);
        call.capabilities(json!({"elicitation": {}}))
    };

    assert_eq!(console.try_call("acme", "getOrder", json!({"id": 7})).await.status, 401);
    assert_eq!(call("read", "deleteOrder").await.status, 403);
    assert_eq!(call("write", "deleteOrder").await.result()["resultType"], "input_required");
    call("read", "getOrder").await.success();

    let seen = console.world.api.take_one();
    assert_eq!(
        (&*seen.target, seen.header("authorization")),
        ("/tenants/acme/orders/7", Some(&*format!("Bearer {SECRET}")))
    );
    assert_eq!(column(&console.gateway.audit(4).await.into(), "subject"), json!([null, "user-1", "user-1", "user-1"]));
}

#[tokio::test]
async fn during_a_drain_the_console_shows_but_starts_no_call() {
    let mut console = Console::start(json!({"shutdown": {"delay": "5m"}})).await;
    console.gateway.signal("TERM");
    console.gateway.log_with("draining").await;

    assert_eq!(console.get("/api/servers").await.status, 200);
    assert_eq!((console.try_call("odd", "marked", json!({})).await.status, console.world.api.count()), (503, 0));
}

#[tokio::test]
async fn recent_calls_are_listed_without_their_content_and_counted_for_the_charts() {
    let console = Console::start(json!({})).await;
    let (gateway, token) = (&console.gateway, console.acme_token("read"));
    console.world.api.answer(Answer::json(json!({"item": "a private result"})));
    gateway.call("acme", "getOrder", json!({"id": 7})).token(&token).await.success();
    gateway.call("acme", "getOrder", json!({"id": "a private argument"})).token(&token).await.failure();
    console.world.api.answer(Answer::empty(502));
    gateway.call("odd", "marked", json!({})).await.failure();

    let calls = console.get("/api/calls").await;
    assert!(!calls.body.contains("private"), "{calls:?}");
    let columns = [
        ("server", json!(["odd", "acme", "acme"])),
        ("outcome", json!(["error", "invalid", "ok"])),
        ("subject", json!([null, "user-1", "user-1"])),
        ("status", json!([502, null, 200])),
    ];
    for (key, values) in columns {
        assert_eq!(column(&calls.message(), key), values, "{key}");
    }
    assert_eq!(column(&console.get("/api/calls?server=acme&limit=1").await.message(), "outcome"), json!(["invalid"]));

    let totals = async |query: &str| {
        let points = &console.get(&format!("/api/history{query}")).await.message()["points"];
        ["calls", "failures"]
            .map(|key| points.as_array().unwrap().iter().filter_map(|it| it[key].as_u64()).sum::<u64>())
    };
    eventually("the history has every call", async || totals("").await == [3, 2]).await;
    assert_eq!((totals("?server=acme").await, totals("?server=held").await), ([2, 1], [0, 0]));
}
