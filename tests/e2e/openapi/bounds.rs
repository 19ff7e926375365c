//! Deep, dense and explosive specs and values are served or refused, and never take the gateway down.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Output, World, assert_has};

use super::portable;
use super::support::{check, reference, serve, spec_taking};

const USED_TOO_OFTEN: &str = "counted at each use, the spec is over 2 times `limits.spec_size`, which is 1 MiB";

/// Runs `toolgate check` on `source`, with a `spec_size` of 1 MiB.
async fn check_within_a_mebibyte(world: &World, source: Value) -> Output {
    let config = world.config(json!({"s": world.open_server(source)}), json!({"limits": {"spec_size": "1MiB"}}));
    world.run(&config, "check", &[]).await
}

/// `spec` with its one path item under `count` paths.
fn repeated(mut spec: Value, count: usize) -> Value {
    spec["x-item"] = spec["paths"]["/things"].take();
    spec["paths"] = numbered(count, "/", json!({"$ref": "#/x-item"}));
    spec
}

fn numbered(count: usize, prefix: &str, member: Value) -> Value {
    (0..count).map(|n| (format!("{prefix}{n}"), member.clone())).collect()
}

/// Schemas `0` to `length`, each made of a reference to the next, and an object at the end.
fn chain(length: usize, link: impl Fn(Value) -> Value) -> Value {
    let links = (0..length).map(|n| (n.to_string(), link(reference(n + 1))));
    spec_taking(reference(0), links.chain([(length.to_string(), json!({"type": "object"}))]).collect())
}

fn nested(depth: usize, leaf: Value) -> Value {
    json!({"body": (0..depth).fold(leaf, |inner, _| json!({"next": inner}))})
}

#[tokio::test]
async fn deep_and_branching_schemas_take_valid_values_and_explain_invalid_ones() {
    let linked = |next| json!({"type": "object", "properties": {"next": next}});
    let union = |keyword: &str, variants: Vec<Value>| spec_taking(reference(0), json!({"0": {keyword: variants}}));
    let tagged = |tag: &str| json!({"allOf": [linked(reference(0)), {"required": [tag]}]});
    let dense = (0..100).map(|n| {
        let links = (0..40).map(|link| (format!("p{link}"), reference((n * 7 + link) % 100)));
        let links: Value = links.chain([("next".to_owned(), reference((n + 1) % 100))]).collect();
        (n.to_string(), json!({"type": "object", "properties": links}))
    });
    let mut exclusive = vec![tagged("a"), tagged("b"), tagged("c")];
    exclusive.push(linked(reference(0)));
    let table = [
        (chain(10_000, linked), 100),
        (spec_taking(reference(0), dense.collect()), 100),
        (union("anyOf", vec![linked(reference(0)); 4]), 100),
        (union("oneOf", exclusive), 100),
        (chain(50, |next| json!({"allOf": [next, next]})), 0),
        (chain(50, |next| json!({"anyOf": [next, next]})), 0),
        (chain(50, |next| json!({"allOf": [next, next], "unevaluatedProperties": false})), 0),
    ];
    let world = World::new().await;
    for (spec, depth) in table {
        let gateway = serve(&world, &spec).await;
        portable::check_tools(gateway.list("s").await.result()["tools"].as_array().unwrap());
        gateway.call("s", "send", nested(depth, json!({}))).await.success();
        let fault = gateway.call("s", "send", nested(depth, json!(5))).await.failure();
        assert_has(&fault, &format!("- `body{}`: 5 is not of type \"object\"", ".next".repeat(depth)));
    }
}

#[tokio::test]
async fn a_value_with_a_million_faults_is_told_the_first_few() {
    let world = World::new().await;
    let item = json!({"required": ["a", "b", "c", "d", "e"]});
    let gateway = serve(&world, &spec_taking(json!({"items": item}), json!({}))).await;
    let fault = gateway.call("s", "send", json!({"body": vec![json!({}); 200_000]})).await.failure();
    assert_eq!(fault.lines().skip(1).count(), 8);
    assert_has(&fault, "`body[0].a` is required");
}

#[tokio::test]
async fn a_schema_that_is_composed_too_deeply_costs_only_its_operation() {
    let world = World::new().await;
    for spec in [chain(10_000, |next| json!({"allOf": [next, {"type": "object"}]})), chain(10_000, |next| next)] {
        world.write("api.json", spec.to_string());
        let output = check(&world, json!({"openapi": "api.json"})).await;
        assert_eq!(output.code, 0);
        assert_has(&output.stdout, "POST /things (send): `0` is composed over 128 levels deep");
    }
}

#[tokio::test]
async fn a_spec_that_grows_past_the_limit_is_refused() {
    let aliases = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    let paths: Value = (0..100).map(|n| (format!("/{n}"), json!({"$ref": "#/item"}))).collect();
    let shared = json!({"openapi": "3.1.1", "paths": paths, "item": {"get": {"summary": "x".repeat(100_000)}}});
    let doubling = (0..40).map(|_| json!({"target": "$.tags", "copy": "$.tags"}));
    let world = World::new().await;
    world.write("doubling.json", json!({"overlay": "1.1.0", "actions": Value::from_iter(doubling)}).to_string());
    let table = [
        (format!("openapi: 3.1.1\na0: &a0 x\n{}", aliases.collect::<String>()), json!([]), "limit"),
        (format!("openapi: 3.1.1\nx: {}", "y".repeat(1 << 20)), json!([]), "1 MiB"),
        (shared.to_string(), json!([]), USED_TOO_OFTEN),
        ("{openapi: 3.1.1, tags: [a]}".to_owned(), json!(["doubling.json"]), "it makes the spec too large"),
    ];
    for (spec, overlays, wanted) in table {
        world.write("api.yaml", spec);
        let output = check_within_a_mebibyte(&world, json!({"openapi": "api.yaml", "overlays": overlays})).await;
        assert_eq!(output.code, 1, "{output:?}");
        assert_has(&output.stderr, wanted);
    }
}

#[tokio::test]
async fn a_path_item_that_is_shared_too_often_is_refused_before_any_operation_is_lowered() {
    let world = World::new().await;
    let body = json!({"$ref": "fetched-when-lowered.json", "description": "x".repeat(100_000)});
    world.api.answer(Answer::json(repeated(spec_taking(body, json!({})), 100)));
    assert_has(&check_within_a_mebibyte(&world, json!({"openapi": world.api.url})).await.stderr, USED_TOO_OFTEN);
    assert_eq!(world.api.take_one().target, "/");
}

#[tokio::test]
async fn whatever_each_operation_gets_a_copy_of_counts_towards_the_limit() {
    let wide = json!({"properties": numbered(2000, "p", json!({}))});
    let schemas = json!({"Wordy": {"description": "x".repeat(100_000)}, "Wide": wide});
    let key = |n| (format!("k{n}"), json!({"type": "apiKey", "in": "query", "name": format!("k{n}")}));
    let body = |media_type: &str, name| json!({"post": {"requestBody": {"content": {media_type: {"schema": reference(name)}}}}});
    let table = [
        ("security", json!([{"oauth": vec!["scope"; 2000]}])),
        ("servers", json!([{"url": format!("/{}", "x".repeat(100_000))}])),
        ("components", json!({"securitySchemes": Value::from_iter((0..2000).map(key))})),
        ("x-item", numbered(2000, "x-", json!(0))),
        ("x-item", body("application/json", "Wordy")),
        ("x-item", body("multipart/form-data", "Wide")),
    ];
    let world = World::new().await;
    for (key, shared) in table {
        let mut spec = repeated(spec_taking(json!({}), schemas.clone()), 50);
        spec[key] = shared;
        world.write("api.json", spec.to_string());
        assert_has(&check_within_a_mebibyte(&world, json!({"openapi": "api.json"})).await.stderr, USED_TOO_OFTEN);
    }
}

#[tokio::test]
async fn a_small_spec_is_refused_when_its_listing_passes_the_limit() {
    let world = World::new().await;
    let spec = spec_taking(reference("Large"), json!({"Large": {"enum": ["x".repeat(30_000)]}}));
    world.write("fits.json", repeated(spec.clone(), 68).to_string());
    world.write("too-large.json", repeated(spec, 70).to_string());
    assert_has(&check_within_a_mebibyte(&world, json!({"openapi": "fits.json"})).await.stdout, "68 tools");
    let refusal = check_within_a_mebibyte(&world, json!({"openapi": "too-large.json"})).await.stderr;
    assert_has(&refusal, "the listing of the spec's tools is over 2 times `limits.spec_size`, which is 1 MiB");
}

#[tokio::test]
async fn a_long_path_costs_its_operation_and_too_many_mirrors_cost_only_their_headers() {
    let mirrored = |n| json!({"name": format!("p{n}"), "in": "query", "schema": {"type": "string", "x-mcp-header": format!("H{n}")}});
    let mut spec = spec_taking(json!({"properties": {"k".repeat(10_000): reference("Leaf")}}), json!({"Leaf": {}}));
    spec["paths"]["/things"]["parameters"] = (0..65).map(mirrored).collect();
    spec["paths"]["/a".repeat(1025)] = json!({"get": {}});
    let world = World::new().await;
    world.write("api.json", spec.to_string());
    let report = check(&world, json!({"openapi": "api.json"})).await.stdout;
    assert_has(&report, "1 skipped");
    assert_has(&report, "the path is longer than 2048 bytes");
    assert_has(&report, "`p64` is not mirrored: 64 others already are");
    assert_eq!(report.matches("is not mirrored").count(), 1);
}

#[tokio::test]
async fn a_server_variable_is_filled_in_once() {
    let world = World::new().await;
    let doubling = (0..60).map(|n| (format!("v{n}"), json!({"default": format!("{{v{0}}}{{v{0}}}", n + 1)})));
    let mut spec = spec_taking(json!({}), json!({}));
    spec["servers"] = json!([{"url": format!("{}/{{v0}}", world.api.url), "variables": Value::from_iter(doubling)}]);
    world.write("api.json", spec.to_string());
    assert_has(&check(&world, json!({"openapi": "api.json"})).await.stdout, "lacks `/%7Bv1%7D%7Bv1%7D`");
}
