//! Finding an upstream's revision, and pinning it.

use serde_json::json;
use toolgate_tests::{Answer, FOREVER, Gateway, LEGACY, MODERN, Seen, World, assert_has, eventually, names};

use super::mock::{Era, MockMcp, error, params, result};
use super::support::{in_front_of, open_server};

async fn is_served(gateway: &Gateway) {
    eventually("its tools are listed", async || names(&gateway.list("a").await) == "echo wipe").await;
}

/// The revision in which a call reaches the upstream.
async fn revision_of_call(gateway: &Gateway, upstream: &MockMcp) -> String {
    gateway.call("a", "echo", json!({})).await.success();
    upstream.take_one("tools/call").header("mcp-protocol-version").unwrap().to_owned()
}

#[tokio::test]
async fn any_answer_to_the_probe_or_none_is_followed_by_initialize() {
    let answers: [fn(&Seen) -> Answer; 10] = [
        |_| Answer::empty(202),
        |_| Answer::empty(401),
        |_| Answer::empty(403),
        |_| Answer::empty(429),
        |_| Answer::empty(500),
        |_| Answer::bytes("text/html", "<p>"),
        |_| Answer::hang_up(),
        |_| Answer::empty(200).after(FOREVER),
        |seen| error(seen, -32603, "Missing handler"),
        |seen| result(seen, json!({})),
    ];
    for answer in answers {
        let upstream = MockMcp::start(Era::Both).await;
        upstream.on("server/discover", answer);
        let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
        is_served(&gateway).await;
        assert_eq!(revision_of_call(&gateway, &upstream).await, LEGACY);
    }
}

#[tokio::test]
async fn a_probe_that_fails_for_a_while_does_not_decide_the_era() {
    for era in [Era::Modern, Era::Both] {
        let upstream = MockMcp::start(era).await;
        upstream.on("server/discover", |_| Answer::empty(503));
        let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
        gateway.list("a").await;
        upstream.gives("server/discover", json!({"supportedVersions": [MODERN]}));
        is_served(&gateway).await;
        eventually("it is modern", async || revision_of_call(&gateway, &upstream).await == MODERN).await;
        eventually("no session is left", async || era == Era::Modern || upstream.has_seen("DELETE")).await;
    }
}

#[tokio::test]
async fn a_modern_upstream_that_is_slow_to_answer_the_probe_is_waited_for() {
    let upstream = MockMcp::start(Era::Modern).await;
    let delay = std::time::Duration::from_millis(2500);
    upstream.on("server/discover", move |seen| result(seen, json!({"supportedVersions": [MODERN]})).after(delay));
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    is_served(&gateway).await;
    upstream.take_one("server/discover");
}

#[tokio::test]
async fn a_pinned_revision_is_offered_without_a_probe() {
    let upstream = MockMcp::start(Era::Both).await;
    upstream.on("initialize", |seen| {
        result(seen, json!({"protocolVersion": params(seen)["protocolVersion"]})).header("mcp-session-id", "1")
    });
    let (_world, gateway) = in_front_of(&[upstream.source(json!({"revision": "2025-03-26"}))]).await;
    assert_eq!(revision_of_call(&gateway, &upstream).await, "2025-03-26");
    assert!(!upstream.has_seen("server/discover"));
}

#[tokio::test]
async fn an_upstream_without_the_pinned_revision_is_not_served() {
    for (era, revision) in [(Era::Legacy, MODERN), (Era::Legacy, "2025-06-18")] {
        let upstream = MockMcp::start(era).await;
        let (_world, mut gateway) = in_front_of(&[upstream.source(json!({"revision": revision}))]).await;
        gateway.log_with(&format!("does not speak {revision}")).await;
        assert_eq!(names(&gateway.list("a").await), "");
    }
}

#[tokio::test]
async fn a_revision_must_be_known_and_is_only_for_an_mcp_server() {
    let world = World::new().await;
    let cases = [
        (json!({"mcp": world.api.url, "revision": "2025"}), LEGACY),
        (world.source(json!({"revision": LEGACY})), "only for a source with `mcp` or `command`"),
    ];
    for (source, words) in cases {
        let config = world.config(json!({"a": open_server(&[source])}), json!({}));
        assert_has(&format!("{:?}", world.run(&config, "check", &[]).await), words);
    }
}
