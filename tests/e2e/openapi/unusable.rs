//! Tools that load and cannot work are reported by their names.

use serde_json::{Value, json};
use toolgate_tests::{World, assert_has};

use super::support::{check, reference, spec_taking};

fn spec_with_upload(general: &str, own: &str) -> String {
    let clips =
        json!({"get": {"operationId": "listClips"}, "post": {"operationId": "upload", "servers": [{"url": own}]}});
    let same = json!({"servers": [{"url": format!("{general}/")}], "get": {"operationId": "listTags"}});
    json!({"openapi": "3.0.4", "servers": [{"url": general}], "paths": {"/clips": clips, "/tags": same}}).to_string()
}

#[tokio::test]
async fn an_operation_with_its_own_server_needs_a_source_of_its_own() {
    let world = World::new().await;
    let (general, own) = (format!("{}/v1", world.api.url), format!("{}/upload", world.api.url));
    world.write("api.json", spec_with_upload(&general, &own));
    let source = json!({"openapi": "api.json", "base_url": general, "prefix": "my_"});
    let report = check(&world, source.clone()).await.stdout;
    assert_has(&report, &format!("my_upload: served by the API at `{own}/`, so calls are refused"));
    assert_has(&report, "a second source");
    assert!(!report.contains("my_list"), "{report}");

    let sources = json!([
        {"openapi": "api.json", "base_url": general, "exclude": {"names": ["upload"]}},
        {"openapi": "api.json", "base_url": own, "include": {"names": ["upload"]}},
    ]);
    let servers = json!({"one": world.open_server(source), "two": {"auth": "anonymous", "sources": sources}});
    let gateway = world.gateway(servers).await;
    assert_has(&gateway.call("one", "my_upload", json!({})).await.failure(), "Nothing was sent");
    gateway.call("two", "upload", json!({})).await.success();
    assert_eq!(world.api.take_one().target, "/upload/clips");
}

#[tokio::test]
async fn another_base_url_is_warned_of_only_while_it_stands_for_two_servers() {
    let world = World::new().await;
    world.write("api.json", spec_with_upload("https://api.example", "https://files.example"));
    let report = check(&world, json!({"openapi": "api.json"})).await.stdout;
    assert_has(&report, "upload: served by the API at `https://files.example/`, so calls to `base_url` may fail");
    for selector in ["include", "exclude"] {
        let report = check(&world, json!({"openapi": "api.json", selector: {"names": ["upload"]}})).await.stdout;
        assert!(!report.contains("served by"), "{report}");
    }
    let gateway = world.gateway(json!({"s": world.open_server(json!({"openapi": "api.json"}))})).await;
    gateway.call("s", "upload", json!({})).await.success();
    assert_eq!(world.api.take_one().target, "/clips");
}

async fn report_on(world: &World, spec: &Value) -> String {
    world.write("api.json", spec.to_string());
    check(world, json!({"openapi": "api.json"})).await.stdout
}

#[tokio::test]
async fn a_required_value_that_nothing_fits_is_reported() {
    let requiring = |field: Value| json!({"type": "object", "required": ["a"], "properties": {"a": field}});
    let schemas = json!({"Loop": requiring(reference("Loop"))});
    let crossed = json!({"type": "integer", "minimum": 2, "maximum": 1});
    let world = World::new().await;
    for (field, cause) in [
        (json!(false), Some("`body.a`, as it is required and also forbidden")),
        (crossed.clone(), Some("no number lies between its bounds")),
        (json!({"type": "string", "minLength": 2, "maxLength": 1}), Some("`minLength` is above")),
        (json!({"type": "string", "pattern": "/^a+$/i"}), Some("its pattern matches no text")),
        (json!({"allOf": [{"type": "string"}, {"type": "object"}]}), Some("its types exclude each other")),
        (json!({"allOf": [{"enum": ["a"]}, {"enum": ["b"]}]}), Some("none of its listed values")),
        (json!({"type": "array", "minItems": 1, "items": crossed}), Some("`body.a[]`")),
        (json!({"anyOf": [crossed, false]}), Some("between its bounds")),
        (reference("Loop"), Some("contain itself without end")),
        (json!({"anyOf": [reference("Loop"), {"type": "null"}]}), None),
        (json!({"type": "array", "items": crossed}), None),
        (json!({"type": "object", "properties": {"optional": crossed}}), None),
        (json!({"allOf": [{"type": "number"}, {"type": "integer"}]}), None),
    ] {
        let mut spec = spec_taking(requiring(field.clone()), schemas.clone());
        spec["paths"]["/things"]["post"]["requestBody"]["required"] = true.into();
        let report = report_on(&world, &spec).await;
        assert_eq!(report.contains("send: cannot work"), cause.is_some(), "{field}: {report}");
        assert_has(&report, cause.unwrap_or("1 tool"));
    }
}

#[tokio::test]
async fn what_can_never_be_sent_is_reported() {
    let token = json!({"name": "Authorization", "in": "header", "required": true});
    let form = json!({"multipart/form-data": {"schema": {"type": "integer"}}});
    let paths = json!({
        "/a/:id": {"get": {"operationId": "unfilled"}},
        "/b?q=tag:{tag}": {"get": {"operationId": "inQuery"}},
        "/c": {"post": {"operationId": "untyped", "requestBody": {"required": true, "content": {}}}},
        "/d": {"post": {"operationId": "scalar", "requestBody": {"required": true, "content": form}}},
        "/e": {"get": {"operationId": "socket", "responses": {"101": {}}}},
        "/f": {"get": {"operationId": "guarded", "parameters": [token]}},
    });
    let world = World::new().await;
    let report = report_on(&world, &json!({"openapi": "3.0.4", "paths": paths})).await;
    for wanted in [
        "6 tools",
        "unfilled: cannot work: `id` in the path looks like a variable",
        "inQuery: cannot work: a variable in the path's query",
        "untyped: cannot work: a body is required",
        "scalar: cannot work: the body is sent as a form",
        "socket: cannot work: it only switches to another protocol",
        "guarded: cannot work without `authorization`",
    ] {
        assert_has(&report, wanted);
    }
    world.write("token", "hush-hush");
    let credential = json!({"bearer": {"file": "token"}});
    let source = json!({"openapi": "api.json", "include": {"names": ["guarded"]}, "credential": credential});
    let report = check(&world, source).await.stdout;
    assert!(report.contains("1 tool") && !report.contains("cannot work"), "{report}");
}
