//! Upstreams that are down, hang, restart or answer wrongly.

use serde_json::json;
use toolgate_tests::{Answer, FOREVER, Seen, World, assert_has, eventually, free_port, names};

use super::mock::{Era, MockMcp, error, listing, notification, response, result, said, stream};
use super::support::{in_front_of, open_server};

#[tokio::test]
async fn a_dead_or_hanging_upstream_leaves_the_others_working_and_joins_when_it_answers() {
    let (healthy, hanging) = (MockMcp::start(Era::Modern).await, MockMcp::start(Era::Modern).await);
    hanging.on("tools/list", |_| Answer::empty(200).after(FOREVER));
    let (_world, gateway) = in_front_of(&[
        json!({"mcp": format!("http://127.0.0.1:{}", free_port()), "prefix": "dead_"}),
        json!({"command": ["./absent"], "prefix": "absent_"}),
        hanging.source(json!({"prefix": "slow_", "timeout": "500ms"})),
        healthy.source(json!({})),
    ])
    .await;
    assert_eq!(names(&gateway.list("a").await), "echo wipe");
    gateway.call("a", "echo", json!({})).await.success();
    hanging.gives("tools/list", listing(&["one"]));
    eventually("its tools are listed", async || names(&gateway.list("a").await) == "echo slow_one wipe").await;

    hanging.on("tools/list", |_| Answer::hang_up());
    assert_eq!(names(&gateway.list("a").await), "echo slow_one wipe");
}

#[tokio::test]
async fn a_call_that_may_have_run_is_never_sent_again() {
    type Failure = fn(&Seen) -> Answer;
    let failures: [(Failure, &str); 11] = [
        (|_| Answer::hang_up(), "outcome is unknown"),
        (|_| stream(&[]), "outcome is unknown"),
        (|_| Answer::empty(200).after(FOREVER), "did not answer within 1s"),
        (|_| Answer::empty(500), "HTTP 500. The outcome is unknown"),
        (|_| Answer::empty(302).header("location", "/elsewhere"), "HTTP 302"),
        (|_| Answer::bytes("text/html", "<p>"), "outcome is unknown"),
        (|seen| result(seen, json!({"resultType": "task"})), "cannot be relayed"),
        (|seen| result(seen, json!({"content": "done"})), "is not an array"),
        (|seen| result(seen, json!({"padding": "x".repeat(9000)})), "over the limit of 8"),
        (|seen| error(seen, -32020, "Refused"), "error"),
        (|seen| error(seen, 4711, "Half of it was done").status(400), "Half of it was done"),
    ];
    for era in [Era::Modern, Era::Legacy, Era::Sessionless] {
        let (world, upstream) = (World::new().await, MockMcp::start(era).await);
        let servers = json!({"a": open_server(&[upstream.source(json!({"timeout": "1s"}))])});
        let gateway = world.gateway_with(servers, json!({"limits": {"upstream_reply": "8KiB"}})).await;
        for (failure, words) in failures {
            upstream.on("tools/call", failure);
            let reply = gateway.call("a", "wipe", json!({})).await;
            assert_has(&reply.body, words);
            assert!(reply.status == 200 && !reply.body.contains("127.0.0.1"), "{reply:?}");
            assert_eq!(upstream.take("tools/call").len(), 1, "{era:?}: {words}");
        }
    }
}

#[tokio::test]
async fn an_older_upstreams_own_codes_do_not_pass_for_those_of_the_protocol() {
    let upstream = MockMcp::start(Era::Legacy).await;
    upstream.on("tools/call", |seen| error(seen, -32021, "Out of stock"));
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    assert_eq!(gateway.call("a", "echo", json!({})).await.error(), (200, -32603));
}

#[tokio::test]
async fn a_stream_that_an_older_upstream_closes_is_resumed_from_its_last_event() {
    let upstream = MockMcp::start(Era::Legacy).await;
    let (answer, answers) = std::sync::mpsc::channel();
    upstream.on("tools/call", move |seen| {
        answer.send(stream(&[json!([notification("message", json!({})), response(seen, said("done"))])])).unwrap();
        Answer::bytes("text/event-stream", "id: first\nretry: 10\ndata:\n\n")
    });
    upstream.on("GET", move |seen| match seen.header("last-event-id") {
        Some("first") => Answer::bytes("text/event-stream", "id: second\n\n"),
        Some("second") => answers.recv().unwrap(),
        _ => Answer::empty(405),
    });
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    assert_eq!(gateway.call("a", "wipe", json!({})).await.success(), "done");
    upstream.take_one("tools/call");
}

#[tokio::test]
async fn a_call_finds_an_upstream_that_has_lost_its_session_or_changed_its_era() {
    let upstream = MockMcp::start(Era::Legacy).await;
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    for era in [Era::Legacy, Era::Modern, Era::Sessionless, Era::Modern, Era::Legacy, Era::Legacy] {
        upstream.restart_as(era);
        gateway.call("a", "echo", json!({})).await.success();
        upstream.take_one("tools/call");
    }
}

#[tokio::test]
async fn a_server_without_a_route_for_get_keeps_its_session() {
    let upstream = MockMcp::start(Era::Legacy).await;
    upstream.on("GET", |_| Answer::empty(404));
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let listen = gateway.rpc("a", "subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    let _listening = listen.events().await;
    gateway.call("a", "echo", json!({})).await.success();
    assert_eq!((upstream.take("GET").len(), upstream.take("initialize").len()), (1, 1));
}
