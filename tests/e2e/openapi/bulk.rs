//! Changing many tools at once: `overrides` as a list, and a source's `hidden`.

use serde_json::{Value, json};
use toolgate_tests::{Answer, World, assert_has, eventually, spec_with};

use super::support::{check, tool_in};

fn query(name: &str) -> Value {
    json!({"name": name, "in": "query", "schema": {"type": "string"}})
}

#[tokio::test]
async fn a_later_entry_takes_precedence_and_what_is_hidden_adds_up() {
    let world = World::new().await;
    let overrides = json!([
        {"tools": {}, "description": "Any.", "annotations": {"openWorldHint": false}, "fixed": {"tenant": "a"}},
        {"tools": {"methods": ["POST"]}, "annotations": {"readOnlyHint": true}},
        {"tools": {"names": ["shop_list*"]}, "name": "open", "hidden": ["limit", "status"], "remove_fields": ["x"]},
        {"tools": {"names": ["shop_listOrders"]}, "description": "Open.", "hidden": ["limit"], "remove_fields": ["y"],
         "fixed": {"tenant": "b", "status": "open"}},
    ]);
    let gateway =
        world.gateway(json!({"s": world.open_server(json!({"prefix": "shop_", "overrides": overrides}))})).await;
    let listing = gateway.list("s").await;
    let (open, create) = (tool_in(&listing, "shop_open"), tool_in(&listing, "shop_createOrder"));
    assert_eq!((&open["description"], &create["description"]), (&json!("Open."), &json!("Any.")));
    assert_eq!(open["inputSchema"]["properties"], json!({}));
    assert_eq!(open["annotations"]["openWorldHint"], false);
    assert_eq!(create["annotations"]["readOnlyHint"], true);
    assert_eq!(tool_in(&listing, "shop_deleteOrder")["annotations"]["readOnlyHint"], false);

    world.api.answer(Answer::json(json!({"x": 1, "y": 2, "z": 3})));
    assert_eq!(gateway.call("s", "shop_open", json!({})).await.result()["structuredContent"], json!({"z": 3}));
    assert_eq!(world.api.take_one().target, "/tenants/b/orders?status=open");
    gateway.call("s", "shop_getOrder", json!({"id": 1})).await.success();
    assert_eq!(world.api.take_one().target, "/tenants/a/orders/1");
}

#[tokio::test]
async fn servers_with_one_list_and_different_prefixes_each_get_their_own_matches() {
    let world = World::new().await;
    let overrides = json!([{"tools": {"names": ["a_get*", "b_list*"]}, "description": "Chosen."}]);
    let server = |prefix| world.open_server(json!({"prefix": prefix, "overrides": overrides}));
    let gateway = world.gateway(json!({"a": server("a_"), "b": server("b_")})).await;
    for (id, is_chosen) in [("a", true), ("b", false)] {
        let tool = tool_in(&gateway.list(id).await, &format!("{id}_getOrder"));
        assert_eq!(tool["description"] == "Chosen.", is_chosen);
    }
}

#[tokio::test]
async fn only_the_selected_tools_get_an_output_schema() {
    let world = World::new().await;
    let overrides = json!([
        {"tools": {"tags": ["orders"]}, "output_schema": true},
        {"tools": {"methods": ["POST"], "tags": ["orders"]}, "output_schema": false},
    ]);
    let gateway = world.gateway(json!({"s": world.open_server(json!({"overrides": overrides}))})).await;
    let listing = gateway.list("s").await;
    for (name, has_schema) in [("getOrder", true), ("createOrder", false), ("refundOrder", false)] {
        assert_eq!(tool_in(&listing, name).get("outputSchema").is_some(), has_schema, "{name}");
    }
}

#[tokio::test]
async fn what_misses_is_reported_and_is_an_error_if_it_restricts() {
    let world = World::new().await;
    let one = |entry: Value| json!({"overrides": [entry]});
    for (source, code, wanted) in [
        (one(json!({"tools": {"tags": ["order"]}, "description": "a"})), 0, "Did you mean `orders`?"),
        (
            one(json!({"tools": {"methods": ["PUT"]}, "description": "a"})),
            0,
            "overrides[0].tools: this matches no tool",
        ),
        (one(json!({"tools": {"names": ["getOrder", "gone"]}, "remove_fields": ["a"]})), 1, "`gone` matches no tool"),
        (one(json!({"tools": {"methods": ["PUT"]}, "keep_fields": ["a"]})), 1, "this matches no tool"),
        (one(json!({"tools": {"methods": ["GET"]}, "hidden": ["limit"]})), 1, "`getOrder`: the tool has no argument"),
        (one(json!({"tools": {"paths": ["*/{id}"]}, "fixed": {"id": true}})), 1, "overrides[0].fixed.id: `getOrder`"),
        (one(json!({"tools": {"methods": ["GET"]}, "name": "read"})), 1, "would both be named `read`"),
        (one(json!({"tools": {"sources": ["source1"]}})), 1, "only the tools of its own source"),
        (one(json!({"description": "a"})), 1, "say which tools"),
        (one(json!({"tools": {}, "hiden": []})), 1, "hiden"),
        (json!({"overrides": {"getOrder": {"tools": {}}}}), 1, "only for `overrides` that are a list"),
        (
            json!({"overrides": [{"tools": {"tags": ["payments"]}}], "include": {"tags": ["orders"]}}),
            0,
            "has no effect",
        ),
        (json!({"hidden": ["limt"]}), 1, "Did you mean `limit`?"),
        (json!({"hidden": ["id"]}), 1, "the tool `getOrder` requires this"),
        (json!({"hidden": ["id"], "exclude": {"paths": ["*{id}*"]}}), 0, "2 tools"),
        (json!({"hidden": ["id"], "overrides": [{"tools": {"paths": ["*{id}*"]}, "fixed": {"id": 1}}]}), 0, "5 tools"),
    ] {
        let output = check(&world, source.clone()).await;
        assert_eq!(output.code, code, "{source}: {output:?}");
        assert_has(&(output.stdout + &output.stderr), wanted);
    }
}

#[tokio::test]
async fn a_source_hides_an_argument_in_every_tool_that_has_it() {
    let world = World::new().await;
    let header = |name| json!({"name": name, "in": "header", "schema": {"type": "string"}});
    let spec = spec_with(json!({
        "one": {"parameters": [query("pretty"), header("Sudo"), query("q")]},
        "two": {"parameters": [query("pretty"), header("pretty"), header("sudo")]},
        "three": {},
    }));
    world.write("api.json", spec.to_string());
    let source = json!({"openapi": "api.json", "hidden": ["pretty", "Sudo"]});
    let gateway = world.gateway(json!({"s": world.open_server(source)})).await;
    let listing = gateway.list("s").await;
    assert_eq!(tool_in(&listing, "one")["inputSchema"]["properties"], json!({"q": {"type": "string"}}));
    assert_eq!(tool_in(&listing, "two")["inputSchema"]["properties"], json!({}));
    assert_has(&gateway.call("s", "one", json!({"Sudo": "root"})).await.failure(), "`Sudo`");
    gateway.call("s", "three", json!({})).await.success();
    assert_eq!(world.api.take_one().target, "/three");
}

#[tokio::test]
async fn no_key_of_an_object_sets_what_a_source_hides() {
    let world = World::new().await;
    let filter = json!({"name": "f", "in": "query", "schema": {"type": "object"}});
    let post = |id: &str, media_type: &str, field: &str| {
        let content = json!({media_type: {"schema": {"type": "object", "properties": {field: {"type": "string"}}}}});
        json!({"post": {"operationId": id, "parameters": [filter], "requestBody": {"content": content}}})
    };
    let paths = json!({
        "/has": {"get": {"operationId": "has", "parameters": [query("sudo")]}},
        "/form": post("form", "application/x-www-form-urlencoded", "n"),
        "/parts": post("parts", "multipart/form-data", "n"),
        "/json": post("json", "application/json", "n"),
        "/own": post("own", "application/json", "sudo"),
    });
    world.write("api.json", json!({"openapi": "3.1.1", "paths": paths}).to_string());
    let source = json!({"openapi": "api.json", "hidden": ["sudo"]});
    let gateway = world.gateway(json!({"s": world.open_server(source)})).await;
    for tool in ["form", "parts", "json"] {
        for (argument, key) in [("f", "sudo"), ("f", "Sudo[]"), ("body", "sudo"), ("body", "SUDO")] {
            assert_has(&gateway.call("s", tool, json!({argument: {key: "root"}})).await.failure(), key);
        }
        gateway.call("s", tool, json!({"f": {"a": 1}, "body": {"n": "sudo"}})).await.success();
        assert_eq!(world.api.take_one().target, format!("/{tool}?a=1"));
    }
    gateway.call("s", "own", json!({"body": {"sudo": "yes"}})).await.success();
    assert_eq!(world.api.take_one().json(), json!({"sudo": "yes"}));
}

#[tokio::test]
async fn a_spec_that_takes_a_tool_out_of_a_restriction_waits_until_the_configuration_agrees() {
    let by_tag = json!({"tools": {"tags": ["people"]}, "remove_fields": ["pay"]});
    let by_name = json!({"tools": {"names": ["one"]}, "description": "Reviewed."});
    let cases = [
        (json!({"overrides": [by_tag]}), "no longer match the tool `one`", json!({"overrides": [by_tag, by_name]})),
        (
            json!({"hidden": ["sudo"]}),
            "would have `as_user` and no longer `sudo`",
            json!({"hidden": ["sudo", "as_user"]}),
        ),
    ];
    for (before, reason, after) in cases {
        let world = World::new().await;
        let old = json!({"tags": ["people"], "parameters": [query("sudo")]});
        let new = json!({"tags": ["staff"], "parameters": [query("as_user")]});
        let servers = |mut source: Value| {
            source["openapi"] = "api.json".into();
            json!({"s": world.open_server(source)})
        };
        world.write("api.json", spec_with(json!({"one": old, "two": old})).to_string());
        let mut gateway = world.gateway(servers(before)).await;

        world.write("api.json", spec_with(json!({"one": new, "two": old, "added": {}})).to_string());
        gateway.log_with(reason).await;
        assert!(!gateway.list("s").await.tool_names().contains("added"));

        gateway.rewrite_config(world.config(servers(after), json!({})));
        eventually("the spec applies", async || gateway.list("s").await.tool_names().contains("added")).await;
    }
}

#[tokio::test]
async fn the_other_hints_follow_read_only_unless_stated_and_stay_out_of_the_lock() {
    let world = World::new().await;
    let overrides = json!([
        {"tools": {"names": ["refundOrder"]}, "annotations": {"idempotentHint": false}},
        {"tools": {"methods": ["POST"]}, "annotations": {"readOnlyHint": true}},
        {"tools": {"names": ["getOrder"]}, "annotations": {"readOnlyHint": false}},
    ]);
    let servers = json!({"s": world.open_server(json!({"overrides": overrides}))});
    let listing = world.gateway(servers.clone()).await.list("s").await;
    let hints = |[read_only, destructive, idempotent]: [bool; 3]| json!({"readOnlyHint": read_only, "destructiveHint": destructive, "idempotentHint": idempotent});
    assert_eq!(tool_in(&listing, "createOrder")["annotations"], hints([true, false, true]));
    assert_eq!(tool_in(&listing, "refundOrder")["annotations"], hints([true, false, false]));
    assert_eq!(tool_in(&listing, "getOrder")["annotations"], hints([false, true, false]));

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("toolgate.lock");
    let output = world.run(&world.config(servers, json!({"lock": path})), "lock", &[]).await;
    assert_eq!(output.code, 0, "{output:?}");
    let lock: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_has(&lock.to_string(), &hints([true, true, false]).to_string());
}

#[tokio::test]
async fn messages_lead_from_one_name_of_a_tool_or_an_argument_to_the_other() {
    let world = World::new().await;
    let body = json!({"content": {"application/json": {"schema": {"type": "object", "properties": {"limit": {}}}}}});
    let paths = json!({"/flows": {
        "post": {"operationId": "read_flows_flows_post", "requestBody": body},
        "delete": {"operationId": "delete_flow_flows_delete"},
    }});
    world.write("api.json", json!({"openapi": "3.1.0", "paths": paths}).to_string());
    let renaming = json!([{"tools": {"names": ["delete_flow"]}, "name": "rm_flow"}]);
    for (mut source, wanted) in [
        (json!({"overrides": renaming, "exclude": {"names": ["delete_flow"]}}), "is served as `rm_flow`"),
        (json!({"exclude": {"names": ["delete_flow_flows_delete"]}}), "is served as `delete_flow`"),
        (json!({"overrides": {"read_flows": {"description": "a"}}}), "has the operationId `read_flows_flows_post`"),
        (
            json!({"prefix": "p_", "overrides": [{"tools": {"methods": ["POST"]}, "hidden": ["limit"]}]}),
            "`p_read_flows`: the tool has no argument `limit`. Did you mean `body.limit`?",
        ),
        (json!({"hidden": ["limit"]}), "no tool has the argument `limit`. Did you mean `body.limit`?"),
    ] {
        source["openapi"] = "api.json".into();
        source["naming"] = "fastapi".into();
        let output = check(&world, source).await;
        assert_eq!(format!("{}{}", output.stdout, output.stderr).matches(wanted).count(), 1, "{wanted}: {output:?}");
    }
}
