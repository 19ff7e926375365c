//! `output_schema`: who gets one, its shape in each revision, and results that never make a client throw.

use serde_json::{Value, json};
use toolgate_tests::{Answer, LEGACY, MODERN, World, assert_has};

use super::expected::check_listing;
use super::support::{check, reference, tool_in};

#[tokio::test]
async fn a_source_or_a_single_tool_asks_for_it() {
    let world = World::new().await;
    let servers = json!({
        "none": world.open_server(json!({})),
        "one": world.open_server(json!({"overrides": {"getOrder": {"output_schema": true}}})),
        "most": world.open_server(json!({"output_schema": true, "overrides": {"getOrder": {"output_schema": false}}})),
    });
    let gateway = world.gateway(servers).await;
    let most = json!(["listOrders", "createOrder", "refundOrder"]);
    for (server, wanted) in [("none", json!([])), ("one", json!(["getOrder"])), ("most", most)] {
        check_listing(&gateway.list(server).await, &json!({"with_output_schema": wanted}));
    }
}

#[tokio::test]
async fn schema_and_result_have_the_shape_that_each_revision_allows() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"s": world.open_server(json!({"output_schema": true}))})).await;
    let orders = json!([{"id": 1, "status": "new to the spec", "extra": true}]);
    world.api.answer(Answer::json(orders.clone()));
    for (revision, kind, structured) in [
        (MODERN, Value::Null, orders.clone()),
        (LEGACY, json!("object"), json!({"result": orders})),
        ("2025-06-18", json!("object"), json!({"result": orders})),
        ("2025-03-26", Value::Null, Value::Null),
    ] {
        let schema = tool_in(&gateway.list("s").revision(revision).await, "listOrders")["outputSchema"].take();
        let reply = gateway.call("s", "listOrders", json!({"tenant": "t"})).revision(revision).await;
        assert_eq!(reply.success(), orders.to_string());
        assert_eq!((&schema["type"], &reply.result()["structuredContent"]), (&kind, &structured), "{revision}");
        assert_eq!(schema["anyOf"][0]["type"] == "array", revision == MODERN);
        assert!(schema.is_null() || jsonschema::is_valid(&schema, &structured), "{revision}: {schema}");
    }

    for answer in [Answer::json(json!([{"id": "one"}])), Answer::bytes("text/html", "<p>one</p>")] {
        world.api.answer(answer);
        let reply = gateway.call("s", "listOrders", json!({"tenant": "t"})).await;
        assert_has(&reply.failure(), "The call itself succeeded");
        assert_has(&reply.failure(), "one");
        assert_eq!(reply.result().get("structuredContent"), None);
    }
}

#[tokio::test]
async fn no_output_schema_sends_a_validator_round_in_a_circle() {
    let get = |name: &str| {
        let responses = json!({"200": {"content": {"application/json": {"schema": reference(name)}}}});
        json!({"get": {"operationId": name, "responses": responses}})
    };
    let properties = json!({"kind": {"type": "string"}});
    let schemas = json!({
        "Pet": {"properties": properties, "discriminator": {"propertyName": "kind"}, "oneOf": [reference("Cat")]},
        "Cat": {"allOf": [reference("Pet"), {"properties": {"lives": {"type": "integer"}}}]},
        "Loop": {"anyOf": [reference("Loop"), {"type": "string"}]},
    });
    let paths = json!({"/pet": get("Pet"), "/loop": get("Loop")});
    let world = World::new().await;
    world
        .write("api.json", json!({"openapi": "3.1.1", "paths": paths, "components": {"schemas": schemas}}).to_string());
    let source = json!({"openapi": "api.json", "output_schema": true});
    let listing = world.gateway(json!({"s": world.open_server(source.clone())})).await.list("s").await;
    assert_eq!(tool_in(&listing, "Pet")["outputSchema"], json!({"type": "object", "properties": properties}));
    assert_eq!(tool_in(&listing, "Loop").get("outputSchema"), None);
    assert_has(&check(&world, source).await.stdout, "no output schema: `Loop` is composed of itself");
}

#[tokio::test]
async fn a_large_reply_is_checked_to_its_last_item() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"s": world.open_server(json!({"output_schema": true}))})).await;
    let mut orders: Vec<Value> = (0..10_000).map(|id| json!({"id": id})).collect();
    world.api.answer(Answer::json(json!(orders)));
    assert_eq!(gateway.call("s", "listOrders", json!({"tenant": "t"})).await.success(), json!(orders).to_string());
    orders.push(json!({"id": "one"}));
    world.api.answer(Answer::json(json!(orders)));
    let failure = gateway.call("s", "listOrders", json!({"tenant": "t"})).await.failure();
    assert_has(&failure, "does not fit the output schema");
}

#[tokio::test]
async fn a_reply_that_takes_too_much_work_to_check_is_withheld() {
    let responses = json!({"200": {"content": {"application/json": {"schema": reference("Nest")}}}});
    let paths = json!({"/nest": {"post": {"operationId": "nest", "responses": responses}}});
    let schemas = json!({"Nest": {"type": "array", "items": reference("Nest")}});
    let world = World::new().await;
    world
        .write("api.json", json!({"openapi": "3.1.1", "paths": paths, "components": {"schemas": schemas}}).to_string());
    let source = json!({"openapi": "api.json", "output_schema": true});
    let gateway = world.gateway(json!({"s": world.open_server(source)})).await;
    // Under a recursive schema, each nested array costs hundreds of steps.
    let deep = format!("{}{}", "[".repeat(100), "]".repeat(100));
    let answer = |count| Answer::bytes("application/json", format!("[{}]", vec![deep.as_str(); count].join(",")));
    world.api.answer(answer(10_000));
    let reply = gateway.call("s", "nest", json!({})).await;
    assert!(!reply.body.contains("[[["));
    assert_has(&reply.failure(), "so do not repeat it. Its reply took too much work to check");
    world.api.answer(answer(10));
    gateway.call("s", "nest", json!({})).await.success();
}
