//! What passes between a client and an upstream, whatever their eras.

use serde_json::{Value, json};
use toolgate_tests::{Answer, FOREVER, LEGACY, MODERN, Session, World, eventually, merged, names};

use super::mock::{Era, MockMcp, error, notification, params, response, result, said, stream};
use super::support::{in_front_of, open_server};

#[tokio::test]
async fn any_era_of_client_reaches_any_era_of_upstream() {
    for era in [Era::Modern, Era::Legacy, Era::Sessionless] {
        let upstream = MockMcp::start(era).await;
        let link = json!({"type": "resource_link", "name": "n", "uri": "x://y"});
        upstream.gives("tools/call", json!({"content": [link], "structuredContent": [1]}));
        let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
        for (revision, block, structured) in [
            (MODERN, "resource_link", json!([1])),
            (LEGACY, "resource_link", json!({"result": [1]})),
            ("2025-06-18", "resource_link", json!({"result": [1]})),
            ("2025-03-26", "text", Value::Null),
            ("2024-11-05", "text", Value::Null),
        ] {
            assert_eq!(names(&gateway.list("a").revision(revision).await), "echo wipe");
            let result = gateway.call("a", "echo", json!({"text": "hi"})).revision(revision).await.result();
            assert_eq!((&result["content"][0]["type"], &result["structuredContent"]), (&json!(block), &structured));
            assert_eq!(result["resultType"] == "complete", revision == MODERN);
            let sent = upstream.take_one("tools/call");
            assert_eq!(params(&sent)["arguments"], json!({"text": "hi"}));
            assert_eq!(sent.header("mcp-name"), (era == Era::Modern).then_some("echo"));
        }
    }
}

#[tokio::test]
async fn unknown_fields_and_exact_numbers_pass_both_ways() {
    let upstream = MockMcp::start(Era::Modern).await;
    let tool = json!({"name": "echo", "inputSchema": {"type": "object"}, "novel": 1, "_meta": {"a.b/c": 2}});
    upstream.gives("tools/list", json!({"tools": [tool]}));
    upstream.on("tools/call", |seen| {
        let result = r#"{"content":[{"type":"text","text":"","novel":3}],"novel":123456789012345678901234567890,
            "_meta":{"a.b/serverInfo":4,"io.modelcontextprotocol/serverInfo":{"name":"inner"}}}"#;
        Answer::bytes(
            "application/json",
            format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, seen.json()["id"]),
        )
    });
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let listed = &gateway.list("a").await.result()["tools"][0];
    assert_eq!((&listed["novel"], &listed["_meta"]), (&tool["novel"], &tool["_meta"]));

    let call = gateway.call("a", "echo", json!({})).param("novel", json!(5)).param("_meta", json!({"a.b/c": 6}));
    let reply = call.param("Arguments", json!({})).capabilities(json!({"roots": {}, "extensions": {"x": {}}})).await;
    let (result, sent) = (reply.result(), params(&upstream.take_one("tools/call")));
    assert!(reply.body.contains("123456789012345678901234567890") && !reply.body.contains("inner"), "{reply:?}");
    assert_eq!(json!([result["content"][0]["novel"], result["_meta"]["a.b/serverInfo"]]), json!([3, 4]));
    assert_eq!(json!([sent["novel"], sent["_meta"]["a.b/c"], sent["Arguments"]]), json!([5, 6, null]));
    assert_eq!(sent["_meta"]["io.modelcontextprotocol/clientCapabilities"], json!({"roots": {}}));

    upstream.on("tools/call", |seen| error(seen, 4711, "Out of stock"));
    let error = gateway.call("a", "echo", json!({})).await.message()["error"].take();
    assert_eq!(error, json!({"code": 4711, "message": "Out of stock"}));
}

#[tokio::test]
async fn progress_and_log_messages_reach_a_client_that_asks_for_them() {
    for era in [Era::Modern, Era::Legacy] {
        let upstream = MockMcp::start(era).await;
        upstream.on("tools/call", |seen| {
            stream(&[
                notification(
                    "progress",
                    json!({"progressToken": params(seen)["_meta"]["progressToken"], "progress": 1}),
                ),
                notification("message", json!({"level": "debug", "data": "chatter"})),
                notification("message", json!({"level": "error", "data": "trouble"})),
                response(seen, said("done")),
            ])
        });
        let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
        let meta = json!({"progressToken": "mine", "io.modelcontextprotocol/logLevel": "info"});
        for revision in [MODERN, LEGACY] {
            let call = gateway.call("a", "echo", json!({})).revision(revision);
            let mut events = call.param("_meta", meta.clone()).events().await;
            assert_eq!(events.next().await["params"], json!({"progressToken": "mine", "progress": 1}));
            assert_eq!(events.next().await["params"]["data"], "trouble");
            assert_eq!(events.next().await["result"]["content"][0]["text"], "done");
        }
        assert_eq!(gateway.call("a", "echo", json!({})).await.header("content-type"), "application/json");
    }
}

#[tokio::test]
async fn a_cancellation_of_either_era_reaches_an_older_upstream_through_a_modern_one() {
    let upstream = MockMcp::start(Era::Legacy).await;
    upstream.on("tools/call", |seen| result(seen, said("late")).after(FOREVER));
    let (_world, inner) = in_front_of(&[upstream.source(json!({}))]).await;
    let (_world, gateway) = in_front_of(&[json!({"mcp": inner.url("a")})]).await;
    let session = Session::anonymous(&gateway, json!({})).await;
    for is_modern in [true, false] {
        let call = tokio::spawn(
            if is_modern { gateway.call("a", "echo", json!({})) } else { session.call(&gateway, "echo") }.open(),
        );
        eventually("the call arrives", async || upstream.has_seen("tools/call")).await;
        match is_modern {
            true => call.abort(),
            false => session.tell(&gateway, notification("cancelled", json!({"requestId": 7}))).await,
        }
        eventually("it is cancelled", async || upstream.has_seen("notifications/cancelled")).await;
        let cancelled = params(&upstream.take_one("notifications/cancelled"));
        assert_eq!(cancelled["requestId"], upstream.take_one("tools/call").json()["id"]);
    }
}

fn mirroring(header: &str, kind: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"zone": {"type": kind, "x-mcp-header": header}}});
    json!({"name": kind, "inputSchema": schema})
}

#[tokio::test]
async fn mirror_headers_are_checked_from_the_client_and_written_for_the_upstream() {
    let upstream = MockMcp::start(Era::Modern).await;
    let tools = ["string", "integer", "boolean", "number"].map(|kind| mirroring("Zone", kind));
    upstream.gives("tools/list", json!({"tools": tools}));
    let (_world, gateway) = in_front_of(&[upstream.source(json!({"prefix": "p_"}))]).await;
    assert_eq!(names(&gateway.list("a").await), "p_boolean p_integer p_string");
    for (kind, zone, header) in [
        ("string", json!("eu"), "eu"),
        ("string", json!(" é"), "=?base64?IMOp?="),
        ("integer", json!(-4), "-4"),
        ("integer", json!(42.0), "42"),
        ("boolean", json!(true), "true"),
    ] {
        let call = gateway.call("a", &format!("p_{kind}"), json!({"zone": zone}));
        assert_eq!(call.clone().await.error(), (400, -32020));
        assert_eq!(call.clone().header("mcp-param-zone", "other").await.error(), (400, -32020));
        for call in [call.clone().header("mcp-param-zone", header), call.revision(LEGACY).header("mcp-param-zone", "x")]
        {
            call.await.success();
            let sent = upstream.take_one("tools/call");
            assert_eq!((sent.header("mcp-name"), sent.header("mcp-param-zone")), (Some(kind), Some(header)));
        }
    }
}

#[tokio::test]
async fn a_call_that_lacks_a_new_mirror_header_is_sent_again_with_it() {
    let upstream = MockMcp::start(Era::Modern).await;
    let listing = |header| merged(json!({"ttlMs": 600_000}), json!({"tools": [mirroring(header, "string")]}));
    upstream.gives("tools/list", listing("Old"));
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    upstream.gives("tools/list", listing("New"));
    upstream.on("tools/call", |seen| match seen.header("mcp-param-new") {
        Some(zone) => result(seen, said(zone)),
        None => error(seen, -32020, "A header is missing").status(400),
    });
    assert_eq!(gateway.call("a", "string", json!({"zone": "eu"})).revision(LEGACY).await.success(), "eu");
}

#[tokio::test]
async fn an_upstreams_session_is_ended_when_its_source_is_removed() {
    let (world, upstream) = (World::new().await, MockMcp::start(Era::Legacy).await);
    let gateway = world.gateway(json!({"a": open_server(&[upstream.source(json!({}))])})).await;
    gateway.rewrite_config(world.config(json!({"a": world.open_server(json!({}))}), json!({})));
    eventually("the session is ended", async || upstream.has_seen("DELETE")).await;
}

#[tokio::test]
async fn an_older_client_gets_schemas_and_results_that_it_can_use() {
    let upstream = MockMcp::start(Era::Modern).await;
    let input = json!({"type": "object", "properties": {"any": true, "none": false}});
    let output = json!({"type": "array", "items": {"anyOf": [{"$ref": "#"}, {"$ref": "#/$defs/a"}]}, "$defs": {"a": {"type": "integer"}}});
    upstream.gives("tools/list", json!({"tools": [{"name": "echo", "inputSchema": input, "outputSchema": output}]}));
    upstream.gives("tools/call", json!({"content": [], "structuredContent": [1, [2]]}));
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let tool = gateway.list("a").revision(LEGACY).await.result()["tools"][0].take();
    assert_eq!(tool["inputSchema"]["properties"], json!({"any": {}}));
    let call = gateway.call("a", "echo", json!({}));
    let structured = call.clone().revision(LEGACY).await.result()["structuredContent"].take();
    assert!(jsonschema::is_valid(&tool["outputSchema"], &structured), "{tool}");
    assert_eq!(call.clone().revision("2025-03-26").await.success(), "[1,[2]]");
    assert_eq!(call.param("_meta", json!({"io.modelcontextprotocol/logLevel": "loud"})).await.error(), (200, -32602));
}
