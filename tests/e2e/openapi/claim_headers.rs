//! Headers that are filled from the caller's token.

use serde_json::{Value, json};
use toolgate_tests::{World, assert_has, merged, spec_with};

use super::support::{check, tool_in};

fn server(world: &World, source: Value) -> Value {
    world.server(json!({"sources": [world.source(source)]}))
}

#[tokio::test]
async fn a_header_has_the_caller_s_claim_and_nothing_else() {
    let world = World::new().await;
    let header = |name| json!({"name": name, "in": "header", "required": true, "schema": {"type": "string"}});
    let spec = spec_with(json!({"declared": {"parameters": [header("x-org"), header("X_Org")]}, "undeclared": {}}));
    world.write("api.json", spec.to_string());
    let headers = json!({"X-Org": {"claim": "/org/id"}, "X-Static": "same"});
    let gateway = world.gateway(json!({"s": server(&world, json!({"openapi": "api.json", "headers": headers}))})).await;
    let token = |claim: &Value| world.token("s", json!({"org": {"id": claim}}));
    let acme = token(&json!("acme"));
    assert_eq!(tool_in(&gateway.list("s").token(&acme).await, "declared")["inputSchema"]["properties"], json!({}));

    for tool in ["declared", "undeclared"] {
        for (claim, wanted) in [(json!("acme"), "acme"), (json!(7), "7"), (json!("a: b, %0A"), "a: b, %0A")] {
            gateway.call("s", tool, json!({})).token(&token(&claim)).header("x-org", "other").await.success();
            let seen = world.api.take_one();
            assert_eq!((seen.header("x-org"), seen.header("x-static")), (Some(wanted), Some("same")));
        }
        for argument in ["x-org", "X-Org", "X_Org"] {
            gateway.call("s", tool, json!({argument: "other"})).token(&acme).await.failure();
        }
        for claim in [json!(null), json!(""), json!("acme "), json!("a\r\nX-Admin: 1"), json!(["a"]), json!(1.5)] {
            assert_has(&gateway.call("s", tool, json!({})).token(&token(&claim)).await.failure(), "claim `/org/id`");
        }
        assert!(world.api.take().is_empty());
    }
}

#[tokio::test]
async fn a_header_that_could_not_carry_its_claim_is_a_load_error() {
    let world = World::new().await;
    world.write("key", "the-key");
    let claim = json!({"claim": "org"});
    let api_key = json!({"api_key": {"name": "x-org", "in": "header", "value": {"file": "key"}}});
    let source = json!({"headers": {"X-Org": claim}});
    for (source, wanted) in [
        (json!({"headers": {"Host": claim}}), "no claim may fill it"),
        (json!({"headers": {"Cookie": claim}}), "no claim may fill it"),
        (json!({"headers": {"X-Org": claim, "x-org": "a"}}), "sets this header too"),
        (json!({"headers": {"X-Org": {"claim": "org", "env": "A"}}}), "{claim: NAME}"),
        (merged(source.clone(), json!({"credential": api_key})), "sets this header too"),
        (json!({"headers": {"X-Org": claim}, "base_url": null}), "needs a `base_url`"),
    ] {
        let output = world.run(&world.config(json!({"s": server(&world, source)}), json!({})), "check", &[]).await;
        assert_has(&output.stderr, wanted);
    }
    assert_has(&check(&world, source).await.stderr, "an anonymous server has none");
}
