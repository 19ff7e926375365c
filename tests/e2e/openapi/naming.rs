//! What tools are called: `naming`, `max_name_length` and a name's first character.

use serde_json::{Value, json};
use toolgate_tests::{Answer, UNKNOWN_TOOL, World, assert_has, merged, spec_with};

fn server(world: &World, source: Value, changes: Value) -> Value {
    merged(world.open_server(merged(json!({"openapi": "api.json"}), source)), changes)
}

async fn served_names(spec: Value, source: Value, changes: Value) -> Vec<String> {
    let world = World::new().await;
    world.write("api.json", spec.to_string());
    let gateway = world.gateway(json!({"s": server(&world, source, changes)})).await;
    let listing = gateway.list("s").await.result();
    listing["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_summary_names_a_tool_and_the_id_tells_twins_apart() {
    let spec = spec_with(json!({
        "a": {"summary": "List an organization's members.", "description": "List an organization's members. More."},
        "b": {"summary": "Get a hook"},
        "c": {"summary": "Get hook"},
        "d": {"description": "No summary"},
        "e": {"summary": "Créer"},
        "f": {"summary": "D"},
        "g": {"summary": "2FA: enable", "deprecated": true},
    }));
    let names = served_names(spec, json!({"naming": "summary"}), json!({})).await;
    assert_eq!(names, ["list_organizations_members", "get_hook_b", "get_hook_c", "d", "e", "d_f", "_2fa_enable"]);
}

#[tokio::test]
async fn fastapi_s_path_and_method_are_taken_off() {
    let paths = json!({
        "/flows/{id}": {"get": {"operationId": "read_flow_flows__id__get"}},
        "/block-types/": {"post": {"operationId": "create_type_block_types__post"}},
        "/a": {"get": {"operationId": "read_a_get"}},
        "/b": {"get": {"operationId": "read_b_get"}, "put": {"operationId": "custom_put"}},
    });
    let names =
        served_names(json!({"openapi": "3.1.0", "paths": paths}), json!({"naming": "fastapi"}), json!({})).await;
    assert_eq!(names, ["read_flow", "create_type", "read_a_get", "read_b_get", "custom_put"]);
}

#[tokio::test]
async fn a_tool_s_name_does_not_start_with_a_digit() {
    let spec = spec_with(json!({"2fa": {}, "-x": {}, "plain": {}}));
    for (source, wanted) in [
        (json!({}), ["_2fa", "_-x", "plain"]),
        (json!({"prefix": "p_"}), ["p_2fa", "p_-x", "p_plain"]),
        (json!({"prefix": "1p_"}), ["_1p_2fa", "_1p_-x", "_1p_plain"]),
        (json!({"overrides": {"2fa": {"name": "mfa"}, "plain": {"name": "3d"}}}), ["mfa", "_-x", "_3d"]),
    ] {
        assert_eq!(served_names(spec.clone(), source, json!({})).await, wanted);
    }
    let longest = "9".repeat(64);
    let names = served_names(spec_with(json!({"2fa": {}, "_2fa": {}, longest: {}})), json!({}), json!({})).await;
    assert!(names[0].starts_with("_2fa_") && names[1] == "_2fa", "{names:?}");
    assert!(names[2].starts_with("_99") && names[2].len() == 64, "{names:?}");
}

#[tokio::test]
async fn a_rule_holds_under_either_name_of_a_tool() {
    for (prefix, tool) in [("", "2fa"), ("1p_", "wipe")] {
        let world = World::new().await;
        world.write("api.json", spec_with(json!({tool: {}, "other": {}})).to_string());
        let served = format!("_{prefix}{tool}");
        for name in [&served[1..], &served] {
            let with = |source, rules| server(&world, merged(json!({"prefix": prefix}), source), rules);
            let servers = json!({
                "denied": with(json!({}), json!({"deny": [{"tools": {"names": [name]}}]})),
                "excluded": with(json!({"exclude": {"names": [format!("{name}*")]}}), json!({})),
                "condition": with(json!({}), json!({"deny": [{"when": format!("tool.name == '{name}'")}]})),
                "allowed": with(json!({}), json!({"allow": [{"tools": {"names": [name]}, "when": "tool.name != ''"}]})),
                "trimmed": with(json!({"overrides": [{"tools": {"names": [name]}, "remove_fields": ["x"]}]}), json!({})),
                "keyed": with(json!({"overrides": {tool: {"remove_fields": ["x"]}}}), json!({})),
            });
            let gateway = world.gateway(servers).await;
            for id in ["denied", "excluded"] {
                assert_eq!(gateway.call(id, &served, json!({})).await.error(), UNKNOWN_TOOL);
            }
            gateway.call("condition", &served, json!({})).await.failure();
            assert!(world.api.take().is_empty());
            world.api.answer(Answer::json(json!({"x": 1, "y": 2})));
            for (id, wanted) in [("allowed", r#"{"x":1,"y":2}"#), ("trimmed", r#"{"y":2}"#), ("keyed", r#"{"y":2}"#)] {
                assert_eq!(gateway.call(id, &served, json!({})).await.success(), wanted);
            }
            world.api.take();
        }
    }
}

#[tokio::test]
async fn a_limit_shortens_names_and_takes_none_out_of_a_rule() {
    let long = |end: &str| format!("{}_{end}", "x".repeat(40));
    let spec = spec_with(json!({long("get"): {}, long("list"): {}, long("delete"): {}, "short": {}}));
    let changes = json!({"max_name_length": 30, "deny": [{"tools": {"names": ["*_delete"]}}]});
    let names = served_names(spec, json!({"prefix": "p_"}), changes).await;
    assert_eq!(Vec::from_iter(names.iter().map(String::len)), [30, 30, 7]);
    assert_ne!(names[0], names[1]);
}

#[tokio::test]
async fn check_warns_of_long_names_only_where_a_client_is_given_them() {
    let world = World::new().await;
    world.write("api.json", spec_with(json!({"x".repeat(56): {}, "y".repeat(57): {}})).to_string());
    let pinning = |glob| json!({"listing": "search", "search": {"pinned": {"names": [glob]}}});
    for (changes, is_warned) in [
        (json!({}), true),
        (json!({"max_name_length": 64}), false),
        (json!({"listing": "search"}), false),
        (pinning("x*"), false),
        (pinning("y*"), true),
    ] {
        let config = world.config(json!({"s": server(&world, json!({}), changes)}), json!({}));
        let output = world.run(&config, "check", &[]).await;
        assert_eq!((output.code, output.stdout.contains("`max_name_length: 56`")), (0, is_warned), "{output:?}");
    }
    for (prefix, limit, wanted) in
        [("", 65, "give 16 to 64"), ("", 0, "give 16 to 64"), ("prefix_", 20, "must leave 16")]
    {
        let server = server(&world, json!({"prefix": prefix}), json!({"max_name_length": limit}));
        assert_has(&world.run(&world.config(json!({"s": server}), json!({})), "check", &[]).await.stderr, wanted);
    }
}
