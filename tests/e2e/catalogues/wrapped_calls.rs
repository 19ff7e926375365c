//! A call through `call_read_tool` or `call_write_tool` is governed like a direct one.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, MODERN, Rpc, World, merged};

use super::support::*;

struct Scene {
    world: World,
    gateway: Gateway,
}

impl Scene {
    async fn with(rules: Value) -> Self {
        let world = World::new().await;
        let server = world.server(merged(json!({"listing": "search"}), rules));
        Self { gateway: world.gateway(json!({"a": server})).await, world }
    }

    fn call(&self, tool: &str, arguments: Value) -> Rpc {
        self.gateway.call("a", tool, arguments).token(&self.world.token("a", json!({"sub": "ann", "tenant": "own"})))
    }

    fn read(&self, name: &str, arguments: Value) -> Rpc {
        self.call("call_read_tool", json!({"name": name, "arguments": arguments}))
    }

    fn write(&self, name: &str, arguments: Value) -> Rpc {
        self.call("call_write_tool", json!({"name": name, "arguments": arguments}))
    }
}

#[tokio::test]
async fn rules_decide_and_the_audit_log_names_the_tool_itself() {
    for revision in [MODERN, LEGACY] {
        let scene = Scene::with(json!({
            "allow": [{"tools": {"names": ["getOrder", "refundOrder"]}}, {"tools": {"methods": ["DELETE"]}, "scopes": ["admin"]}],
            "deny": [{"tools": {"names": ["refundOrder"]}, "when": "args.body.amount > 500"}],
        }))
        .await;
        scene.call("search_tools", json!({"query": "refund"})).revision(revision).await.success();
        scene.read("getOrder", order()).revision(revision).await.success();
        assert_eq!(scene.world.api.take_one().target, "/tenants/acme/orders/7");
        scene.write("refundOrder", refund(500)).revision(revision).await.success();
        assert_eq!(scene.world.api.take_one().json(), json!({"amount": 500}));
        for (call, why) in [
            (scene.read("refundOrder", refund(1)), "Call it with call_write_tool"),
            (scene.write("refundOrder", refund(501)), "A rule forbids it"),
            (scene.read("getOrder", json!({"tenant": "acme"})), "`id` is required"),
            (scene.read("listOrders", json!({})), "There is no tool"),
        ] {
            assert_has(&call.revision(revision).await.failure(), why);
        }
        let challenged = scene.write("deleteOrder", order()).revision(revision).await;
        assert_eq!(challenged.status, 403);
        assert_has(challenged.header("www-authenticate"), r#"scope="admin""#);
        assert_eq!(scene.world.api.count(), 0);

        let audit = scene.gateway.audit(8).await;
        let lines: Value = audit.iter().map(|line| json!([line["tool"], line["outcome"]])).collect();
        let expected = json!([
            ["search_tools", "ok"],
            ["getOrder", "ok"],
            ["refundOrder", "ok"],
            ["refundOrder", "invalid"],
            ["refundOrder", "forbidden"],
            ["getOrder", "invalid"],
            ["listOrders", "forbidden"],
            ["deleteOrder", "insufficient_scope"],
        ]);
        assert_eq!((lines, &audit[4]["rule"], &audit[4]["subject"]), (expected, &json!("deny[0]"), &json!("ann")));
    }
}

#[tokio::test]
async fn bindings_are_filled_and_cannot_be_overridden() {
    let world = World::new().await;
    let source = world.source(json!({"bind": {"tenant": {"claim": "tenant"}}}));
    let gateway = world.gateway(json!({"a": world.server(json!({"listing": "search", "sources": [source]}))})).await;
    let scene = Scene { world, gateway };
    assert!(!scene.call("describe_tool", json!({"name": "getOrder"})).await.success().contains("\"tenant\""));
    for revision in [MODERN, LEGACY] {
        scene.read("getOrder", json!({"id": 7})).revision(revision).await.success();
        for arguments in [order(), order().to_string().into()] {
            assert_has(&scene.read("getOrder", arguments).revision(revision).await.failure(), "tenant");
        }
        assert_eq!(scene.world.api.take_one().target, "/tenants/own/orders/7");
    }
}

#[tokio::test]
async fn one_rate_limit_counts_every_way_of_calling() {
    for revision in [MODERN, LEGACY] {
        let limit = json!({"per": "caller", "requests": 3, "window": "1h", "tools": {"names": ["getOrder"]}});
        let scene = Scene::with(json!({"rate_limits": [limit]})).await;
        let ways = [scene.read("getOrder", order()), scene.write("getOrder", order()), scene.call("getOrder", order())];
        for way in &ways {
            way.clone().revision(revision).await.success();
        }
        for way in &ways {
            assert_has(&way.clone().revision(revision).await.body, "Over the rate limit");
        }
        assert_eq!(scene.world.api.count(), 3);
    }
}

#[tokio::test]
async fn a_confirmation_is_about_the_tool_itself_and_good_for_it_alone() {
    let scene = Scene::with(json!({"confirm": [{"tools": {"names": ["deleteOrder", "getOrder"]}}]})).await;
    let delete = scene.write("deleteOrder", order());
    assert_has(&delete.clone().capabilities(json!({"elicitation": {}})).await.body, "Run the tool deleteOrder on a");
    assert_has(&delete.clone().revision(LEGACY).await.failure(), "cannot be asked");

    let with_consent = consented(delete.clone()).await;
    for other in [scene.read("getOrder", order()), scene.write("deleteOrder", merged(order(), json!({"id": 8})))] {
        assert_has(&with_consent(other).await.body, "`requestState` is not valid");
    }
    with_consent(scene.read("deleteOrder", order())).await.failure();
    with_consent(delete.clone()).await.success();
    assert_has(&with_consent(delete).await.failure(), "used already");
    assert_eq!(scene.world.api.take_one().method, "DELETE");
}

#[tokio::test]
async fn inner_arguments_are_read_as_strictly_and_sent_as_exactly_as_direct_ones() {
    let scene = Scene::with(json!({})).await;
    let exact = r#"{"tenant": "t", "id": 7, "body": {"amount":0.10000000000000000001}}"#;
    scene.write("refundOrder", exact.into()).await.success();
    assert_eq!(scene.world.api.take_one().body, r#"{"amount":0.10000000000000000001}"#);
    for call in [
        scene.write("getOrder", r#"{"tenant": "t", "id": 7, "id": 8}"#.into()),
        scene.write("getOrder", json!([])),
        scene.write("getOrder", Value::Null),
        scene.read("call_write_tool", json!({"name": "deleteOrder", "arguments": order()})),
        scene.call("call_read_tool", merged(order(), json!({"name": "getOrder"}))),
        scene.call("call_read_tool", json!({})),
    ] {
        call.await.failure();
    }
    assert_eq!(scene.world.api.count(), 0);
}

#[tokio::test]
async fn arguments_beside_the_name_are_told_where_they_belong() {
    let scene = Scene::with(json!({})).await;
    let advice = "arguments go inside `arguments`";
    for wrapper in ["call_read_tool", "call_write_tool"] {
        assert!(scene.call(wrapper, json!({"name": "getOrder", "id": 7})).await.failure().contains(advice));
        assert!(!scene.call(wrapper, json!({})).await.failure().contains(advice));
    }
}

#[tokio::test]
async fn a_search_counts_against_the_rate_limits() {
    let scene = Scene::with(json!({"rate_limits": [{"per": "caller", "requests": 1, "window": "1h"}]})).await;
    let search = scene.call("search_tools", json!({"query": "refund"}));
    search.clone().await.success();
    assert_eq!(search.await.status, 429);
}
