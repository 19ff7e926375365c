//! `listing: search`: what is listed, found and described.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, MODERN, MockApi, Rpc, World, merged, spec_with};

use super::support::*;

const FIXED: &str = "call_read_tool call_write_tool describe_tool search_tools";

fn searching(world: &World, source: Value, changes: Value) -> Value {
    merged(merged(world.open_server(source), json!({"listing": "search"})), changes)
}

fn search(gateway: &Gateway, server: &str, query: &str) -> Rpc {
    gateway.call(server, "search_tools", json!({"query": query}))
}

#[tokio::test]
async fn a_large_catalogue_has_a_small_listing_and_short_results() {
    let world = World::new().await;
    let filler = |n| (format!("getThing{n}"), json!(format!("Gets thing {n}. {}", "And more. ".repeat(40))));
    let all = merged((0..1000).map(filler).collect(), json!({"rotateKeys": "Rotates the signing keys.\nAt once."}));
    world.write("large.json", spec_of(all).to_string());
    let server = searching(&world, json!({"openapi": "large.json"}), json!({}));
    let gateway = world.gateway(json!({"a": server})).await;

    for revision in [MODERN, LEGACY, "2025-03-26"] {
        let listing = gateway.list("a").revision(revision).await;
        assert_eq!(names(&listing), FIXED);
        assert!(listing.body.len() < 4096, "{}", listing.body.len());
        for tool in listing.result()["tools"].as_array().unwrap() {
            assert_eq!(tool["annotations"]["readOnlyHint"], tool["name"] != "call_write_tool", "{tool}");
        }
    }
    assert_eq!(
        search(&gateway, "a", "rotate a signing key").await.result()["structuredContent"]["tools"][0],
        json!({"name": "rotateKeys", "summary": "Rotates the signing keys.", "call_with": "call_read_tool"})
    );
    assert!(search(&gateway, "a", "get a thing").await.success().len() < 2048);
    assert_eq!(found(search(&gateway, "a", "getThing77")).await[0], "getThing77");
    for (limit, count) in [(Value::Null, 8), (json!(3), 3), (json!(50), 50)] {
        let call = gateway.call("a", "search_tools", json!({"query": "thing", "limit": limit}));
        assert_eq!(found(call).await.len(), count);
    }
    for query in ["", "zzzz", "\"(*:^", &"é ".repeat(50_000)] {
        assert_eq!(found(search(&gateway, "a", query)).await, [""; 0]);
    }
    for (arguments, fault) in [(json!({}), "query"), (json!({"query": "a", "limit": 51}), "limit")] {
        assert_has(&gateway.call("a", "search_tools", arguments).await.failure(), fault);
    }
    let report = world.run(&world.config(json!({"a": server}), json!({})), "check", &[]).await.stdout;
    assert!(report.contains("of definitions behind search") && !report.contains("too big"), "{report}");
}

#[tokio::test]
async fn a_caller_finds_and_is_shown_only_what_they_may_use() {
    let world = World::new().await;
    let rules = json!({
        "listing": "search",
        "search": {"pinned": {"names": ["getOrder", "deleteOrder"]}},
        "allow": [{"tools": {"methods": ["GET"]}}, {"claims": {"groups": "staff"}}],
        "deny": [{"tools": {"names": ["createOrder"]}}],
    });
    let gateway = world.gateway(json!({"a": world.server(rules)})).await;
    let [reader, staff] = [json!({}), json!({"groups": ["staff"]})].map(|claims| world.token("a", claims));

    for (token, usable, listed) in [
        (&reader, "getOrder listOrders", "describe_tool getOrder search_tools"),
        (&staff, "deleteOrder getOrder listOrders refundOrder", "deleteOrder describe_tool getOrder search_tools"),
    ] {
        let mut all = found(search(&gateway, "a", "order").token(token)).await;
        all.sort();
        assert_eq!(all.join(" "), usable);
        assert_eq!(names(&gateway.list("a").token(token).await), format!("call_read_tool call_write_tool {listed}"));
        assert!(!found(search(&gateway, "a", "createOrder").token(token)).await.contains(&"createOrder".into()));
    }
    let best = gateway.call("a", "search_tools", json!({"query": "delete an order", "limit": 1}));
    assert_eq!(found(best.clone().token(&staff)).await, ["deleteOrder"]);
    assert_eq!(found(best.token(&reader)).await.len(), 1, "a hidden tool takes no place among the results");

    for wrapper in ["describe_tool", "call_read_tool", "call_write_tool"] {
        let answer = async |name: &str| {
            gateway.call("a", wrapper, json!({"name": name})).token(&reader).await.body.replace(name, "NAME")
        };
        let unknown = answer("noSuchOrder").await;
        assert_has(&unknown, "There is no tool `NAME`");
        assert_eq!([answer("deleteOrder").await, answer("createOrder").await], [unknown.clone(), unknown]);
    }
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn a_description_is_the_definition_that_a_whole_listing_has() {
    let world = World::new().await;
    let source = json!({"prefix": "shop_", "output_schema": true});
    let servers = json!({"a": searching(&world, source.clone(), json!({})), "whole": world.open_server(source)});
    let gateway = world.gateway(servers).await;
    for revision in [MODERN, LEGACY] {
        for tool in gateway.list("whole").revision(revision).await.result()["tools"].as_array().unwrap() {
            let described = gateway.call("a", "describe_tool", json!({"name": tool["name"]})).revision(revision).await;
            let way = if tool["annotations"]["readOnlyHint"] == true { "call_read_tool" } else { "call_write_tool" };
            let mut described = described.result()["structuredContent"].take();
            described.as_object_mut().unwrap().retain(|key, _| key != "result_fields" && key != "tip");
            assert_eq!(described, merged(tool.clone(), json!({"call_with": way})));
        }
    }
    assert_eq!(search(&gateway, "whole", "order").await.error(), UNKNOWN_TOOL);
}

#[tokio::test]
async fn synonyms_and_new_descriptions_belong_to_their_own_server() {
    let world = World::new().await;
    let synonyms = json!({"search": {"synonyms": {"refund": ["chargeback", "make whole"]}}});
    let reworded = json!({"overrides": {"getOrder": {"description": "Tracks a parcel."}}});
    let servers = json!({"a": searching(&world, json!({}), synonyms), "b": searching(&world, reworded, json!({}))});
    let gateway = world.gateway(servers).await;
    for (query, has_it, lacks_it, tool) in [
        ("chargebacks", "a", "b", "refundOrder"),
        ("make whole", "a", "b", "refundOrder"),
        ("parcel", "b", "a", "getOrder"),
    ] {
        assert_eq!(found(search(&gateway, has_it, query)).await[0], tool);
        assert!(!found(search(&gateway, lacks_it, query)).await.contains(&tool.into()), "{query}");
    }
}

#[tokio::test]
async fn an_mcp_servers_tools_are_found_and_read_only_if_they_say_so() {
    let (world, host) = (World::new().await, MockApi::start().await);
    let reading = merged(mcp_tool("find", "Finds tickets."), json!({"annotations": {"readOnlyHint": true}}));
    let outcome = json!({"result": {"content": [text_block("done")]}});
    serve_mcp(&host, json!([reading, mcp_tool("close", "Closes a ticket.")]), outcome);
    let sources = json!({"sources": [world.source(json!({})), {"mcp": host.url, "prefix": "desk_"}]});
    let gateway = world.gateway(json!({"a": searching(&world, json!({}), sources)})).await;

    assert_eq!(names(&gateway.list("a").await), FIXED);
    assert_eq!(found(search(&gateway, "a", "close a ticket")).await[0], "desk_close");
    assert_eq!(found(search(&gateway, "a", "refund")).await[0], "refundOrder");
    for revision in [MODERN, LEGACY] {
        let call = |wrapper, name| {
            gateway.call("a", wrapper, json!({"name": name, "arguments": {"id": 1}})).revision(revision)
        };
        assert_eq!(call("call_read_tool", "desk_find").await.success(), "done");
        assert_has(&call("call_read_tool", "desk_close").await.failure(), "call_write_tool");
        assert_eq!(call("call_write_tool", "desk_close").await.success(), "done");
        let calls = host.take().into_iter().map(|seen| seen.json()).filter(|it| it["method"] == "tools/call");
        let calls: Value = calls.map(|it| json!([it["params"]["name"], it["params"]["arguments"]])).collect();
        assert_eq!(calls, json!([["find", {"id": 1}], ["close", {"id": 1}]]));
    }
}

#[tokio::test]
async fn settings_that_would_do_nothing_are_reported() {
    let world = World::new().await;
    let renamed = json!({"overrides": {"getOrder": {"name": "search_tools"}}});
    for (source, changes, code, why) in [
        (json!({}), json!({"listing": "all", "search": {}}), 1, "only for a server with `listing: search`"),
        (renamed, json!({}), 1, "has a tool named `search_tools` too"),
        (json!({}), json!({"search": {"pinned": {"names": ["getOrdr"]}}}), 0, "`getOrdr` matches no tool"),
    ] {
        let config = world.config(json!({"a": searching(&world, source, changes)}), json!({}));
        let output = world.run(&config, "check", &[]).await;
        assert_eq!(output.code, code, "{output:?}");
        assert_has(&(output.stdout + &output.stderr), why);
    }
}

#[tokio::test]
async fn a_hidden_argument_is_not_found_even_where_another_server_shows_it() {
    let world = World::new().await;
    let spec = spec_with(json!({"report": {"parameters": [{"name": "sudo", "in": "query"}]}}));
    let source = json!({"openapi": world.write("spec.json", spec.to_string())});
    let hiding = searching(&world, merged(source.clone(), json!({"hidden": ["sudo"]})), json!({}));
    let gateway = world.gateway(json!({"open": searching(&world, source, json!({})), "hiding": hiding})).await;
    assert_eq!(found(search(&gateway, "open", "sudo")).await, ["report"]);
    assert_eq!(found(search(&gateway, "hiding", "sudo")).await, [""; 0]);
}
