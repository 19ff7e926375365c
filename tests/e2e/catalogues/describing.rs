//! What a model learns in search mode before it calls, and how it asks for less.

use std::collections::HashSet;

use serde_json::{Value, json};
use toolgate_core::json::{items, members};
use toolgate_tests::{Answer, Gateway, MockApi, World, merged, spec_with};

use super::support::*;

fn reference(name: impl std::fmt::Display) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

/// The server `a`, whose tool `act` takes the schema `In` and returns a page of `Out`.
async fn serving(schemas: Value, source: Value) -> (World, Gateway) {
    let content = |schema: Value| json!({"description": "", "content": {"application/json": {"schema": schema}}});
    let page = object(json!({"next": {}, "items": {"type": "array", "items": reference("Out")}}));
    let responses = json!({"200": content(page), "404": content(object(json!({"message": {}})))});
    let operation = json!({"operationId": "act", "requestBody": content(reference("In")), "responses": responses});
    let schemas = merged(json!({"In": {}, "Out": {}}), schemas);
    let spec = json!({"openapi": "3.1.0", "paths": {"/act": {"post": operation}}, "components": {"schemas": schemas}});
    let world = World::new().await;
    world.write("spec.json", spec.to_string());
    let server = world.open_server(merged(json!({"openapi": "spec.json"}), source));
    let gateway = world.gateway(json!({"a": merged(server, json!({"listing": "search"}))})).await;
    (world, gateway)
}

async fn describe(gateway: &Gateway, more: Value) -> Value {
    let text = gateway.call("a", "describe_tool", merged(json!({"name": "act"}), more)).await.success();
    serde_json::from_str(&text).unwrap()
}

fn strings_in(value: &Value) -> Vec<String> {
    let inner = items(value).iter().chain(members(value).map(|(_, member)| member));
    inner.flat_map(strings_in).chain(value.as_str().map(String::from)).collect()
}

#[tokio::test]
async fn the_cuts_lead_to_every_part_of_a_schema_but_a_hidden_one() {
    let leaf = |name: String| json!({"anyOf": [{"type": "null"}, {"const": name, "description": "x".repeat(900)}]});
    let group = |g| object((0..20).map(|n| (format!("f.{n}"), leaf(format!("leaf {g} {n}")))).collect());
    let mut schemas: Value = (0..6).map(|g| (format!("G{g}"), group(g))).collect();
    schemas["In"] = object((0..6).map(|g| (format!("g{g}"), reference(format!("G{g}")))).collect());
    schemas["In"]["properties"]["zones"] = json!({"enum": Vec::from_iter((0..5000).map(|n| format!("zone {n}")))});
    let (_world, gateway) = serving(schemas, json!({"overrides": {"act": {"hidden": ["body.g5"]}}})).await;

    let whole = describe(&gateway, json!({})).await;
    assert_has(whole["cuts"].as_str().unwrap(), "`part`");
    let (mut pending, mut seen) = (strings_in(&whole["inputSchema"]), HashSet::new());
    while let Some(text) = pending.pop() {
        if seen.insert(text.clone())
            && let Some(part) = text.strip_prefix("Cut; ask for part ")
        {
            pending.extend(strings_in(&describe(&gateway, json!({"part": part})).await["schema"]));
        }
    }
    let count = |start| seen.iter().filter(|text| text.starts_with(start)).count();
    assert_eq!([count("leaf "), count("leaf 5"), count("zone ")], [100, 0, 5000]);
    for part in ["body.g5", "body.99", "G5", "."] {
        let call = gateway.call("a", "describe_tool", json!({"name": "act", "part": part}));
        assert_has(&call.await.failure(), "The schema has no part");
    }
}

fn people() -> Value {
    let user = object(json!({"login": {}, "Email": {}, "password": {"writeOnly": true}}));
    let own = object(json!({"user": reference("User"), "tags": {"type": "array"}}));
    json!({"User": user, "Out": {"allOf": [object(json!({"id": {}})), own]}})
}

#[tokio::test]
async fn a_results_fields_are_described_without_those_that_the_operator_hides() {
    for (changes, fields, of_user) in [
        (json!({}), "{next, items[]{id, user{login, Email}, tags[]}}", Some("{login, Email}")),
        (json!({"remove_fields": ["email", "next"]}), "{items[]{id, user{login}, tags[]}}", Some("{login}")),
        (json!({"keep_fields": ["*.user.login"]}), "{items[]{user{login}}}", Some("{login}")),
        (json!({"remove_fields": ["items.user"]}), "{next, items[]{id, tags[]}}", None),
    ] {
        let (_world, gateway) = serving(people(), json!({"overrides": {"act": changes}})).await;
        assert_eq!(describe(&gateway, json!({})).await["result_fields"], fields);
        let inner = gateway.call("a", "describe_tool", json!({"name": "act", "result_field": "items.user"})).await;
        match of_user {
            Some(fields) => assert_eq!(inner.result()["structuredContent"]["result_fields"], fields),
            None => assert_has(&inner.failure(), "No fields are known inside `items.user`"),
        }
    }
}

#[tokio::test]
async fn the_fields_of_an_endless_result_stay_short_and_can_be_followed() {
    let out = object((0..50).map(|n| (format!("link{n}"), reference("Out"))).collect());
    let (_world, gateway) = serving(json!({"Out": out}), json!({})).await;
    for more in [json!({}), json!({"result_field": "items.link49.link7.link7"})] {
        let fields = describe(&gateway, more).await["result_fields"].as_str().unwrap().to_owned();
        assert!(fields.len() < 2500 && fields.contains("link49{…}"), "{fields}");
    }
}

#[tokio::test]
async fn fields_are_picked_without_configuration_and_only_among_those_that_are_shown() {
    let hiding = json!({"overrides": {"act": {"remove_fields": ["email"]}}});
    for (source, user) in [(json!({}), json!({"email": "e"})), (hiding, json!({}))] {
        let (world, gateway) = serving(people(), source).await;
        let pick = json!({"_fields": ["items.id", "items.user.email"]});
        for more in [pick.clone(), json!({"arguments": pick})] {
            world
                .api
                .answer(Answer::json(json!({"next": 2, "items": [{"id": 1, "user": {"login": "l", "email": "e"}}]})));
            let reply = gateway.call("a", "call_write_tool", merged(json!({"name": "act"}), more)).await;
            let shown = toolgate_tests::without_notes(reply.result()["structuredContent"].take());
            assert_eq!(shown, json!({"items": [{"id": 1, "user": user}]}));
            assert_eq!(world.api.take_one().target, "/act");
        }
        for bad in [json!({"_fields": ["a[0]"]}), json!({"arguments": {"_fields": [{}]}})] {
            let call = gateway.call("a", "call_write_tool", merged(json!({"name": "act"}), bad));
            assert_has(&call.await.failure(), "`_fields`");
        }
        assert_eq!(world.api.count(), 0);
    }
}

#[tokio::test]
async fn an_mcp_tools_fields_come_from_its_output_schema() {
    let (world, host) = (World::new().await, MockApi::start().await);
    let user = object(json!({"login": {}, "email": {}}));
    let output = merged(object(json!({"id": {}, "user": {"$ref": "#/$defs/User"}})), json!({"$defs": {"User": user}}));
    let outcome = json!({"result": {"content": [text_block(json!({"id": 1, "user": {}}))]}});
    serve_mcp(&host, json!([merged(mcp_tool("act", "Acts."), json!({"outputSchema": output}))]), outcome);
    let source = json!({"mcp": host.url, "overrides": {"act": {"remove_fields": ["email"]}}});
    let gateway = world.gateway(json!({"a": {"auth": "anonymous", "listing": "search", "sources": [source]}})).await;
    let described = describe(&gateway, json!({})).await;
    assert_eq!(described["result_fields"], "{id, user{login}}");
    assert!(!described.to_string().contains("email"));
    let call = gateway.call("a", "call_write_tool", json!({"name": "act", "_fields": ["id"]}));
    assert_eq!(call.await.success(), r#"{"id":1}"#);
}

#[tokio::test]
async fn the_listing_tells_what_a_caller_may_see_within_its_bound() {
    let world = World::new().await;
    let tagged = |tag: &str| json!({"tags": [tag]});
    let shop = spec_with(json!({"a": tagged("pay\"roll"), "b": tagged("stock"), "c": tagged("stock")}));
    world.write("shop.json", merged(shop, json!({"info": {"title": "Shop"}})).to_string());
    let wide = spec_with((0..300).map(|n| (format!("t{n}"), tagged(&format!("{n}{}", "\"".repeat(30))))).collect());
    world.write("wide.json", wide.to_string());
    let mut sources = vec![world.source(json!({"openapi": "shop.json"}))];
    sources.extend((0..30).map(|n| world.source(json!({"openapi": "wide.json", "prefix": format!("w{n}_")}))));
    let allow = json!([
        {"tools": {"tags": ["stock"]}},
        {"tools": {"names": ["a"]}, "claims": {"groups": "staff"}},
        {"claims": {"groups": "root"}},
    ]);
    let gateway = world
        .gateway(json!({"a": world.server(json!({"listing": "search", "sources": sources, "allow": allow}))}))
        .await;
    for (group, end) in
        [("guest", "step. Shop: stock."), ("staff", "step. Shop: stock, pay roll."), ("root", "And more.")]
    {
        let token = world.token("a", json!({"groups": [group]}));
        let listing = gateway.list("a").token(&token).await;
        assert!(listing.body.len() < 4096, "{}", listing.body.len());
        let description = listing.result()["tools"][0]["description"].as_str().unwrap().to_owned();
        assert!(description.ends_with(end), "{description}");
        let discovered = gateway.rpc("a", "server/discover", json!({})).token(&token).await.result();
        assert!(discovered["instructions"].as_str().unwrap().ends_with(end.trim_start_matches("step.")));
    }
}

#[tokio::test]
async fn an_empty_option_of_a_spec_is_accepted_and_not_shown() {
    let (world, gateway) = serving(json!({"In": object(json!({"shade": {"enum": ["", "dark"]}}))}), json!({})).await;
    let schema = describe(&gateway, json!({})).await["inputSchema"].take();
    assert_eq!(schema["properties"]["body"]["properties"]["shade"], json!({"enum": ["dark"]}));
    gateway.call("a", "act", json!({"body": {"shade": ""}})).await.success();
    assert_eq!(world.api.take_one().json(), json!({"shade": ""}));
}
