//! Trace context on its way to the API, and spans on theirs to a collector.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, MockApi, World, eventually, get_order, merged};

use super::support::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";

fn traceparent(flags: &str) -> String {
    format!("00-{TRACE}-{CALLER}-{flags}")
}

/// A protobuf message, read as far as these tests need.
#[derive(Clone, Default)]
struct Message(Vec<u8>);

impl Message {
    /// The contents of each field with this number. An integer is given as its lowest byte.
    fn all(&self, number: u64) -> Vec<Self> {
        fn varint(rest: &mut &[u8]) -> u64 {
            let length = rest.iter().position(|byte| *byte < 0x80).unwrap() + 1;
            rest.split_off(..length).unwrap().iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f))
        }
        let mut rest = &self.0[..];
        let mut found = Vec::new();
        while !rest.is_empty() {
            let key = varint(&mut rest);
            let length = match key & 7 {
                1 => 8,
                2 => varint(&mut rest) as usize,
                5 => 4,
                _ => 0,
            };
            let content =
                if key & 7 == 0 { vec![varint(&mut rest) as u8] } else { rest.split_off(..length).unwrap().into() };
            if key >> 3 == number {
                found.push(Self(content));
            }
        }
        found
    }

    fn one(&self, number: u64) -> Self {
        self.all(number).pop().unwrap_or_default()
    }

    fn text(&self) -> String {
        String::from_utf8(self.0.clone()).unwrap()
    }

    fn hex(&self) -> String {
        toolgate_core::crypto::hex(&self.0)
    }

    /// The attributes that are text.
    fn attributes(&self, number: u64) -> Value {
        self.all(number).iter().map(|pair| (pair.one(1).text(), pair.one(2).one(1).text())).collect()
    }
}

/// Stops the gateway, which sends what it has left, and returns the spans in the order in which they ended.
async fn spans(mut gateway: Gateway, collector: &MockApi) -> Vec<Value> {
    stop(&mut gateway).await;
    let mut spans = Vec::new();
    for export in collector.take() {
        assert_eq!((&*export.target, export.header("content-type")), ("/v1/traces", Some("application/x-protobuf")));
        let of_resource = Message(export.body.to_vec()).one(1);
        spans.extend(of_resource.one(2).all(2).iter().map(|span| {
            let span = json!({
                "service": of_resource.one(1).attributes(1)["service.name"], "key": export.header("x-key"),
                "trace": span.one(1).hex(), "id": span.one(2).hex(), "parent": span.one(4).hex(),
                "name": span.one(5).text(), "attributes": span.attributes(9), "failed": span.one(15).one(3).0 == [2],
            });
            merged(span, json!({"team": of_resource.one(1).attributes(1)["team"]}))
        }));
    }
    spans
}

async fn traced(changes: Value) -> (World, MockApi, Gateway) {
    traced_with(changes, &[]).await
}

async fn traced_with(changes: Value, variables: &[(&str, &str)]) -> (World, MockApi, Gateway) {
    let world = World::new().await;
    let collector = MockApi::start().await;
    collector.answer(Answer::empty(200));
    let limits = json!({"rate_limits": [{"per": "server", "requests": 1, "window": "1h"}]});
    let servers = json!({"a": world.open_server(json!({})), "limited": merged(world.open_server(json!({})), limits)});
    let config = world.config(servers, json!({"tracing": merged(json!({"otlp_url": collector.url}), changes)}));
    let gateway = Gateway::start(world.folder(), config, variables).await;
    (world, collector, gateway)
}

#[tokio::test]
async fn the_callers_trace_runs_through_two_spans_to_the_api() {
    let (world, collector, gateway) = traced(json!({"service_name": "edge", "headers": {"x-key": "k"}})).await;
    world.api.answer(Answer::empty(500));
    get_order(&gateway, "a").header("traceparent", &traceparent("01")).header("tracestate", "v=1").await.failure();
    assert_eq!(gateway.audit(1).await[0]["trace_id"], TRACE);

    let [upstream, call] = &spans(gateway, &collector).await[..] else { panic!("there are not two spans") };
    let attributes = json!({
        "gen_ai.tool.name": "getOrder", "mcp.method.name": "tools/call", "toolgate.server": "a", "toolgate.outcome": "error",
        "gen_ai.operation.name": "execute_tool", "error.type": "tool_error",
    });
    let common = json!({"service": "edge", "key": "k", "trace": TRACE, "failed": true});
    let expected = json!({"id": call["id"], "parent": CALLER, "name": "tools/call getOrder", "attributes": attributes});
    assert_eq!(*call, merged(common.clone(), expected));
    assert_eq!(*upstream, merged(merged(upstream.clone(), common), json!({"parent": call["id"], "name": "upstream"})));
    assert_eq!(upstream["attributes"]["error.type"], "500");
    let seen = world.api.take_one();
    assert_eq!(seen.header("traceparent").unwrap(), format!("00-{TRACE}-{}-01", upstream["id"].as_str().unwrap()));
    assert_eq!(seen.header("tracestate"), Some("v=1"));
}

#[tokio::test]
async fn a_call_without_a_trace_starts_one_and_a_made_up_name_is_not_exported() {
    let (_world, collector, gateway) = traced(json!({})).await;
    gateway.call("a", "madeUp", json!({})).await;
    let record = gateway.audit(1).await.remove(0);
    let [span] = &spans(gateway, &collector).await[..] else { panic!("there is not one span") };
    let expected = json!({"service": "toolgate", "trace": record["trace_id"], "parent": "", "name": "tools/call", "failed": false});
    assert_eq!(*span, merged(span.clone(), expected));
    assert!(!span.to_string().contains("madeUp"));
}

#[tokio::test]
async fn the_callers_choice_of_sampling_holds_and_the_share_is_for_the_rest() {
    for (share, flags, exported) in [(0, None, 0), (0, Some("01"), 2), (1, Some("00"), 0)] {
        let (world, collector, gateway) = traced(json!({"sample": share})).await;
        let call = flags.iter().fold(get_order(&gateway, "a"), |call, it| call.header("traceparent", &traceparent(it)));
        call.await.success();
        assert_eq!(spans(gateway, &collector).await.len(), exported, "{share} {flags:?}");
        assert!(world.api.take_one().header("traceparent").unwrap().ends_with(flags.unwrap_or("00")));
    }
}

#[tokio::test]
async fn without_a_collector_well_formed_context_is_passed_on_as_it_came() {
    let world = World::new().await;
    let gateway = open_gateway(&world, json!({})).await;
    let call = get_order(&gateway, "a");
    let parent = traceparent("01");
    let cases = [
        (call.clone().header("traceparent", &parent), Some(&*parent)),
        (
            call.clone().header("traceparent", &traceparent("00")).param("_meta", json!({"traceparent": parent})),
            Some(&parent),
        ),
        (call.clone().header("traceparent", &parent.to_uppercase()), None),
        (call, None),
    ];
    for (call, expected) in cases {
        call.await.success();
        assert_eq!(world.api.take_one().header("traceparent"), expected);
    }
}

#[tokio::test]
async fn a_collectors_outage_fails_no_call_and_is_reported_once() {
    let (_world, collector, mut gateway) = traced(json!({})).await;
    collector.answer(Answer::empty(400));
    let call = get_order(&gateway, "a");
    eventually("two batches are refused", async || {
        call.clone().await.success();
        collector.count() >= 2
    })
    .await;
    collector.answer(Answer::empty(200));
    call.await.success();
    let log = gateway.log_with("the collector takes traces again").await;
    assert_eq!((log.matches("the collector takes no traces").count(), log.contains("ERROR")), (1, false), "{log}");
}

#[tokio::test]
async fn a_span_has_an_error_type_if_and_only_if_it_failed() {
    let (_world, collector, gateway) = traced(json!({})).await;
    gateway.call("a", "getOrder", json!({})).await.failure();
    get_order(&gateway, "limited").await.success();
    assert_eq!(get_order(&gateway, "limited").await.status, 429);
    let mut calls = spans(gateway, &collector).await;
    calls.retain(|span| span["name"] != "upstream");
    calls.sort_by_key(|span| span["attributes"]["toolgate.outcome"].to_string());
    let found: Value = calls.iter().map(|span| json!([span["attributes"]["error.type"], span["failed"]])).collect();
    assert_eq!(found, json!([["tool_error", true], [null, false], ["rate_limited", true]]));
}

#[tokio::test]
async fn the_resource_is_named_by_the_file_and_then_by_the_variables() {
    let attributes = "service.name=listed, team = a%2Cb%20c";
    for (config, name, attributes, expected) in [
        (json!({"service_name": "file"}), "named", attributes, json!(["file", "a,b c"])),
        (json!({}), "named", attributes, json!(["named", "a,b c"])),
        (json!({}), "", attributes, json!(["listed", "a,b c"])),
        (json!({}), "", "team=a,broken", json!(["toolgate", null])),
    ] {
        let variables = [("OTEL_SERVICE_NAME", name), ("OTEL_RESOURCE_ATTRIBUTES", attributes)];
        let (_world, collector, gateway) = traced_with(config, &variables).await;
        get_order(&gateway, "a").await.success();
        let span = spans(gateway, &collector).await.remove(0);
        assert_eq!(json!([span["service"], span["team"]]), expected);
    }
}

#[tokio::test]
async fn the_variables_choose_a_sampler_unless_the_file_does() {
    // Whether a call is traced that has no parent, a sampled one, and one that is not sampled.
    for (config, sampler, argument, expected, warning) in [
        (json!({}), "always_on", "", [true, true, true], None),
        (json!({}), "ALWAYS_OFF", "", [false, false, false], None),
        (json!({}), "traceidratio", "0", [false, false, false], None),
        (json!({}), "parentbased_always_off", "", [false, true, false], None),
        (json!({}), "parentbased_traceidratio", "0.0", [false, true, false], None),
        (json!({}), "parentbased_traceidratio", "-1", [true, true, false], Some("OTEL_TRACES_SAMPLER_ARG is ignored")),
        (json!({}), "xray", "0", [true, true, false], Some("OTEL_TRACES_SAMPLER is ignored")),
        (json!({}), "", "0", [true, true, false], None),
        (json!({"sample": 1}), "always_off", "", [true, true, false], None),
    ] {
        let variables = [("OTEL_TRACES_SAMPLER", sampler), ("OTEL_TRACES_SAMPLER_ARG", argument)];
        let (world, collector, mut gateway) = traced_with(config, &variables).await;
        for (parent, is_traced) in [String::new(), traceparent("01"), traceparent("00")].iter().zip(expected) {
            get_order(&gateway, "a").header("traceparent", parent).await.success();
            assert_eq!(world.api.take_one().header("traceparent").unwrap().ends_with("01"), is_traced, "{variables:?}");
        }
        if let Some(warning) = warning {
            gateway.log_with(warning).await;
        }
        assert_eq!(spans(gateway, &collector).await.len(), 2 * expected.iter().filter(|it| **it).count());
    }
}

#[tokio::test]
async fn a_disabled_sdk_exports_nothing_and_still_passes_the_context_on() {
    for (value, exported) in [("True", 0), ("false", 2), ("1", 2)] {
        let (world, collector, gateway) = traced_with(json!({"sample": 1}), &[("OTEL_SDK_DISABLED", value)]).await;
        get_order(&gateway, "a").header("traceparent", &traceparent("01")).await.success();
        assert!(world.api.take_one().header("traceparent").unwrap().contains(TRACE));
        assert_eq!(spans(gateway, &collector).await.len(), exported, "{value}");
    }
}
