//! What a lock file holds, and which files open.

use serde_json::{Value, json};
use toolgate_tests::{Answer, MockApi, World, merged};

use super::support::*;

/// As the first release wrote it. It is never regenerated: every later release must open it.
const VERSION_1: &str = include_str!("version-1.lock");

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
async fn what_tenants_share_is_written_and_shown_once() {
    let (world, _desk, config) = tenants().await;
    world.run(&config, "lock", &[]).await;
    let plainer = VERSION_1.replacen("\"object\"\n", "\"object\",\n                \"properties\": {}\n", 1);
    assert_eq!(std::fs::read_to_string(world.folder().join("toolgate.lock")).unwrap(), plainer);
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
        (json!({"version": 2, "other": 1}).to_string(), "of version 2"),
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

    world.write("toolgate.lock", text.replace("Get one order.", "Get an order."));
    assert_has(&world.run(&config, "check", &[]).await.stdout, "b: 1 tool,");
    world.write("toolgate.lock", text.replace("a/source1", "b/source1"));
    assert_has(&world.run(&config, "check", &[]).await.stderr, "no record for a tool `getOrder`");
}
