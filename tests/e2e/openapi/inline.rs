//! Specs that are written in the configuration.

use serde_json::json;
use toolgate_tests::{Gateway, ORDERS_SPEC, World, assert_has, get_order, run, serves};

/// The manual's example, in front of the mock API.
fn recipe(world: &World) -> String {
    let (_, section) = include_str!("../../../docs/guides/serve-an-api.md").split_once("### No spec").unwrap();
    let example = section.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    format!("listen: 127.0.0.1:0\n{}", example.replace("https://notes.internal", &world.api.url))
}

#[tokio::test]
async fn the_recipe_serves_three_endpoints_and_follows_edits() {
    let world = World::new().await;
    world.write("notes.yaml", recipe(&world));
    let gateway = Gateway::launch(world.folder(), &["serve", "--config", "notes.yaml"], &[]).await;
    serves(&gateway, "notes", &["addNote", "findNotes", "getNote"]).await;
    for (tool, arguments, sent) in [
        ("findNotes", json!({"q": "a b"}), "GET /notes?q=a%20b "),
        ("getNote", json!({"id": 7}), "GET /notes/7 "),
        ("addNote", json!({"body": {"text": "Hi"}}), r#"POST /notes {"text":"Hi"}"#),
    ] {
        gateway.call("notes", tool, arguments).await.success();
        let seen = world.api.take_one();
        assert_eq!(format!("{} {} {}", seen.method, seen.target, String::from_utf8_lossy(&seen.body)), sent);
    }
    assert_has(&gateway.call("notes", "addNote", json!({"body": {}})).await.failure(), "`body.text` is required");

    let responses = "operationId: readNote\n                  responses: {200: {description: A note}}";
    world.write("notes.yaml", recipe(&world).replace("operationId: getNote", responses));
    serves(&gateway, "notes", &["addNote", "findNotes", "readNote"]).await;
}

#[tokio::test]
async fn a_spec_may_be_text_with_references_and_an_overlay() {
    let world = World::new().await;
    let actions = json!([{"target": "$.paths.*.post", "remove": true}]);
    world.write("overlay.json", json!({"overlay": "1.0.0", "actions": actions}).to_string());
    let source = json!({"openapi": {"inline": ORDERS_SPEC}, "overlays": ["overlay.json"]});
    let gateway = world.gateway(json!({"a": world.open_server(source)})).await;
    get_order(&gateway, "a").await.success();
    assert!(!gateway.list("a").await.tool_names().contains("refundOrder"));
}

#[tokio::test]
async fn a_fault_names_its_place() {
    let world = World::new().await;
    let check = async |text: String| {
        world.write("notes.yaml", text);
        let output = run(world.folder(), &["check", "--config", "notes.yaml"], &[]).await;
        output.stdout + &output.stderr
    };
    let report = check(recipe(&world).replace("openapi: 3.1.0", "title: Notes")).await;
    assert_has(&report, "notes.yaml:7: servers.notes.sources[0].openapi: inline: ");
    let report = check(recipe(&world).replace("{name: q,", "{$ref: orders.yaml,")).await;
    assert_has(&report, "GET /notes");
    assert_has(&report, "no such document comes with the spec");

    for (document, wanted) in [
        (json!({"inline": "openapi: 3.1.0\npaths: {\n  a: ]"}), "at line 2"),
        (json!({"config_map": {"name": "a", "key": "b"}}), "outside an McpServer"),
    ] {
        let config = world.config(json!({"a": world.open_server(json!({"openapi": document}))}), json!({}));
        assert_has(&world.run(&config, "check", &[]).await.failure(), wanted);
    }
}

#[tokio::test]
async fn a_misspelt_key_is_a_warning_with_its_place() {
    let world = World::new().await;
    let check = async |text: String| {
        world.write("notes.yaml", text);
        let output = run(world.folder(), &["check", "--config", "notes.yaml"], &[]).await;
        output.stdout + &output.stderr
    };
    assert!(!check(recipe(&world)).await.contains("is ignored"));
    for (right, wrong, warning) in [
        ("parameters:", "params:", r#"GET /notes: "params" is not a key of an operation"#),
        ("requestBody:", "requestbody:", "so it is ignored. Did you mean `requestBody`?"),
        ("query, required:", "query, requierd:", r#""requierd" is not a key of a parameter"#),
        ("{text: {type: string}}", "{text: {type: int}}", r#"POST /notes: "int" is not a type"#),
    ] {
        assert_has(&check(recipe(&world).replace(right, wrong)).await, warning);
    }
}
