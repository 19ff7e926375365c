//! Rate limits, the cap on calls in flight, and the rest that a failing upstream gets.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_tests::{Answer, FOREVER, World, eventually, get_order, merged, metrics, with_admin};

use super::support::*;

fn limited(world: &World, limits: Value) -> Value {
    merged(world.open_server(json!({})), json!({"rate_limits": limits}))
}

#[tokio::test]
async fn each_caller_has_a_share_and_a_refused_call_uses_none_of_the_servers() {
    let world = World::new().await;
    let limits =
        [("caller", 2), ("server", 5)].map(|(per, uses)| json!({"per": per, "requests": uses, "window": "1h"}));
    let server = world.server(json!({"rate_limits": limits}));
    let gateway = world.gateway(json!({"a": server, "b": server})).await;
    // Each token is new: a caller is who the token names.
    let call = |server, who| {
        get_order(&gateway, server).token(&world.token(server, json!({"sub": who, "jti": fastrand::u32(..)})))
    };
    let cases = [
        ("a", "ann", [200, 200, 429]),
        ("a", "bob", [200, 200, 429]),
        ("a", "cy", [200, 429, 429]),
        ("b", "ann", [200, 200, 429]),
    ];
    for (server, who, statuses) in cases {
        for status in statuses {
            assert_eq!(call(server, who).await.status, status, "{who} at {server}");
        }
    }
    assert_eq!(world.api.count(), 7);
    let wait: u32 = call("a", "ann").await.header("retry-after").parse().unwrap();
    assert!((3000..=3600).contains(&wait), "{wait}");
}

#[tokio::test]
async fn a_limit_counts_only_valid_calls_of_the_tools_that_it_selects() {
    let world = World::new().await;
    let limit = json!([{"per": "server", "requests": 1, "window": "1h", "tools": {"methods": ["DELETE"]}}]);
    let gateway = world.gateway(json!({"a": limited(&world, limit)})).await;
    let delete = |id: Value| gateway.call("a", "deleteOrder", json!({"tenant": "t", "id": id}));

    get_order(&gateway, "a").await.success();
    delete(json!("not a number")).await.failure();
    delete(json!(1)).await.success();
    assert_eq!(delete(json!(2)).await.status, 429);
    get_order(&gateway, "a").await.success();
    assert_eq!(gateway.list("a").await.status, 200);
}

#[tokio::test]
async fn a_limit_is_exact_under_concurrent_calls_and_ends_with_its_window() {
    let world = World::new().await;
    let limit = |requests, window| limited(&world, json!([{"per": "server", "requests": requests, "window": window}]));
    let gateway =
        world.gateway_with(json!({"a": limit(10, "1h"), "b": limit(1, "500ms")}), json!({"workers": 4})).await;
    let replies = join_all((0..40).map(|_| get_order(&gateway, "a").into_future())).await;
    assert_eq!((replies.iter().filter(|reply| reply.status == 429).count(), world.api.count()), (30, 10));

    answers(get_order(&gateway, "b"), 429).await;
    answers(get_order(&gateway, "b"), 200).await;
}

#[tokio::test]
async fn a_full_server_refuses_until_a_caller_leaves_and_others_are_unaffected() {
    let world = World::new().await;
    let server = world.open_server(json!({"timeout": "1h"}));
    let settings = with_admin(json!({"limits": {"calls_in_flight": 2}}));
    let gateway = world.gateway_with(json!({"a": server, "b": server}), settings).await;
    let call = get_order(&gateway, "a");
    let running =
        [slow_call(&world.api, call.clone(), FOREVER).await, slow_call(&world.api, call.clone(), FOREVER).await];

    let refusal = call.clone().await;
    assert_eq!((refusal.status, refusal.header("retry-after")), (429, "1"));
    assert_eq!(metrics(&gateway).await[r#"calls_in_flight{server="a"}"#], 2.0);
    assert_eq!(gateway.list("a").await.status, 200);
    get_order(&gateway, "b").await.success();

    running[0].abort();
    answers(call, 200).await;
    assert_eq!(metrics(&gateway).await[r#"calls_total{server="a",outcome="cancelled"}"#], 1.0);
}

#[tokio::test]
async fn an_upstream_that_keeps_failing_gets_a_rest_and_then_a_trial() {
    let world = World::new().await;
    let mut gateway =
        world.gateway(json!({"a": world.open_server(json!({})), "b": world.open_server(json!({}))})).await;
    let call = get_order(&gateway, "a");
    let fail = async |status: u16, times: usize| {
        world.api.answer(Answer::empty(status));
        for _ in 0..times {
            assert!(call.clone().await.failure().contains(&status.to_string()));
        }
    };
    // Any other answer starts the count again, and bad arguments can cause any number of 500s.
    for (status, times) in [(503, 9), (404, 1), (502, 9), (500, 12), (504, 10)] {
        fail(status, times).await;
    }
    world.api.take();
    world.api.answer(Answer::json(json!({})));
    assert!(call.clone().await.failure().contains("its circuit breaker is open. Nothing was sent."));
    assert_eq!(world.api.count(), 0);
    get_order(&gateway, "b").await.success();

    eventually("a trial succeeds", async || call.clone().await.result()["isError"] != true).await;
    call.await.success();
    gateway.log_with("the upstream answers again").await;
}
