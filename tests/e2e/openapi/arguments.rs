//! Arguments are read as they were meant, by every kind of source and as far as the method allows.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, World, assert_has, serve_mcp};

use super::support::{reference, serve, spec_taking};

const MERGE_PATCH: &str = "application/merge-patch+json";

/// One operation for each method, named after it, and `merge`, which is a POST of a merge patch.
fn desks() -> Value {
    let text = json!({"type": "string"});
    let desk = json!({"type": "object", "properties": {
        "owner": text,
        "state": text,
        "height": {"type": "integer"},
        "top": {"properties": {"wood": {"type": "string", "default": "oak"}}, "required": ["wood"]},
    }});
    let parameters = json!([
        {"name": "floor", "in": "query", "schema": {"type": "integer"}},
        {"name": "room", "in": "query", "schema": {"type": ["integer", "null"]}},
    ]);
    let plain = |id: &str| json!({"operationId": id, "parameters": parameters});
    let with_body = |id: &str, media_type: &str| json!({"operationId": id, "parameters": parameters, "requestBody": {"content": {media_type: {"schema": desk}}}});
    let [post, put, patch] = ["post", "put", "patch"].map(|id| with_body(id, "application/json"));
    json!({"openapi": "3.1.1", "paths": {
        "/desks": {"get": plain("get"), "delete": plain("delete"), "post": post, "put": put, "patch": patch},
        "/merge": {"post": with_body("merge", MERGE_PATCH)},
    }})
}

async fn sent_body(world: &World, gateway: &Gateway, tool: &str, body: Value) -> Value {
    gateway.call("s", tool, json!({"body": body})).await.success();
    world.api.take_one().json()
}

#[tokio::test]
async fn nothing_is_left_out_or_added_where_that_would_change_what_a_write_does() {
    let world = World::new().await;
    let gateway = serve(&world, &desks()).await;
    let body = json!({"owner": null, "height": "70", "top": {}});
    assert_eq!(sent_body(&world, &gateway, "post", body).await, json!({"height": 70, "top": {"wood": "oak"}}));
    assert_eq!(sent_body(&world, &gateway, "patch", json!({"owner": 7})).await, json!({"owner": "7"}));
    gateway.call("s", "get", json!({"floor": ""})).await.success();
    assert_eq!(world.api.take_one().target, "/desks");

    for tool in ["put", "patch", "merge"] {
        let error = gateway.call("s", tool, json!({"body": {"owner": null}})).await.failure();
        assert_has(&error, "`body.owner` cannot be null: give it a value, or leave it out");
    }
    for tool in ["patch", "merge"] {
        assert_has(
            &gateway.call("s", tool, json!({"body": {"top": {}}})).await.failure(),
            "`body.top.wood` is required",
        );
    }
    for (tool, floor) in [("delete", json!("")), ("delete", json!(null)), ("post", json!(""))] {
        assert_has(&gateway.call("s", tool, json!({"floor": floor})).await.failure(), "or leave it out");
    }
    assert_eq!(world.api.count(), 0);

    gateway.call("s", "delete", json!({"floor": "2", "room": null})).await.success();
    assert_eq!(world.api.take_one().target, "/desks?floor=2");
}

#[tokio::test]
async fn rules_and_the_audit_log_see_the_converted_value() {
    let world = World::new().await;
    world.write("api.json", desks().to_string());
    let mut server = world.open_server(json!({"openapi": "api.json"}));
    server["deny"] = json!([{"tools": {"names": ["post"]}, "when": "args.body.height > 100"}]);
    let gateway = world.gateway_with(json!({"s": server}), json!({"audit": {"arguments": true}})).await;
    assert_eq!(sent_body(&world, &gateway, "post", json!({"height": "100"})).await, json!({"height": 100}));
    for height in [json!("101"), json!(null)] {
        gateway.call("s", "post", json!({"body": {"height": height}})).await.failure();
    }
    assert_eq!(world.api.count(), 0);
    assert_eq!(gateway.audit(3).await[0]["arguments"], json!({"body": {"height": 100}}));
}

#[tokio::test]
async fn a_discriminator_says_how_a_value_was_meant() {
    let world = World::new().await;
    let pet = |kind: &str| json!({"properties": {"kind": {"type": "string"}, "tag": {"type": kind}}});
    let body = json!({"oneOf": [reference("Cat"), reference("Dog")], "discriminator": {"propertyName": "kind"}});
    let gateway = serve(&world, &spec_taking(body, json!({"Cat": pet("integer"), "Dog": pet("string")}))).await;
    for (kind, given, sent) in [("Cat", json!("7"), json!(7)), ("Dog", json!(7), json!("7"))] {
        assert_eq!(sent_body(&world, &gateway, "send", json!({"kind": kind, "tag": given})).await["tag"], sent);
    }
}

#[tokio::test]
async fn no_default_or_omission_chooses_a_variant_or_a_branch() {
    let id = json!({"id": {"type": "integer"}});
    let one = json!({"required": ["id"], "properties": id});
    let all = json!({"required": ["scope"], "properties": {"scope": {"enum": ["all"], "default": "all"}}});
    let kind = |name: &str| json!({"properties": {"kind": {"const": name}}});
    let fields = json!({
        "union": {"oneOf": [one, all]},
        "optional": {"anyOf": [one, {"properties": id}]},
        "otherwise": {"if": one, "else": all},
        "then": {"if": kind("many"), "then": all},
        "sole": {"anyOf": [all, {"type": "null"}]},
        "tagged": {"oneOf": [{"allOf": [kind("one"), one]}, {"allOf": [kind("many"), all, {"properties": id}]}]},
    });
    let world = World::new().await;
    let gateway = serve(&world, &spec_taking(json!({"properties": fields}), json!({}))).await;
    for body in [
        json!({"union": {"id": "abc"}}),
        json!({"union": {"id": null}}),
        json!({"union": {}}),
        json!({"optional": {"id": null}}),
        json!({"otherwise": {"id": "abc"}}),
        json!({"otherwise": {"id": null}}),
        json!({"then": {}}),
        json!({"tagged": {"id": "abc"}}),
        json!({"tagged": {"kind": "one"}}),
    ] {
        let result = gateway.call("s", "send", json!({"body": body})).await.result();
        assert_eq!((&result["isError"], world.api.count()), (&json!(true), 0), "{body}");
    }
    for (field, given, sent) in [
        ("union", json!({"id": "7"}), json!({"id": 7})),
        ("then", json!({"kind": "many"}), json!({"kind": "many", "scope": "all"})),
        ("sole", json!({}), json!({"scope": "all"})),
        ("tagged", json!({"kind": "many", "id": null}), json!({"kind": "many", "scope": "all"})),
    ] {
        assert_eq!(sent_body(&world, &gateway, "send", json!({field: given})).await[field], sent);
    }
}

#[tokio::test]
async fn a_delete_is_not_sent_without_a_filter_that_was_given() {
    let parameters = json!([
        {"name": "ids", "in": "query", "schema": {"type": "array"}},
        {"name": "f", "in": "query", "schema": {"type": "object"}},
        {"name": "tags", "in": "header", "schema": {"type": "array"}},
        {"name": "q", "in": "query", "content": {"application/json": {"schema": {"type": "array"}}}},
    ]);
    let item = json!({"parameters": parameters, "get": {"operationId": "get"}, "delete": {"operationId": "delete"}});
    let world = World::new().await;
    let gateway = serve(&world, &json!({"openapi": "3.1.1", "paths": {"/desks": item}})).await;
    for arguments in [
        json!({"ids": []}),
        json!({"ids": "[]"}),
        json!({"ids": [null]}),
        json!({"f": "{}"}),
        json!({"f": {"a": null}}),
        json!({"f": {"a": 1, "b": []}}),
        json!({"tags": []}),
    ] {
        assert_has(&gateway.call("s", "delete", arguments.clone()).await.failure(), "or leave it out");
        gateway.call("s", "get", arguments).await.success();
        assert_eq!(world.api.take_one().method, "GET");
    }
    gateway.call("s", "delete", json!({"ids": [1], "q": []})).await.success();
    assert_eq!(world.api.take_one().target, "/desks?ids=1&q=%5B%5D");
}

#[tokio::test]
async fn a_misplaced_field_is_explained_and_an_undeclared_one_is_noted() {
    let world = World::new().await;
    let gateway = serve(&world, &desks()).await;
    let error = gateway.call("s", "patch", json!({"owner": "ann"})).await.failure();
    assert_has(&error, "`owner` belongs inside `body`, as `body.owner`.");
    // Only the first call finds the schema uncompiled, so the second takes another path.
    for _ in 0..2 {
        let result = gateway.call("s", "post", json!({"body": {"status": "free"}})).await.result();
        assert_has(&result["content"].to_string(), "`body.status` was sent, but is not a declared field");
        assert_has(&result["content"].to_string(), "Did you mean `state`?");
        assert_eq!(world.api.take_one().json(), json!({"status": "free"}));
    }
    let result = gateway.call("s", "post", json!({"body": {"state": "free"}})).await.result();
    assert!(!result.to_string().contains("declared"), "{result}");
}

#[tokio::test]
async fn an_upstream_gets_converted_arguments_and_mirrors_also_in_search_mode() {
    let world = World::new().await;
    let integer = json!({"type": "integer"});
    let zone = json!({"type": "integer", "default": 3, "x-mcp-header": "Zone"});
    let properties = json!({"word": {"type": "string"}, "page": integer, "from": integer, "zone": zone});
    let schema = json!({"type": "object", "properties": properties, "required": ["word", "zone"]});
    let tools = json!([
        {"name": "look", "inputSchema": schema, "annotations": {"readOnlyHint": true}},
        {"name": "erase", "inputSchema": schema},
    ]);
    serve_mcp(&world.api, tools, json!({"result": {"content": []}}));
    let server = json!({"auth": "anonymous", "listing": "search", "sources": [{"mcp": world.api.url}]});
    let gateway = world.gateway(json!({"s": server})).await;

    let found = gateway.call("s", "search_tools", json!({"query": "look erase", "limit": "1"})).await.result();
    assert_eq!(found["structuredContent"]["tools"].as_array().unwrap().len(), 1);

    let arguments = json!({"word": 7, "page": null, "from": ""});
    let call = |way, name| gateway.call("s", way, json!({"name": name, "arguments": arguments.to_string()}));
    assert_has(&call("call_write_tool", "erase").await.failure(), "`from` cannot be \"\"");
    call("call_read_tool", "look").await.result();
    let seen = world.api.take().pop().unwrap();
    assert_eq!(seen.json()["params"]["arguments"], json!({"word": "7", "zone": 3}));
    assert_eq!(seen.header("mcp-param-zone"), Some("3"));
}

#[tokio::test]
async fn an_empty_array_stands_for_an_empty_body_and_for_no_arguments() {
    let world = World::new().await;
    let gateway = serve(&world, &desks()).await;
    assert_eq!(sent_body(&world, &gateway, "post", json!([])).await, json!({}));

    let mut server = world.open_server(json!({"openapi": "api.json"}));
    server["listing"] = "search".into();
    let gateway = world.gateway(json!({"s": server})).await;
    gateway.call("s", "call_read_tool", json!({"name": "get", "arguments": []})).await.success();
    assert_eq!(world.api.take_one().target, "/desks");
}
