//! A rule's `when`, which fails closed.

use serde_json::{Value, json};
use toolgate_tests::{World, assert_has, refund};

use super::support::{post, source_of};

/// Each condition is tried as an `allow`, a `deny` and a `confirm` rule. `None` is for one that cannot be evaluated.
async fn assert_outcomes(cases: &[(&str, Value, Option<bool>)]) {
    let world = World::new().await;
    let source =
        source_of(&world, json!({"/run": post("run", "application/json", json!({}))}), json!({"name": "jobs"}));
    let rules: Vec<_> =
        cases.iter().enumerate().map(|(case, it)| json!({"claims": {"case": case}, "when": it.0})).collect();
    let server = |list: &str| world.server(json!({"sources": [source], list: rules}));
    let gateway =
        world.gateway(json!({"allow": server("allow"), "deny": server("deny"), "confirm": server("confirm")})).await;

    for (case, (condition, body, holds)) in cases.iter().enumerate() {
        for (list, runs) in [("allow", true), ("deny", false), ("confirm", false)] {
            let token = world.token(list, json!({"case": case, "limit": 500, "groups": ["finance"]}));
            let call = gateway.call(list, "run", json!({"body": body})).capabilities(json!({"elicitation": {}}));
            let result = call.token(&token).await.result();
            assert_eq!(
                world.api.take().len(),
                usize::from(*holds == Some(runs)),
                "{list} {condition} {body}: {result}"
            );
        }
    }
}

#[tokio::test]
async fn a_condition_sees_the_arguments_the_claims_and_the_tool() {
    assert_outcomes(&[
        ("args.body.amount <= claims.limit", json!({"amount": 500}), Some(true)),
        ("args.body.amount <= claims.limit", json!({"amount": 500.01}), Some(false)),
        ("args.body.amount <= 500", json!({"amount": u64::MAX}), Some(false)),
        ("args.body.amount == 2", json!({"amount": 2.0}), Some(true)),
        ("args.body.all(line, line.sku.matches('^A'))", json!([{"sku": "A1"}, {"sku": "B1"}]), Some(false)),
        ("matches(args.body.id, '^' + claims.sub + '/')", json!({"id": "user-1/a"}), Some(true)),
        ("args.body.filter(it, it > 1).map(it, it * 2) == [4, 6]", json!([1, 2, 3]), Some(true)),
        ("args.body.exists_one(it, it in {'a': 1}) && size(args.body[0]) == 1", json!(["a", "b"]), Some(true)),
        ("args.body.?a.orValue(0) + args.body[?'b'].orValue(0) == 2", json!({"a": 2}), Some(true)),
        ("has(args.body.force) && args.body.force", json!({}), Some(false)),
        ("'finance' in claims.groups && args.body.owner == claims.sub", json!({"owner": "user-1"}), Some(true)),
        ("[tool.name, tool.source, tool.method, tool.path] == ['run', 'jobs', 'POST', '/run']", json!({}), Some(true)),
    ])
    .await;
}

#[tokio::test]
async fn a_condition_that_cannot_be_evaluated_does_not_allow_does_deny_and_does_ask() {
    assert_outcomes(&[
        ("args.body.amount <= 500", json!({}), None),
        ("args.body.amount <= 500", json!({"amount": "1"}), None),
        ("claims.missing == 1", json!({}), None),
        ("args.body.amount", json!({"amount": 1}), None),
        ("1 / args.body.amount > 0", json!({"amount": 0}), None),
        ("args.body.amount + 1 > 0", json!({"amount": i64::MAX}), None),
        ("'a'.matches(args.body)", json!("("), None),
        ("args.body.matches('1')", json!(1), None),
        ("timestamp(0).getHours(args.body) >= 0", json!("+2147483647:00"), None),
        ("args.body.all(a, args.body.all(b, a == b))", json!(vec![0; 400]), None),
    ])
    .await;
}

#[tokio::test]
async fn another_spelling_of_a_field_does_not_get_past_a_condition() {
    assert_outcomes(&[
        ("args.body.amount <= 500", json!({"amount": 1, "Amount": 9000}), None),
        ("has(args.body.skip_checks)", json!({"skipChecks": true}), None),
        ("'force' in args.body", json!({"FORCE": true}), None),
        ("args.body.lines.all(it, it.count < 5)", json!({"lines": [{"count": 1, "Count": 9}]}), None),
        ("args.body.lines.all(it, it.count < 5)", json!({"lines": [], "Lines": [{"count": 9}]}), None),
        ("args.body.amount <= 500", json!({"amount": 1, "Body": "text", "notes": {"Amount": 9000}}), Some(true)),
    ])
    .await;
}

#[tokio::test]
async fn a_condition_judges_the_arguments_as_they_are_sent() {
    let world = World::new().await;
    let source = world.source(json!({"bind": {"tenant": {"claim": "org"}}}));
    let allow = json!([{"when": "args.tenant == 'acme' && args.body.amount <= 500"}]);
    let gateway = world.gateway(json!({"a": world.server(json!({"sources": [source], "allow": allow}))})).await;
    let token = world.token("a", json!({"org": "acme"}));
    let call = |body: &str| gateway.call("a", "refundOrder", json!({"id": 7, "body": body})).token(&token);

    assert_has(&call(r#"{"amount": 501}"#).await.failure(), "allows it only when `args.tenant == 'acme'");
    assert_has(&call(r#"{"amount": 500.00000000000000000001}"#).await.failure(), "too many digits");
    call(r#"{"amount": 9000, "amount": 1}"#).await.failure();
    call(r#"{"amount": 500}"#).await.success();
    assert_eq!(world.api.take_one().json(), refund(500)["body"]);
}
