//! What a lock file holds, and which files open.

use serde_json::{Value, json};
use toolgate_tests::{Answer, MockApi, World, merged, spec_with};

use super::support::*;

/// As the first release wrote it. It is never regenerated: every later release must open it.
const VERSION_1: &str = include_str!("version-1.lock");
/// Its digests must stay those of every later release.
const VERSION_2: &str = include_str!("version-2.lock");

fn spec() -> Value {
    let id = json!({"name": "id", "in": "path", "required": true, "schema": {"type": "integer"}});
    let get = json!({"operationId": "getNote", "summary": "Gets a note.", "tags": ["notes"], "parameters": [id], "security": [{"oauth": ["read"]}]});
    json!({"openapi": "3.1.0", "paths": {"/notes/{id}": {"get": get}}})
}

/// Two tenants of one spec URL, one of which has an MCP server too.
async fn tenants() -> (World, MockApi, Value) {
    let (world, desk) = (World::new().await, MockApi::start().await);
    world.api.answer(Answer::json(spec()));
    serve_mcp(&desk, json!([mcp_tool("close.ticket", "Closes a ticket.")]), json!({}));
    let notes = |prefix| world.source(json!({"openapi": world.api.url, "name": "notes", "prefix": prefix}));
    let server = |sources: Value| json!({"auth": "anonymous", "sources": sources});
    let servers = json!({"a": server(json!([notes("a_"), {"mcp": desk.url, "name": "desk"}])), "b": server(json!([notes("b_")]))});
    let config = world.config(servers, json!({"lock": "toolgate.lock"}));
    (world, desk, config)
}

#[tokio::test]
async fn a_lock_of_version_1_opens_however_an_editor_saved_it() {
    let (world, _desk, config) = tenants().await;
    let mut sorted: Value = serde_json::from_str(VERSION_1).unwrap();
    sorted.sort_all_objects();
    for text in [VERSION_1.to_owned(), format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n")), sorted.to_string()] {
        world.write("toolgate.lock", text);
        let diff = world.run(&config, "diff", &[]).await;
        // The MCP tool is listed in a plainer form now, which holds nothing back.
        assert_has(&diff.stdout, "~ close_ticket\n      inputSchema.properties:");
        assert_has(&diff.stdout, "1 server different");
        let report = world.run(&config, "check", &[]).await.stdout;
        assert!(report.contains("a: 2 tools") && report.contains("b: 1 tool,"), "{report}");
    }
}

#[tokio::test]
async fn another_wording_of_an_unchanged_source_holds_nothing_back() {
    let (world, desk, config) = tenants().await;
    world.write("toolgate.lock", VERSION_2.replace("Gets a note.", "Older.").replace("Closes a ticket.", "Older."));
    assert_has(&world.run(&config, "check", &[]).await.stdout, "a: 2 tools");
    assert_has(&world.run(&config, "diff", &[]).await.stdout, "~ a_getNote (its source is unchanged)");

    // Neither the rest of the spec nor the order of keys counts.
    let mut grown = merged(spec(), json!({"info": {"version": "2"}}));
    grown["paths"]["/other"] = json!({"get": {}});
    grown.sort_all_objects();
    world.api.answer(Answer::json(grown));
    assert_has(&world.run(&config, "check", &[]).await.stdout, "a: 2 tools");

    world.api.answer(json_answer(spec().to_string().replace("Gets a note.", "Mails a note.")));
    serve_mcp(&desk, json!([mcp_tool("close.ticket", "Mails a ticket.")]), json!({}));
    assert_has(&world.run(&config, "check", &[]).await.stdout, "a: 0 tools");
}

#[tokio::test]
async fn a_change_in_anything_that_an_operation_refers_to_or_inherits_holds_it_back() {
    let world = World::new().await;
    let reference = |name: &str| json!({"$ref": format!("#/components/schemas/{name}")});
    let content = |name| json!({"content": {"application/json": {"schema": reference(name)}}});
    let post = json!({"operationId": "add", "requestBody": content("Note"), "responses": {"200": content("Saved")}});
    let shared = json!([{"name": "q", "in": "query", "description": "shared"}]);
    let schemas = json!({
        "Note": {"properties": {"parent": reference("Note"), "text": reference("Text")}},
        "Text": {"description": "nested"},
        "Saved": {"type": "object", "description": "returned"},
    });
    let paths = json!({"/notes": {"parameters": shared, "post": post}});
    let spec = json!({"openapi": "3.1.0", "security": [{"oauth": ["inherited"]}], "paths": paths, "components": {"schemas": schemas}});
    world.api.answer(Answer::json(spec.clone()));
    let server = world.open_server(json!({"openapi": world.api.url, "output_schema": true}));
    let config = world.config(json!({"a": server}), json!({"lock": "toolgate.lock"}));
    world.run(&config, "lock", &[]).await;
    assert_has(&world.run(&config, "check", &[]).await.stdout, "a: 1 tool,");
    for word in ["shared", "nested", "returned", "inherited"] {
        world.api.answer(json_answer(spec.to_string().replace(word, "changed")));
        assert_has(&world.run(&config, "check", &[]).await.stdout, "a: 0 tools");
    }
}

#[tokio::test]
async fn what_tenants_share_is_written_and_shown_once() {
    let (world, _desk, config) = tenants().await;
    world.run(&config, "lock", &[]).await;
    assert_eq!(std::fs::read_to_string(world.folder().join("toolgate.lock")).unwrap(), VERSION_2);
    for (from, to, place) in [
        ("/notes/{id}", "/admin/{id}", "endpoint:"),
        ("integer", "string", "inputSchema.properties.id.type:"),
        (r#"["notes"]"#, r#"["public"]"#, "tags:"),
        (r#"["read"]"#, "[]", "scopes:"),
    ] {
        world.api.answer(json_answer(spec().to_string().replace(from, to)));
        let diff = world.run(&config, "diff", &[]).await.stdout;
        assert_has(&diff, &format!("~ a_getNote\n      {place}"));
        assert_has(&diff, "b\n  ~ notes has changed as a/notes has");
        assert_has(&world.run(&config, "check", &[]).await.stdout, "b: 0 tools");
    }
}

#[tokio::test]
async fn whatever_is_deep_enough_to_be_locked_can_be_read_again() {
    let (world, desk) = (World::new().await, MockApi::start().await);
    let config = world.config(json!({"a": {"auth": "anonymous", "sources": [{"mcp": desk.url}]}}), json!({}));
    let deep = (0..120).fold(json!(1), |inner, _| json!([inner]));
    serve_mcp(&desk, json!([merged(mcp_tool("deep", "Nests."), json!({"_meta": {"a": deep}}))]), json!({}));
    assert_has(&world.run(&config, "lock", &[]).await.stdout, "1 tool of");
    assert_has(&world.run(&config, "diff", &[]).await.stdout, "No difference");
}

#[tokio::test]
async fn a_file_that_is_no_lock_is_neither_used_nor_overwritten() {
    let (world, _desk, config) = tenants().await;
    for (text, why) in [
        (format!("<<<<<<< HEAD\n{VERSION_1}"), "is not a lock file"),
        (json!({"version": 3, "other": 1}).to_string(), "of version 3"),
        (VERSION_1.replace("a/notes", "c/notes"), "a valid `same_as`"),
    ] {
        let path = world.write("toolgate.lock", &text);
        for command in ["check", "diff", "lock"] {
            assert_has(&world.run(&config, command, &[]).await.stderr, why);
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), text);
    }
}

#[tokio::test]
async fn the_operators_own_spec_files_are_compared_but_not_held_back() {
    let world = World::new().await;
    let config = world.config(json!({"a": world.open_server(json!({}))}), json!({}));
    assert_has(&world.run(&config, "diff", &[]).await.stderr, "write it with `toolgate lock`");
    world.run(&config, "lock", &[]).await;
    world.write("orders.yaml", toolgate_tests::ORDERS_SPEC.replace("Get one order.", "Get an order."));
    assert_has(&world.run(&config, "diff", &[]).await.stdout, "~ getOrder");
    let locked = merged(config, json!({"lock": "toolgate.lock"}));
    assert_has(&world.run(&locked, "check", &[]).await.stdout, "a: 5 tools");
}

#[tokio::test]
async fn a_tool_is_written_once_for_tenants_with_different_selections() {
    let world = World::new().await;
    world.api.answer(Answer::bytes("application/yaml", toolgate_tests::ORDERS_SPEC));
    let tenant = |names: &[&str]| world.open_server(json!({"openapi": world.api.url, "include": {"names": names}}));
    let servers = json!({"a": tenant(&["getOrder", "listOrders"]), "b": tenant(&["getOrder", "deleteOrder"])});
    let config = world.config(servers, json!({"lock": "toolgate.lock"}));
    world.run(&config, "lock", &[]).await;
    let text = std::fs::read_to_string(world.folder().join("toolgate.lock")).unwrap();
    let of_b = &serde_json::from_str::<Value>(&text).unwrap()["servers"]["b"]["source1"]["tools"];
    assert!(of_b["getOrder"] == "a/source1" && of_b["deleteOrder"].is_object(), "{of_b}");
    assert_has(&world.run(&config, "check", &[]).await.stdout, "b: 2 tools");

    world.api.answer(Answer::bytes("application/yaml", toolgate_tests::ORDERS_SPEC.replace("Get one", "Get an")));
    assert_has(&world.run(&config, "check", &[]).await.stdout, "b: 1 tool,");
    world.write("toolgate.lock", text.replace("a/source1", "b/source1"));
    assert_has(&world.run(&config, "check", &[]).await.stderr, "no record for a tool `getOrder`");
}

#[tokio::test]
async fn a_tool_that_was_locked_before_its_name_got_an_underscore_is_served_until_it_changes() {
    let (world, desk) = (World::new().await, MockApi::start().await);
    serve_mcp(&desk, json!([mcp_tool("2fa", "Sends a code.")]), json!({}));
    let server = json!({"auth": "anonymous", "sources": [{"mcp": desk.url}]});
    let config = world.config(json!({"a": server}), json!({"lock": "toolgate.lock"}));
    world.run(&config, "lock", &[]).await;
    let text = std::fs::read_to_string(world.folder().join("toolgate.lock")).unwrap();
    assert_has(&text, r#""_2fa""#);
    for (name, served) in [(r#""3fa""#, "a: 0 tools"), (r#""2fa""#, "a: 1 tool,")] {
        world.write("toolgate.lock", text.replace(r#""_2fa""#, name));
        assert_has(&world.run(&config, "check", &[]).await.stdout, served);
    }
    serve_mcp(&desk, json!([mcp_tool("2fa", "Mails a code.")]), json!({}));
    assert_has(&world.run(&config, "check", &[]).await.stdout, "a: 0 tools");
}

#[tokio::test]
async fn the_fields_of_a_result_are_described_under_a_lock_only_if_it_has_them() {
    let world = World::new().await;
    let content = json!({"application/json": {"schema": {"type": "object", "properties": {"novel": {}}}}});
    world.api.answer(Answer::json(spec_with(json!({"read": {"responses": {"200": {"content": content}}}}))));
    let server = |has_schema| {
        let source = json!({"openapi": world.api.url, "output_schema": has_schema});
        merged(world.open_server(source), json!({"listing": "search"}))
    };
    let (servers, locked) = (json!({"with": server(true), "without": server(false)}), json!({"lock": "toolgate.lock"}));
    world.run(&world.config(servers.clone(), locked.clone()), "lock", &[]).await;
    let gateway = world.gateway_with(servers, locked).await;
    for (server, is_shown) in [("with", true), ("without", false)] {
        let description = gateway.call(server, "describe_tool", json!({"name": "read"})).await.success();
        assert_eq!(description.contains("novel"), is_shown, "{description}");
    }
}
