//! What the gateway adds to a result reaches the clients that read only `structuredContent`.

use serde_json::{Value, json};
use toolgate_tests::{
    Answer, LEGACY, MODERN, MockApi, World, assert_has, get_order, mcp_tool, merged, order, serve_mcp,
};

const NOTE: &str = "Response headers:\nlink: </2>; rel=\"next\"";

fn paged(json: &str) -> Answer {
    Answer::bytes("application/json", json.to_owned()).header("link", "</2>; rel=\"next\"")
}

#[tokio::test]
async fn notes_go_first_in_an_object_and_a_value_that_cannot_hold_them_is_text() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"s": world.open_server(json!({}))})).await;
    let notes = format!(r#""structuredContent":{{"_notes":{}"#, json!([NOTE]));
    let large = json!({"a": "x".repeat(20_000)}).to_string();
    for (revision, sent, after_notes) in [
        (MODERN, r#"{"id":1.10}"#, Some(r#","id":1.10}"#)),
        (LEGACY, "{ }", Some(" }")),
        (MODERN, r#"{"a":{"_notes":1}}"#, Some(r#","a":{"_notes":1}}"#)),
        (MODERN, large.as_str(), Some(r#","a":"xxx"#)),
        (LEGACY, "[1]", Some(r#","result":[1]}"#)),
        (MODERN, "[1]", None),
        (MODERN, "null", None),
        (LEGACY, r#"{"_notes":1}"#, None),
        (MODERN, r#"{"\u005fn\u006ftes":1}"#, None),
        ("2025-03-26", "{}", None),
    ] {
        world.api.answer(paged(sent));
        let reply = get_order(&gateway, "s").revision(revision).await;
        assert_eq!(reply.success(), format!("{sent}\n{NOTE}"));
        match after_notes {
            Some(rest) => assert_has(&reply.body, &format!("{notes}{rest}")),
            None => assert_eq!(reply.result().get("structuredContent"), None, "{sent}"),
        }
    }
}

#[tokio::test]
async fn notes_come_before_a_result_that_is_so_long_that_clients_cut_it() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"s": world.open_server(json!({}))})).await;
    let rows = json!(vec!["row"; 10_000]);
    let text = rows.to_string();
    world.api.answer(paged(&text));
    let result = get_order(&gateway, "s").await.result();
    assert_eq!(result["structuredContent"], json!({"_notes": [NOTE], "result": rows}));
    assert_eq!(result["content"][0]["text"], text);

    let file = Answer::bytes("text/plain", text.clone());
    world.api.answer(file.clone().header("link", "</2>; rel=\"next\""));
    assert_eq!(get_order(&gateway, "s").await.success(), format!("{NOTE}\n{text}"));
    world.api.answer(file.header("content-disposition", "attachment; filename=a.txt"));
    assert!(get_order(&gateway, "s").await.success().starts_with(&text));
}

#[tokio::test]
async fn notes_pass_through_search_mode_and_the_command_line() {
    let world = World::new().await;
    let servers = json!({"s": merged(world.open_server(json!({})), json!({"listing": "search"}))});
    let gateway = world.gateway(servers.clone()).await;
    world.api.answer(paged(r#"{"id":1}"#));
    let wanted = json!({"_notes": [NOTE], "id": 1});
    let reply = gateway.call("s", "call_read_tool", json!({"name": "getOrder", "arguments": order()})).await;
    assert_eq!(reply.result()["structuredContent"], wanted);

    let config = world.config(servers, json!({}));
    let printed = world.run(&config, "call", &["--json", "getOrder", &order().to_string()]).await.stdout;
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["structuredContent"], wanted);
}

#[tokio::test]
async fn a_tool_with_an_output_schema_always_has_its_notes_in_a_value_that_fits() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"s": world.open_server(json!({"output_schema": true}))})).await;
    let list = ("listOrders", json!({"tenant": "t"}));
    for revision in [MODERN, LEGACY] {
        let tools = gateway.list("s").revision(revision).await.result()["tools"].take();
        for ((name, arguments), sent, wanted) in [
            (list.clone(), "[]", json!({"_notes": [NOTE], "result": []})),
            (("getOrder", order()), r#"{"id":1}"#, json!({"_notes": [NOTE], "id": 1})),
            (("getOrder", order()), r#"{"_notes":1}"#, json!({"_gateway_notes": [NOTE], "_notes": 1})),
        ] {
            world.api.answer(paged(sent));
            assert_eq!(
                gateway.call("s", name, arguments).revision(revision).await.result()["structuredContent"],
                wanted
            );
            let tool = tools.as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap();
            assert!(jsonschema::is_valid(&tool["outputSchema"], &wanted), "{tool}");
        }
    }
    world.api.answer(paged(r#"{"_notes":1,"_gateway_notes":2}"#));
    assert_has(&get_order(&gateway, "s").await.failure(), "The call itself succeeded");
}

#[tokio::test]
async fn any_output_schema_admits_notes_and_still_refuses_what_it_did() {
    let number = json!({"type": "integer"});
    let closed = json!({"type": "object", "properties": {"a": number}, "additionalProperties": false});
    let reference = json!({"$ref": "#/$defs/A"});
    let schemas = [
        json!({"properties": {"a": number}}),
        closed.clone(),
        json!({"additionalProperties": number}),
        json!({"allOf": [{"properties": {"a": number}}], "unevaluatedProperties": false}),
        json!({"allOf": [reference], "$defs": {"A": closed}}),
        json!({"$id": "urn:a", "$ref": "#/$defs/A", "$defs": {"A": closed}}),
        json!({"oneOf": [closed, {"minProperties": 2}]}),
        json!({"properties": {"b": number, "a": {"$ref": "#/properties/b"}}, "maxProperties": 1}),
        json!({"properties": {"a": number}, "propertyNames": {"pattern": "^[a-z]$"}}),
        json!({"patternProperties": {".": number}}),
        json!({"properties": {"a": number, "_notes": number}}),
        json!({"enum": [{"a": 1}]}),
    ];
    let typed = schemas.clone().map(|schema| merged(schema, json!({"type": "object"})));
    let tool =
        |(position, schema)| merged(mcp_tool(&format!("t{position}"), "A tool"), json!({"outputSchema": schema}));
    let (world, upstream) = (World::new().await, MockApi::start().await);
    serve_mcp(&upstream, schemas.iter().chain(&typed).enumerate().map(tool).collect(), json!({}));
    let gateway = world.gateway(json!({"s": {"auth": "anonymous", "sources": [{"mcp": upstream.url}]}})).await;
    for revision in [MODERN, LEGACY] {
        let listing = gateway.list("s").revision(revision).await.result();
        let tools = listing["tools"].as_array().unwrap();
        assert_eq!(tools.len(), 2 * schemas.len());
        for schema in tools.iter().map(|tool| &tool["outputSchema"]) {
            let is_wrapped = schema["required"] == json!(["result"]);
            let shaped = |value| if is_wrapped { json!({"result": value}) } else { value };
            let noted = merged(shaped(json!({"a": 1})), json!({"_notes": [NOTE]}));
            let fits = [shaped(json!({"a": 1})), noted, shaped(json!({"a": "x"}))];
            assert_eq!(fits.map(|value| jsonschema::is_valid(schema, &value)), [true, true, false], "{schema}");
            assert!(revision == MODERN || schema["type"] == "object", "{schema}");
        }
    }
}

#[tokio::test]
async fn an_upstream_s_value_that_is_not_sent_as_structured_is_in_the_text() {
    let (world, upstream) = (World::new().await, MockApi::start().await);
    let tools = json!([mcp_tool("rows", "Rows")]);
    let found = json!([{"type": "text", "text": "Found some."}]);
    serve_mcp(&upstream, tools.clone(), json!({"result": {"content": found, "structuredContent": vec!["row"; 500]}}));
    let source = json!({"mcp": upstream.url, "max_result_size": "512B"});
    let gateway = world.gateway(json!({"s": {"auth": "anonymous", "sources": [source]}})).await;
    let cut = gateway.call("s", "rows", json!({})).await;
    assert_eq!(cut.result().get("structuredContent"), None);
    for fragment in [r#"["row","#, "Found some.", "was cut"] {
        assert_has(&cut.success(), fragment);
    }

    serve_mcp(&upstream, tools, json!({"result": {"content": [], "structuredContent": {"why": 1}, "isError": true}}));
    assert_eq!(gateway.call("s", "rows", json!({})).await.failure(), r#"{"why":1}"#);
}
