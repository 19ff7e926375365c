//! Patterns are enforced in little memory, and a match that cannot be finished refuses its call.

use serde_json::{Value, json};
use toolgate_tests::{World, assert_has};

use super::support::{serve, spec_taking};

#[tokio::test]
async fn hundreds_of_unicode_patterns_are_all_enforced() {
    let field = |n| (format!("p{n}"), json!({"pattern": format!(r"^\p{{L}}{{1,100}}x{n}$")}));
    let world = World::new().await;
    let gateway =
        serve(&world, &spec_taking(json!({"properties": Value::from_iter((0..220).map(field))}), json!({}))).await;
    gateway.call("s", "send", json!({"body": {"p219": "Zoëx219"}})).await.success();
    let fault = gateway.call("s", "send", json!({"body": {"p219": "7x219"}})).await.failure();
    assert_has(&fault, r#"`body.p219`: "7x219" does not match "^\p{L}{1,100}x219$""#);
}

#[tokio::test]
async fn a_match_that_cannot_be_finished_never_admits_a_value() {
    let costly = "(?=.*[A-Z])";
    let text = "a".repeat(20_000);
    let table = [
        (json!({"pattern": costly}), json!("aB"), json!(text)),
        (json!({"not": {"pattern": costly}}), json!("ab"), json!(text)),
        (json!({"propertyNames": {"not": {"pattern": costly}}}), json!({"ab": 1}), json!({&text: 1})),
        (json!({"patternProperties": {costly: false}}), json!({"ab": 1}), json!({&text: 1})),
    ];
    let world = World::new().await;
    for (schema, ordinary, long) in table {
        let gateway = serve(&world, &spec_taking(schema, json!({}))).await;
        gateway.call("s", "send", json!({"body": long})).await.failure();
        gateway.call("s", "send", json!({"body": ordinary})).await.success();
        world.api.take_one();
    }
}
