//! `allow` and `deny`, with selectors, scopes and claims.

use serde_json::json;
use toolgate_tests::{UNKNOWN_TOOL, World, assert_has, names, order, refund};

use super::support::source_of;

#[tokio::test]
async fn a_selector_needs_every_key_and_any_value_of_each() {
    let world = World::new().await;
    let cases = [
        (json!({"names": ["*Orders", "get?rder"]}), "getOrder listOrders old_listOrders"),
        (json!({"sources": ["old"]}), "old_getOrder old_listOrders"),
        (json!({"tags": ["payments"]}), "refundOrder"),
        (json!({"methods": ["delete", "POST"]}), "createOrder deleteOrder refundOrder"),
        (json!({"paths": ["*/{id}"], "sources": ["new"]}), "deleteOrder getOrder"),
        (json!({"tags": ["orders"], "methods": ["POST"]}), "createOrder"),
    ];
    let allow: Vec<_> =
        cases.iter().enumerate().map(|(case, it)| json!({"tools": it.0, "claims": {"case": case}})).collect();
    let old = world.source(json!({"name": "old", "prefix": "old_", "include": {"methods": ["GET"]}}));
    let server = world.server(json!({"sources": [world.source(json!({"name": "new"})), old], "allow": allow}));
    let gateway = world.gateway(json!({"a": server})).await;

    for (case, (selector, expected)) in cases.iter().enumerate() {
        assert_eq!(
            names(&gateway.list("a").token(&world.token("a", json!({"case": case}))).await),
            *expected,
            "{selector}"
        );
    }
}

#[tokio::test]
async fn a_caller_sees_what_an_allow_rule_grants_and_no_deny_rule_removes() {
    let world = World::new().await;
    let rules = json!({
        "allow": [
            {"tools": {"methods": ["GET"]}, "scopes": ["read"]},
            {"tools": {"methods": ["DELETE"]}, "scopes": ["read", "write"]},
            {"tools": {"tags": ["payments"]}, "claims": {"groups": ["finance", "audit"], "verified": true}, "when": "false"},
        ],
        "deny": [{"tools": {"names": ["getOrder"]}, "claims": {"groups": "contractors"}}, {"scopes": ["suspended"]}],
    });
    let gateway = world.gateway(json!({"a": world.server(rules)})).await;
    let cases = [
        (json!({}), ""),
        (json!({"scope": "write reader READ"}), ""),
        (json!({"scope": "read"}), "getOrder listOrders"),
        (json!({"scope": ["write"], "scp": "other read"}), "deleteOrder getOrder listOrders"),
        (json!({"scope": "read", "groups": ["staff", "contractors"]}), "listOrders"),
        (json!({"scope": "read suspended"}), ""),
        (json!({"groups": "audit", "verified": true}), "refundOrder"),
        (json!({"groups": "audit", "verified": "true"}), ""),
    ];
    for (claims, expected) in cases {
        let listing = gateway.list("a").token(&world.token("a", claims.clone())).await;
        assert_eq!(names(&listing), expected, "{claims}");
        assert_eq!(listing.result()["cacheScope"], "private");
    }
}

#[tokio::test]
async fn a_hidden_tool_is_an_unknown_one_unless_scopes_alone_would_unlock_it() {
    let world = World::new().await;
    let rules = json!({
        "allow": [
            {"tools": {"tags": ["orders"]}, "scopes": ["read", "write"]},
            {"tools": {"tags": ["payments"]}, "scopes": ["pay"], "claims": {"groups": "finance"}},
        ],
        "deny": [{"tools": {"methods": ["DELETE"]}}],
    });
    let gateway = world.gateway(json!({"a": world.server(rules)})).await;
    let token = world.token("a", json!({"scope": "read"}));
    let call = |tool| gateway.call("a", tool, refund(1)).token(&token);

    let challenged = call("getOrder").await;
    assert_eq!(challenged.status, 403);
    assert_has(challenged.header("www-authenticate"), r#"error="insufficient_scope""#);
    assert_has(challenged.header("www-authenticate"), r#"scope="read write""#);
    let unknown = call("noSuchTool").await;
    assert_eq!(unknown.error(), UNKNOWN_TOOL);
    for tool in ["deleteOrder", "refundOrder"] {
        let hidden = call(tool).await;
        assert_eq!((hidden.status, hidden.body.replace(tool, "noSuchTool")), (200, unknown.body.clone()));
    }
    assert_eq!(world.api.count(), 0);
    let rules: Vec<_> = gateway.audit(4).await.iter().map(|record| record["rule"].clone()).collect();
    assert_eq!(json!(rules), json!(["allow[0]", null, "deny[0]", null]));
}

#[tokio::test]
async fn a_tool_can_also_need_the_scopes_of_its_specs_security() {
    let world = World::new().await;
    let paths = json!({"/a": {
        "get": {"operationId": "open", "security": []},
        "put": {"operationId": "either", "security": [{"oauth": ["read", "write"]}, {"oauth": ["admin"]}]},
        "post": {"operationId": "keyed", "security": [{"key": []}, {"oauth": ["admin"]}]},
    }});
    let source = source_of(&world, paths, json!({"scopes_from_spec": true}));
    let gateway = world.gateway(json!({"a": world.server(json!({"sources": [source]}))})).await;
    let token = |scope: &str| world.token("a", json!({"scope": scope}));

    for (scope, expected) in [("read", "open"), ("read write", "either open"), ("admin", "either keyed open")] {
        assert_eq!(names(&gateway.list("a").token(&token(scope)).await), expected);
    }
    let challenged = gateway.call("a", "keyed", json!({})).token(&token("read")).await;
    assert_has(challenged.header("www-authenticate"), r#"scope="admin read""#);
    gateway.call("a", "either", json!({})).token(&token("admin")).await.success();
    assert_eq!(world.api.take_one().method, "PUT");
}

#[tokio::test]
async fn a_spec_change_that_would_let_a_deny_rule_lapse_is_not_applied() {
    let world = World::new().await;
    let server = world.server(json!({"deny": [{"tools": {"names": ["deleteOrder"]}}]}));
    let mut gateway = world.gateway(json!({"a": server})).await;

    world.write("orders.yaml", toolgate_tests::ORDERS_SPEC.replace("deleteOrder", "removeOrder"));
    gateway.log_with("`deleteOrder` matches no tool").await;
    let token = world.token("a", json!({}));
    assert_eq!(gateway.call("a", "removeOrder", order()).token(&token).await.error(), UNKNOWN_TOOL);
}
