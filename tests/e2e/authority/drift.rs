//! A rule does not lapse over a mistyped field, or when a spec renames a field or moves a tool.

use serde_json::{Value, json};
use toolgate_tests::{World, assert_has, eventually, merged, names, spec_with};

use super::support::{post, source_of};

#[tokio::test]
async fn a_field_that_no_tool_of_a_rule_declares_is_reported_and_still_loads() {
    let world = World::new().await;
    let line = json!({"allOf": [{"properties": {"sku": {}}}, {"oneOf": [{"properties": {"gift": {}}}]}]});
    let order = json!({"properties": {
        "owner": {"type": "string"}, "lines": {"type": "array", "items": line},
        "roles": {"type": "array", "items": {"type": "string"}},
        "labels": {"properties": {"a": {}}, "additionalProperties": {"type": "string"}},
    }});
    let paths =
        json!({"/order": post("order", "application/json", order), "/any": post("any", "application/json", json!({}))});
    let source = source_of(&world, paths, json!({"overrides": {"order": {"fixed": {"body.owner": "me"}}}}));
    for (tool, when, warning) in [
        ("order", "has(args.body.froce)", Some("declares the field `body.froce`")),
        ("order", "args.body.lines.exists(it, has(it.skuu))", Some("`body.lines.skuu`")),
        ("order", "args.body.lines.exists(it, has(it.gift) && it.sku == args.body.owner)", None),
        ("order", "'admin' in args.body.roles || has(args.body.labels.b)", None),
        ("any", "has(args.body.force)", None),
        ("any", "has(args.force)", Some("the argument `force`")),
    ] {
        let server =
            world.server(json!({"sources": [source], "confirm": [{"tools": {"names": [tool]}, "when": when}]}));
        let output = world.run(&world.config(json!({"a": server}), json!({})), "check", &[]).await;
        assert_eq!((output.code, output.stdout.contains("no tool of")), (0, warning.is_some()), "{when}: {output:?}");
        assert_has(&output.stdout, warning.unwrap_or_default());
    }
}

fn publish(world: &World, operations: Value) {
    world.write("spec.json", spec_with(operations).to_string());
}

fn server(world: &World, rules: Value) -> Value {
    world.server(merged(json!({"sources": [world.source(json!({"openapi": "spec.json"}))]}), rules))
}

#[tokio::test]
async fn a_spec_that_renames_what_a_condition_reads_waits_until_the_condition_agrees() {
    let top = |name: &str| json!({"name": name, "in": "query", "schema": {"type": "boolean"}});
    let nested = |name: &str| {
        let schema = json!({"type": "object", "properties": {name: {"type": "boolean"}}});
        json!({"name": "options", "in": "query", "style": "deepObject", "schema": schema})
    };
    let cases = [
        (top("force"), top("hard"), "", json!({"hard": true})),
        (nested("force"), nested("hard"), "options.", json!({"options": {"hard": true}})),
    ];
    for (old, new, parent, arguments) in cases {
        let world = World::new().await;
        let taking = |parameter: &Value| json!({"parameters": [parameter]});
        let denying = |when: String| json!({"a": server(&world, json!({"deny": [{"when": when}]}))});
        publish(&world, json!({"wipe": taking(&old), "other": taking(&old)}));
        let mut gateway = world.gateway(denying(format!("has(args.{parent}force)"))).await;
        let token = world.token("a", json!({}));

        publish(&world, json!({"wipe": taking(&new), "other": taking(&old)}));
        gateway.log_with(&format!("the tool `wipe` would no longer have `{parent}force`")).await;
        assert!(!gateway.list("a").token(&token).await.body.contains("hard"));

        let both = denying(format!("has(args.{parent}force) || has(args.{parent}hard)"));
        gateway.rewrite_config(world.config(both, json!({})));
        eventually("the spec applies", async || gateway.list("a").token(&token).await.body.contains("hard")).await;
        assert_has(&gateway.call("a", "wipe", arguments).token(&token).await.failure(), "forbids it");
    }
}

#[tokio::test]
async fn a_spec_that_moves_a_tool_out_of_a_denied_tag_waits_until_a_rule_names_it() {
    let world = World::new().await;
    let admin = json!({"tags": ["admin"]});
    publish(&world, json!({"read": {}, "wipe": admin, "reset": admin}));
    let rules = json!({"allow": [{"tools": {"methods": ["GET"]}}], "deny": [{"tools": admin}]});
    let mut gateway = world.gateway(json!({"a": server(&world, rules.clone())})).await;
    let token = world.token("a", json!({}));

    publish(&world, json!({"read": {}, "wipe": {"tags": ["tidy"]}, "reset": admin}));
    gateway.log_with("this would no longer match the tool `wipe`").await;
    assert_eq!(names(&gateway.list("a").token(&token).await), "read");

    let agreed = merged(rules, json!({"allow": [{"tools": {"names": ["read", "wipe"]}}]}));
    gateway.rewrite_config(world.config(json!({"a": server(&world, agreed)}), json!({})));
    eventually("the spec applies", async || names(&gateway.list("a").token(&token).await) == "read wipe").await;
}
