//! Specs that come from a URL are polled, and outlast their hosts.

use serde_json::{Value, json};
use toolgate_tests::{
    Answer, FOREVER, Gateway, MockApi, World, eventually, get_order, metric_becomes, serves, with_admin,
};

use super::support::*;

fn document(names: &[&str]) -> Answer {
    Answer::bytes("application/json", spec(names))
}

/// `a` has its spec at `host`, and `local` has a file.
async fn gateway(world: &World, host: &MockApi, refresh: &str) -> Gateway {
    let remote = world.open_server(json!({"openapi": format!("{}/spec.json", host.url), "refresh": refresh}));
    world.gateway_with(json!({"a": remote, "local": world.open_server(json!({}))}), with_admin(json!({}))).await
}

/// Waits for some more polls, which must rebuild nothing.
async fn assert_polls_change_nothing(gateway: &Gateway, host: &MockApi) {
    let builds = || gateway.log().matches("the configuration is in force").count();
    let before = builds();
    let polls = host.count();
    eventually("the spec is polled", async || host.count() >= polls + 8).await;
    // The line of the last real change may not have been written at first.
    assert!(builds() <= before + 1, "{}", gateway.log());
}

#[tokio::test]
async fn a_spec_is_polled_with_the_validators_that_it_came_with() {
    let validators = [
        ("etag", "if-none-match", ["\"1\"", "\"2\""]),
        ("last-modified", "if-modified-since", ["Mon, 01 Jun 2026 00:00:00 GMT", "Tue, 02 Jun 2026 00:00:00 GMT"]),
    ];
    for (given, asked, [first, second]) in validators {
        let world = World::new().await;
        let host = MockApi::start().await;
        let publish = |version: &'static str, tool: &'static str| {
            host.answer_with(move |seen| {
                if seen.header(asked) == Some(version) {
                    Answer::empty(304)
                } else {
                    document(&[tool]).header(given, version)
                }
            });
        };
        publish(first, "one");
        let gateway = gateway(&world, &host, "100ms").await;
        assert_polls_change_nothing(&gateway, &host).await;
        let seen = host.take();
        assert_eq!(seen[0].header(asked), None);
        assert!(seen[1..].iter().all(|poll| poll.header(asked) == Some(first)), "{seen:?}");

        publish(second, "two");
        serves(&gateway, "a", &["two"]).await;
        eventually("the new validator is sent", async || {
            host.take().iter().any(|poll| poll.header(asked) == Some(second))
        })
        .await;
    }
}

#[tokio::test]
async fn a_missing_reference_rebuilds_nothing_until_it_appears() {
    let world = World::new().await;
    let host = MockApi::start().await;
    let mut root: Value = serde_json::from_str(&spec(&["one"])).unwrap();
    root["paths"]["/part"] = json!({"$ref": "part.json"});
    let publish = |part: Answer| {
        let root = Answer::json(root.clone());
        host.answer_with(move |seen| if seen.target == "/spec.json" { root.clone() } else { part.clone() });
    };
    publish(Answer::empty(404));
    let gateway = gateway(&world, &host, "100ms").await;
    serves(&gateway, "a", &["one"]).await;
    assert_polls_change_nothing(&gateway, &host).await;

    for name in ["part", "renamed"] {
        publish(Answer::json(json!({"get": {"operationId": name, "responses": {}}})));
        serves(&gateway, "a", &["one", name]).await;
    }
}

#[tokio::test]
async fn a_host_that_is_down_at_start_affects_only_its_own_server_and_is_tried_again() {
    let world = World::new().await;
    let host = MockApi::start().await;
    host.answer(Answer::hang_up());
    let mut gateway = gateway(&world, &host, "1h").await;
    gateway.log_with("the server is not served").await;
    assert_eq!((gateway.list("a").await.status, gateway.list("local").await.status), (503, 200));

    host.take();
    eventually("it is tried again in vain", async || host.count() > 0).await;
    host.answer(document(&["one"]));
    serves(&gateway, "a", &["one"]).await;
}

#[tokio::test]
async fn a_host_that_fails_later_leaves_the_last_good_spec() {
    let world = World::new().await;
    let host = MockApi::start().await;
    host.answer(document(&["one"]));
    let gateway = gateway(&world, &host, "100ms").await;
    let sign_in_page = Answer::bytes("text/html", "<html>Sign in</html>");
    for failure in [Answer::hang_up(), Answer::empty(500), Answer::empty(404), Answer::empty(200), sign_in_page] {
        host.answer(failure);
        metric_becomes(&gateway, r#"server_stale{server="a"}"#, 1.0).await;
        gateway.call("a", "one", json!({})).await.success();
        host.answer(document(&["one"]));
        metric_becomes(&gateway, r#"server_stale{server="a"}"#, 0.0).await;
    }
}

#[tokio::test]
async fn sighup_fetches_at_once() {
    let world = World::new().await;
    let host = MockApi::start().await;
    host.answer(document(&["one"]));
    let gateway = gateway(&world, &host, "1h").await;
    host.answer(document(&["two"]));
    gateway.signal("HUP");
    serves(&gateway, "a", &["two"]).await;
    assert_eq!(host.count(), 2);
}

#[tokio::test]
async fn readiness_waits_for_a_host_that_hangs_while_other_servers_answer() {
    let world = World::new().await;
    let host = MockApi::start().await;
    host.answer(document(&["one"]).after(FOREVER));
    let local = world.open_server(json!({}));
    let config = |servers| world.config(servers, json!({"listen": "127.0.0.1:0"})).to_string();
    world.write("toolgate.yaml", config(json!({"a": world.open_server(json!({"openapi": host.url})), "local": local})));
    let gateway = Gateway::launch(world.folder(), &["serve", "--config", "toolgate.yaml"], &[]).await;
    get_order(&gateway, "local").await.success();
    assert_eq!((gateway.get("/healthz").await.status, gateway.get("/readyz").await.status), (200, 503));

    world.write("toolgate.yaml", config(json!({"local": local})));
    eventually("it is ready", async || gateway.get("/readyz").await.status == 200).await;
}
