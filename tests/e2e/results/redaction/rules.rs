//! Loading, checking and editing the rules, and what they do to the audit log.

use serde_json::json;
use toolgate_tests::{Answer, World, assert_has, eventually, get_order, merged};

use super::support::{EMAIL, MASK, redacting};

#[tokio::test]
async fn a_rule_that_cannot_work_is_refused_with_its_cause() {
    let world = World::new().await;
    for (rule, cause) in [
        (json!({}), "name what is to be redacted"),
        (json!({"fields": [""]}), "1 to 128 bytes"),
        (json!({"patterns": ["phone"]}), "us_ssn"),
        (json!({"regex": "(?=a)"}), "look-around"),
        (json!({"regex": "a*"}), "matches empty text"),
        (json!({"regex": r"\w{500}"}), "too large"),
        (json!({"fields": ["a"], "unless": {"claims": {}}}), "every caller would be exempt"),
    ] {
        let config = world.config(json!({"a": world.server(json!({"redact": [rule]}))}), json!({}));
        assert_has(&world.run(&config, "check", &[]).await.failure(), cause);
    }
    let open = redacting(&world, json!([{"fields": ["a"], "unless": {"claims": {"groups": "hr"}}}]));
    assert_has(&world.run(&world.config(json!({"a": open}), json!({})), "check", &[]).await.failure(), "anonymous");
}

#[tokio::test]
async fn check_says_what_is_masked_in_which_sources() {
    let world = World::new().await;
    let sources = [world.source(json!({"name": "eu", "prefix": "eu_"})), world.source(json!({"name": "us"}))];
    let rules =
        json!([{"fields": ["ssn", "owner.phone"], "unless": {"claims": {"groups": "hr"}}}, {"patterns": ["card"]}]);
    let config = world.config(json!({"a": world.server(json!({"sources": sources, "redact": rules}))}), json!({}));
    let report = world.run(&config, "check", &[]).await.success();
    assert_has(&report, r#"redact[0] masks the fields ["ssn","owner.phone"] unless the caller has {"groups":"hr"}"#);
    assert_has(&report, r#"redact[1] masks the patterns ["card"], in all that comes from eu, us"#);
    assert_has(&report, "`owner.phone` is taken as one key");
}

#[tokio::test]
async fn a_refused_edit_adds_its_rules_and_lifts_none() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": redacting(&world, json!([{"fields": ["a"]}]))})).await;
    world.api.answer(Answer::json(json!({"a": 1, "b": 2, "c": EMAIL, "d": 4})));
    let becomes = async |server, shown| {
        gateway.rewrite_config(world.config(json!({"a": server}), json!({})));
        let is_shown = async || get_order(&gateway, "a").await.result()["structuredContent"] == shown;
        eventually("the edit applies", is_shown).await;
    };
    let invalid = merged(redacting(&world, json!([{"fields": ["b"]}])), json!({"max_name_length": 1}));
    becomes(invalid, json!({"a": MASK, "b": MASK, "c": EMAIL, "d": 4})).await;
    let mistyped = json!([{"fields": "b", "patterns": ["email", "phone"], "unless": {"claim": {}}, "regex": "("}]);
    becomes(redacting(&world, mistyped), json!({"a": MASK, "b": MASK, "c": MASK, "d": 4})).await;
    becomes(redacting(&world, json!([{"fields": ["d"]}])), json!({"a": 1, "b": 2, "c": EMAIL, "d": MASK})).await;
}

#[tokio::test]
async fn audited_arguments_are_redacted_also_for_a_caller_who_is_exempt() {
    let world = World::new().await;
    let rule = json!({"fields": ["total"], "patterns": ["email"], "unless": {"claims": {"groups": "hr"}}});
    let servers = json!({"a": world.server(json!({"redact": [rule]}))});
    let gateway = world.gateway_with(servers, json!({"audit": {"arguments": true}})).await;
    let body = json!({"item": EMAIL, "total": 4321});
    let call = gateway.call("a", "createOrder", json!({"tenant": "acme", "body": body}));
    call.token(&world.token("a", json!({"groups": "hr"}))).await.success();
    assert_eq!(world.api.take_one().json(), body);
    assert_eq!(gateway.audit(1).await[0]["arguments"]["body"], json!({"item": MASK, "total": MASK}));
    assert!(!gateway.log().contains(EMAIL));
}
