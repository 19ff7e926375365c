//! Redirects, codings, framings and HTTP+SSE, as upstreams over HTTP have them.

use serde_json::json;
use toolgate_tests::{Answer, FOREVER, Gateway, MockApi, World, assert_has};

use super::mock::{Era, MockMcp, notification, response, result, said};
use super::support::{in_front_of, open_server, start_server};

#[tokio::test]
async fn a_307_or_308_is_followed_within_the_origin_and_no_further() {
    let (upstream, elsewhere) = (MockMcp::start(Era::Modern).await, MockApi::start().await);
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    upstream.on("tools/call", |seen| match &*seen.target {
        "/" => Answer::empty(307).header("location", "/mcp"),
        "/mcp" => Answer::empty(308).header("location", "mcp/"),
        _ => result(seen, said(&seen.target)),
    });
    assert_eq!(gateway.call("a", "echo", json!({})).await.success(), "/mcp/");

    for location in [elsewhere.url.clone(), "/again".to_owned()] {
        upstream.on("tools/call", move |_| Answer::empty(307).header("location", &location));
        assert_has(&gateway.call("a", "echo", json!({})).await.failure(), "HTTP 307");
    }
    assert_eq!(elsewhere.count(), 0);
}

#[tokio::test]
async fn no_coding_is_asked_for_and_a_stream_that_has_one_anyway_is_named() {
    let upstream = MockMcp::start(Era::Modern).await;
    upstream.on("tools/call", |_| Answer::bytes("text/event-stream", "x").header("content-encoding", "gzip"));
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    assert_has(&gateway.call("a", "echo", json!({})).await.failure(), "`gzip`");
    assert_eq!(upstream.take_one("tools/call").header("accept-encoding"), Some("identity"));
}

#[tokio::test]
async fn a_reply_of_json_may_have_a_message_on_each_line() {
    let upstream = MockMcp::start(Era::Modern).await;
    upstream.on("tools/call", |seen| {
        let lines = format!("{}\n{}", notification("message", json!({})), response(seen, said("done")));
        Answer::bytes("application/json", lines)
    });
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    assert_eq!(gateway.call("a", "echo", json!({})).await.success(), "done");
}

#[tokio::test]
async fn listening_is_acknowledged_while_the_upstream_is_silent_and_what_was_missed_is_announced() {
    let upstream = MockMcp::start(Era::Modern).await;
    upstream.on("subscriptions/listen", |_| Answer::empty(200).after(FOREVER));
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let listen = gateway.rpc("a", "subscriptions/listen", json!({"notifications": {"promptsListChanged": true}}));
    let mut events = listen.events().await;
    assert_eq!(events.next().await["params"]["notifications"], json!({"promptsListChanged": true}));
    // Only an acknowledgement that did not wait for the upstream is followed by this.
    assert_eq!(events.next().await["method"], "notifications/prompts/list_changed");
}

#[tokio::test]
async fn an_sse_endpoint_of_another_origin_is_sent_nothing() {
    let (upstream, elsewhere) = (MockApi::start().await, MockApi::start().await);
    let events = format!("event: hello\ndata: /decoy\n\nevent: endpoint\ndata: {}/messages\n\n", elsewhere.url);
    upstream.answer_with(move |seen| match &*seen.method {
        "GET" => Answer::bytes("text/event-stream", events.clone()),
        _ => Answer::empty(405),
    });
    let (_world, mut gateway) = in_front_of(&[json!({"mcp": upstream.url})]).await;
    gateway.log_with("an HTTP+SSE endpoint outside its own origin").await;
    assert_eq!(elsewhere.count(), 0);
}

#[tokio::test]
#[ignore = "needs node"]
async fn over_sse_secrets_are_masked_and_a_reply_over_the_limit_costs_only_its_stream() {
    let (world, (_server, url)) = (World::new().await, start_server("sdk1_sse.ts", 0).await);
    let source = json!({"mcp": url, "credential": {"bearer": {"env": "KEY"}}});
    let config = world.config(json!({"a": open_server(&[source])}), json!({"limits": {"upstream_reply": "8KiB"}}));
    let gateway = Gateway::start(world.folder(), config, &[("KEY", "a-long-secret")]).await;
    let echo = |text: &str| gateway.call("a", "echo", json!({"text": text}));
    assert_has(&echo(&"x".repeat(9000)).await.failure(), "over the limit of 8");
    assert_eq!(echo("a-long-secret").await.success(), "[secret]");
}
