//! An upstream's schemas are listed as plainly as a spec's, and calls are validated against the whole of them.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, World, assert_has, names};

use super::mock::{Era, MockMcp, params};
use super::support::{in_front_of, open_server};
use crate::openapi::portable::check_tools;

async fn serving(tools: Value, source: Value) -> (World, Gateway, MockMcp) {
    let upstream = MockMcp::start(Era::Modern).await;
    upstream.gives("tools/list", json!({"tools": tools}));
    let (world, gateway) = in_front_of(&[upstream.source(source)]).await;
    (world, gateway, upstream)
}

async fn listed(gateway: &Gateway) -> Vec<Value> {
    gateway.list("a").revision(LEGACY).await.result()["tools"].as_array().unwrap().clone()
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn tool(name: &str, input: Value) -> Value {
    json!({"name": name, "inputSchema": input})
}

#[tokio::test]
async fn each_schema_is_listed_plainly_and_enforced_whole() {
    let text = json!({"type": "string"});
    // What the upstream lists, what the client is shown, arguments that pass and arguments that do not.
    let cases = [
        (json!({"type": "object"}), object(json!({})), json!({}), None),
        (
            object(json!({"a": {"type": "array", "x-order": 1}, "b": true, "c": false})),
            object(json!({"a": {"type": "array", "items": {}}, "b": {}})),
            json!({"a": [1, "x"]}),
            Some(json!({"c": 1})),
        ),
        (
            json!({"$ref": "#/definitions/In", "definitions": {"In": object(json!({"a": {"$ref": "#/definitions/A b"}})), "A b": {"maximum": 3}}}),
            object(json!({"a": {"maximum": 3}})),
            json!({"a": 3}),
            Some(json!({"a": 4})),
        ),
        (
            json!({"oneOf": [{"properties": {"id": text}, "required": ["id"]}, {"properties": {"url": text}, "required": ["url"]}]}),
            json!({"type": "object", "properties": {"id": text, "url": text}, "description": "Give id, or url."}),
            json!({"id": "7"}),
            Some(json!({})),
        ),
        (
            json!({"$schema": "http://json-schema.org/draft-04/schema#", "properties": {
                "a": {"minimum": 0, "exclusiveMinimum": true}, "b": {"items": [text], "additionalItems": false},
            }}),
            object(json!({"a": {"exclusiveMinimum": 0}, "b": {"prefixItems": [text], "items": {}, "maxItems": 1}})),
            json!({"a": 1, "b": ["x"]}),
            Some(json!({"a": 0})),
        ),
        (
            object(json!({"a": {"type": "string", "pattern": "^(?!x)", "nullable": true}})),
            object(json!({"a": {"type": ["string", "null"]}})),
            json!({"a": null}),
            Some(json!({"a": "x"})),
        ),
        (
            object(json!({"a": {"enum": ["", "on"], "default": ""}, "b": {"enum": [""]}})),
            object(json!({"a": {"enum": ["on"]}, "b": {"type": "string", "maxLength": 0}})),
            json!({"a": "", "b": ""}),
            Some(json!({"a": "off"})),
        ),
    ];
    let tools = cases.iter().enumerate().map(|(n, (written, ..))| tool(&format!("t{n}"), written.clone()));
    let (_world, gateway, upstream) = serving(tools.collect(), json!({})).await;
    let tools = listed(&gateway).await;
    check_tools(&tools);
    assert_eq!(tools.len(), cases.len());
    for (tool, (_, shown, good, bad)) in tools.iter().zip(cases) {
        let name = tool["name"].as_str().unwrap();
        assert_eq!(tool["inputSchema"], shown, "{name}");
        gateway.call("a", name, good.clone()).await.success();
        if let Some(bad) = bad {
            gateway.call("a", name, bad).await.failure();
        }
        assert_eq!(params(&upstream.take_one("tools/call"))["arguments"], good);
    }
}

#[tokio::test]
async fn a_malformed_schema_is_repaired_with_a_warning_in_either_form() {
    let cases = [
        (json!([]), json!({})),
        (json!("int"), json!({"type": "integer"})),
        (json!({"type": "any", "description": null, "enum": []}), json!({})),
        (json!({"type": ["String", null], "maxLength": "3"}), json!({"type": ["string", "null"], "maxLength": 3})),
        (json!({"properties": [], "required": {}}), json!({"properties": {}})),
        (json!({"properties": {"b": {"required": true}}}), json!({"properties": {"b": {}}, "required": ["b"]})),
        (json!({"items": [], "anyOf": [], "pattern": "("}), json!({"items": {}})),
        (json!({"minimum": 1, "exclusiveMinimum": true}), json!({"exclusiveMinimum": 1})),
        (json!({"$ref": "#/$defs/Gone"}), json!({})),
        (json!({"$ref": "other.json"}), json!({})),
    ];
    for is_verbatim in [false, true] {
        let both = |(n, (written, _)): (usize, &(Value, Value))| {
            let schema = object(json!({"a": written}));
            json!({"name": format!("t{n}"), "inputSchema": schema, "outputSchema": schema, "title": null})
        };
        let mut tools: Vec<Value> = cases.iter().enumerate().map(both).collect();
        tools.push(json!({"name": "bare", "outputSchema": [], "annotations": {"readOnlyHint": "yes"}}));
        tools.push(tool("hopeless", object(json!({"a": {"$dynamicRef": 7}}))));
        let (_world, mut gateway, _upstream) = serving(tools.into(), json!({"verbatim_schemas": is_verbatim})).await;
        let mut tools = listed(&gateway).await;
        let bare = tools.pop().unwrap();
        assert_eq!((&bare["name"], bare.get("outputSchema"), bare.get("annotations")), (&json!("bare"), None, None));
        assert_eq!(tools.len(), cases.len());
        for (tool, (_, meant)) in tools.iter().zip(&cases) {
            let (name, meant) = (tool["name"].as_str().unwrap(), object(json!({"a": meant})));
            assert_eq!((&tool["inputSchema"], &tool["outputSchema"], tool.get("title")), (&meant, &meant, None));
            gateway.call("a", name, json!({})).await.success();
        }
        assert_has(&gateway.log_with("its schema is malformed").await, "hopeless");
        assert!(gateway.log().matches("repaired the outputSchema").count() >= cases.len());
    }
}

#[tokio::test]
async fn verbatim_schemas_keep_every_keyword_and_name() {
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "x-note": 1,
        "$defs": {"A": {"enum": [""], "nullable": true}}, "properties": {"$a": {"$ref": "#/$defs/A"}}, "anyOf": [{}],
    });
    let written = json!([{"name": "t", "description": "T.", "inputSchema": schema, "outputSchema": schema}]);
    let (world, gateway, _upstream) = serving(written.clone(), json!({"verbatim_schemas": true})).await;
    assert_eq!(json!(listed(&gateway).await), written);

    let config = world.config(json!({"a": open_server(&[world.source(json!({"verbatim_schemas": true}))])}), json!({}));
    let output = world.run(&config, "check", &[]).await;
    assert_has(&(output.stdout + &output.stderr), "only for a source with `mcp` or `command`");
}

#[tokio::test]
async fn an_output_schema_still_admits_the_empty_string() {
    let output = object(json!({"state": {"enum": ["", "on"]}}));
    let tools = json!([{"name": "t", "inputSchema": {}, "outputSchema": output}]);
    let (_world, gateway, _upstream) = serving(tools, json!({})).await;
    assert_eq!(listed(&gateway).await[0]["outputSchema"], output);
}

#[tokio::test]
async fn an_argument_is_listed_under_a_valid_name_and_sent_under_its_own() {
    let properties = json!({"$top": {"maximum": 9}, "ids[]": {"$ref": "#/properties/$top"}, "ids": {}, "$tenant": {}});
    let input = json!({"properties": properties, "required": ["$top"]});
    let behind = json!({"anyOf": [{"$ref": "#/$defs/In"}], "$defs": {"In": object(json!({"$top": {}}))}});
    let source = json!({"overrides": {"find": {"fixed": {"$tenant": "own"}}}});
    let (world, gateway, upstream) = serving(json!([tool("find", input), tool("behind", behind)]), source).await;
    assert_eq!(names(&gateway.list("a").await), "find");
    let tools = listed(&gateway).await;
    check_tools(&tools);
    let arguments: Vec<_> = tools[0]["inputSchema"]["properties"].as_object().unwrap().keys().collect();
    let [top, list, ids] = arguments[..] else { panic!("{arguments:?}") };
    assert_eq!([top, ids], ["top", "ids"]);

    for bad in [json!({"top": 1, "$tenant": "other"}), json!({"$top": 1}), json!({"top": 1, list: 10})] {
        gateway.call("a", "find", bad).await.failure();
    }
    gateway.call("a", "find", json!({"top": 1, list: 2, "ids": 3})).await.success();
    let sent = params(&upstream.take_one("tools/call"))["arguments"].take();
    assert_eq!(sent, json!({"$top": 1, "ids[]": 2, "ids": 3, "$tenant": "own"}));

    let deny = json!([{"tools": {"names": ["find"]}, "when": "args['$top'] > 5"}]);
    let server = world.server(json!({"sources": [upstream.source(json!({}))], "deny": deny}));
    let output = world.run(&world.config(json!({"a": server}), json!({})), "check", &[]).await;
    assert_has(&(output.stdout + &output.stderr), "no tool of this rule has the argument `$top`");
}

#[tokio::test]
async fn an_argument_behind_a_reference_at_the_root_is_renamed_and_those_inside_it_are_not() {
    let node = json!({"$ref": "#/$defs/Node"});
    let defs = json!({"Node": {"properties": {"$top": {"maximum": 9}, "next": node}, "required": ["$top"]}});
    let tools = json!([
        tool("direct", json!({"$ref": "#/$defs/Node", "$defs": defs})),
        tool("wrapped", json!({"allOf": [node], "$defs": defs})),
    ]);
    let (_world, gateway, upstream) = serving(tools, json!({})).await;
    check_tools(&listed(&gateway).await);
    for name in ["direct", "wrapped"] {
        for bad in [json!({"$top": 1}), json!({"top": 10}), json!({"top": 1, "next": {"top": 2}})] {
            gateway.call("a", name, bad).await.failure();
        }
        gateway.call("a", name, json!({"top": 1, "next": {"$top": 2}})).await.success();
        assert_eq!(params(&upstream.take_one("tools/call"))["arguments"], json!({"$top": 1, "next": {"$top": 2}}));
    }
}
