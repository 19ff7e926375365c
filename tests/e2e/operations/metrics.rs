//! The numbers on the admin listener.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;
use toolgate_tests::{Answer, World, get_order, metric_becomes, metrics, with_admin};

use super::support::*;

#[tokio::test]
async fn calls_are_counted_by_outcome_and_the_upstreams_time_is_kept_apart() {
    let world = World::new().await;
    let server = world.server(json!({"rate_limits": [{"per": "server", "requests": 3, "window": "1h"}]}));
    let gateway = world.gateway_with(json!({"a": server}), with_admin(json!({}))).await;
    let token = world.token("a", json!({}));
    let call = get_order(&gateway, "a").token(&token);
    slow_call(&world.api, call.clone(), Duration::from_secs(2)).await.await.unwrap().success();
    call.clone().await.success();
    world.api.answer(Answer::empty(500));
    let others = [gateway.call("a", "nothing", json!({})), gateway.call("a", "getOrder", json!({})), gateway.list("a")];
    for request in
        [call.clone(), call, get_order(&gateway, "a")].into_iter().chain(others.map(|other| other.token(&token)))
    {
        request.await;
    }

    let values = metrics(&gateway).await;
    let outcomes =
        [("ok", 2), ("error", 1), ("rate_limited", 1), ("unauthenticated", 1), ("unknown_tool", 1), ("invalid", 1)];
    for (outcome, count) in outcomes {
        assert_eq!(values[&format!(r#"calls_total{{server="a",outcome="{outcome}"}}"#)], f64::from(count), "{outcome}");
    }
    let expected = [
        ("gateway_duration_seconds_count", 7),
        ("upstream_duration_seconds_count", 3),
        (r#"tools{server="a"}"#, 5),
        (r#"skipped_operations{server="a"}"#, 0),
        (r#"calls_in_flight{server="a"}"#, 0),
        (r#"reloads_total{result="applied"}"#, 1),
        (r#"reloads_total{result="failed"}"#, 0),
        ("audit_dropped_total", 0),
    ];
    for (series, value) in expected {
        assert_eq!(values[series], f64::from(value), "{series}");
    }
    let upstream = values["upstream_duration_seconds_sum"];
    assert!(upstream >= 2.0 && (upstream - values[r#"upstream_seconds_total{server="a"}"#]).abs() < 0.001);
    let audited: f64 = gateway.audit(7).await.iter().map(|record| record["duration_ms"].as_f64().unwrap() / 1e3).sum();
    assert!((values["gateway_duration_seconds_sum"] + upstream - audited).abs() < 0.001);
    assert_eq!(gateway.get("/metrics").await.status, 404);
}

#[tokio::test]
async fn no_caller_can_add_a_series() {
    let world = World::new().await;
    let gateway = world.gateway_with(json!({"a": world.server(json!({}))}), with_admin(json!({}))).await;
    let series_after_calls_by = async |name: String, status: u16| {
        world.api.answer(Answer::empty(status));
        let token = world.token("a", json!({"sub": name}));
        let requests = [
            gateway.call("a", "getOrder", json!({"tenant": name, "id": 1})),
            gateway.call("a", &name, json!({})),
            gateway.rpc("a", &name, json!({})),
            get_order(&gateway, "a").revision(&name),
            get_order(&gateway, &name),
        ];
        for request in requests {
            request.clone().token(&name).await;
            request.token(&token).header("user-agent", &name).await;
        }
        metrics(&gateway).await.into_keys().collect::<BTreeSet<_>>()
    };
    let first = series_after_calls_by("name0".into(), 400).await;
    for round in 1..10 {
        assert_eq!(series_after_calls_by(format!("name{round}"), 400 + round).await, first);
    }
}

#[tokio::test]
async fn counts_outlive_a_change_of_their_server_and_go_with_it() {
    let world = World::new().await;
    let gateway = open_gateway(&world, json!({})).await;
    get_order(&gateway, "a").await.success();
    let one_tool = world.open_server(json!({"include": {"names": ["getOrder"]}}));
    gateway.rewrite_config(world.config(json!({"a": one_tool}), with_admin(json!({}))));
    metric_becomes(&gateway, r#"reloads_total{result="applied"}"#, 2.0).await;
    let values = metrics(&gateway).await;
    assert_eq!([values[r#"tools{server="a"}"#], values[r#"calls_total{server="a",outcome="ok"}"#]], [1.0, 1.0]);

    gateway.rewrite_config(world.config(json!({}), with_admin(json!({}))));
    metric_becomes(&gateway, r#"reloads_total{result="applied"}"#, 3.0).await;
    assert!(!metrics(&gateway).await.keys().any(|series| series.contains("server=")));
}

#[tokio::test]
async fn the_manual_names_every_metric() {
    let world = World::new().await;
    let gateway = open_gateway(&world, json!({})).await;
    get_order(&gateway, "a").await.success();
    for series in metrics(&gateway).await.into_keys() {
        let name = series.split('{').next().unwrap();
        let name = ["_bucket", "_sum", "_count"].iter().find_map(|part| name.strip_suffix(part)).unwrap_or(name);
        assert!(
            include_str!("../../../docs/reference/operations.md").contains(&format!("`toolgate_{name}`")),
            "{name}"
        );
    }
}
