//! What the console's API says of servers and their tools.

use http::Method;
use serde_json::{Value, json};
use toolgate_tests::{Issuer, MockApi, World, eventually, mcp_tool, serve_mcp};

use super::support::{Console, MARKUP, SECRET, column};

/// Makes `upstream` an MCP server with these tools.
fn list_tools(upstream: &MockApi, names: &[&str]) {
    serve_mcp(upstream, names.iter().map(|name| mcp_tool(name, "A tool.")).collect(), json!({}));
}

#[tokio::test]
async fn servers_that_need_attention_come_first_and_can_be_filtered_and_paged() {
    let console = Console::start(json!({})).await;

    let all = console.get("/api/servers").await.message();
    assert_eq!((&all["total"], &all["needing_attention"], &all["problem"]), (&json!(4), &json!(3), &Value::Null));
    let columns = [
        ("id", json!(["down", "held", "odd", "acme"])),
        ("health", json!(["down", "degraded", "ok", "ok"])),
        ("tools", json!([null, 0, 1, 5])),
        ("held_back", json!([null, 5, 0, 0])),
        ("skipped", json!([null, 0, 1, 0])),
    ];
    for (key, values) in columns {
        assert_eq!(column(&all["servers"], key), values, "{key}");
    }
    assert_eq!(all["servers"][3]["url"], "https://mcp.example/server/acme");
    assert!(all["servers"][0]["problem"].as_str().unwrap().contains("500"), "{all}");

    let pages = [
        ("query=D", 3, json!(["down", "held", "odd"])),
        ("offset=1&limit=2", 4, json!(["held", "odd"])),
        ("filter=skipped", 1, json!(["odd"])),
    ];
    for (query, matching, ids) in pages {
        let page = console.get(&format!("/api/servers?{query}")).await.message();
        assert_eq!((&page["matching"], column(&page["servers"], "id")), (&json!(matching), ids), "{query}");
    }
}

#[tokio::test]
async fn a_server_names_what_is_skipped_and_what_is_held_back() {
    let console = Console::start(json!({})).await;

    let odd = console.get("/api/servers/odd").await.message();
    assert_eq!((&odd["is_anonymous"], &odd["instructions"]), (&json!(true), &json!(MARKUP)));
    assert_eq!(column(&odd["sources"], "kind"), json!(["openapi"]));
    assert!(odd["skipped_operations"][0].as_str().unwrap().contains("Missing"), "{odd}");

    let held = console.get("/api/servers/held").await.message();
    assert!(held["held_back_tools"].as_array().unwrap().contains(&json!("getOrder")), "{held}");
    assert_eq!(console.get("/api/servers/held/tools").await.message()["total"], 0);
}

#[tokio::test]
async fn a_tool_that_an_upstream_adds_later_is_shown_as_held_back() {
    let upstream = MockApi::start().await;
    list_tools(&upstream, &[]);
    let servers = json!({"a": {"auth": "anonymous", "sources": [{"mcp": upstream.url}]}});
    let console = Console::start(json!({"servers": servers})).await;

    list_tools(&upstream, &["new"]);
    eventually("the tool is held back", async || {
        console.gateway.list("a").await;
        console.get("/api/servers/a").await.message()["held_back_tools"] == json!(["new"])
    })
    .await;
    assert_eq!(console.get("/api/servers").await.message()["needing_attention"], 1);
}

#[tokio::test]
async fn a_refused_change_is_shown_while_the_last_good_state_is_served() {
    let console = Console::start(json!({})).await;

    console.world.write("odd.json", "{");
    eventually("odd is stale", async || console.get("/api/servers/odd").await.message()["health"] == "stale").await;
    assert_eq!(console.get("/api/servers/odd/tools").await.message()["total"], 1);

    console.gateway.rewrite_config(json!({"severs": {}}));
    let problem = async || console.get("/api/servers").await.message()["problem"].to_string();
    eventually("the mistake is shown", async || problem().await.contains("severs")).await;
}

#[tokio::test]
async fn a_caller_is_shown_what_a_client_would_be() {
    let console = Console::start(json!({})).await;
    let (reader, tools) =
        (console.acme_token("read"), async |body| console.post("/api/servers/acme/tools", body).await);
    let cases = [
        (json!({}), json!(["listOrders", "createOrder", "getOrder", "deleteOrder", "refundOrder"])),
        (json!({"token": reader}), json!(["listOrders", "getOrder"])),
        (json!({"claims": {"scope": "write"}}), json!(["createOrder", "deleteOrder", "refundOrder"])),
        (json!({"query": "refund", "limit": 1}), json!(["refundOrder"])),
        (json!({"query": "refundOrder", "claims": {}}), json!([])),
        (json!({"offset": 4, "limit": 9}), json!(["refundOrder"])),
    ];
    for (body, names) in cases {
        assert_eq!(column(&tools(body.clone()).await.message()["tools"], "name"), names, "{body}");
    }
    let caller = &tools(json!({"token": reader})).await.message()["caller"];
    assert_eq!(*caller, json!({"issuer": "https://corp.example", "subject": "user-1", "scopes": ["read"]}));
    let refused = tools(json!({"token": console.world.token("other", json!({}))})).await;
    assert!(refused.status == 422 && refused.body.contains("/server/other"), "{refused:?}");

    let listed = console.gateway.list("acme").token(&reader).await.result();
    assert_eq!(console.get("/api/servers/acme/tool?tool=getOrder").await.message(), listed["tools"][1]);
}

#[tokio::test]
async fn a_call_is_explained_and_not_sent() {
    let console = Console::start(json!({})).await;
    let explain = async |scope, tool, id: Value| {
        let question = json!({"token": console.acme_token(scope), "tool": tool, "arguments": {"id": id}});
        console.post("/api/servers/acme/explain", question).await.message()
    };
    let cases = [
        ("read", "getOrder", json!(7), "allow"),
        ("read", "getOrder", json!("x"), "invalid"),
        ("read", "deleteOrder", json!(7), "deny"),
        ("write", "deleteOrder", json!(7), "confirm"),
        ("write", "nothing", json!(7), "unknown"),
    ];
    for (scope, tool, id, decision) in cases {
        assert_eq!(explain(scope, tool, id).await["decision"], decision, "{scope} {tool}");
    }
    let allowed = explain("read", "getOrder", json!(7)).await;
    assert_eq!(allowed["filled"], json!([{"argument": "tenant", "value": "acme", "claim": "tenant"}]));
    assert!(allowed["request"].as_str().unwrap().contains("/tenants/acme/orders/7"), "{allowed}");
    assert_eq!((console.world.api.count(), console.get("/api/calls").await.message()), (0, json!([])));
}

#[tokio::test]
async fn no_secret_appears() {
    let console = Console::start(json!({})).await;
    let token = console.acme_token("read");
    console.gateway.call("acme", "getOrder", json!({"id": 1})).token(&token).await.success();

    let question = json!({"token": token, "tool": "getOrder", "arguments": {"id": 1}});
    let of_acme = ["", "/tools", "/tool", "/explain"].map(|rest| format!("servers/acme{rest}"));
    for path in of_acme.iter().map(String::as_str).chain(["servers", "servers/down", "calls", "history"]) {
        let reply = console.post(&format!("/api/{path}"), question.clone()).await;
        assert!(reply.status == 200 && !reply.body.contains(SECRET) && !reply.body.contains(&token), "{reply:?}");
    }
}

#[tokio::test]
async fn no_upstream_is_asked_in_the_name_of_mere_claims() {
    let (world, upstream) = (World::new().await, MockApi::start().await);
    list_tools(&upstream, &["echo"]);
    world.write("signing.pem", Issuer::new("", jsonwebtoken::Algorithm::ES256).pem);
    let server = world.server(json!({"sources": [{"mcp": upstream.url, "credential": {"signed_identity": {}}}]}));
    let changes = json!({"servers": {"a": server}, "signing_keys": [{"file": "signing.pem"}], "lock": null});
    let console = Console::start_with(world, changes).await;

    for question in ["tools", "tool", "explain"] {
        console.post(&format!("/api/servers/a/{question}"), json!({"claims": {"sub": "boss"}, "tool": "echo"})).await;
    }
    assert_eq!(upstream.count(), 0);
    let by_token = console.post("/api/servers/a/tools", json!({"token": console.world.token("a", json!({}))})).await;
    assert_eq!(column(&by_token.message()["tools"], "name"), json!(["echo"]));
}

#[tokio::test]
async fn a_request_that_makes_no_sense_is_refused() {
    let console = Console::start(json!({})).await;
    let cases = [
        (Method::GET, "/api/servers/nobody", "", 404),
        (Method::GET, "/api/servers/acme/tool?tool=nothing", "", 404),
        (Method::GET, "/api/servers/down/tools", "", 503),
        (Method::GET, "/api/servers?limit=-1", "", 400),
        (Method::GET, "/api/servers/acme/tools?token=abc", "", 400),
        (Method::POST, "/api/servers/acme/tools", "{", 400),
        (Method::POST, "/api/servers/acme/tools", r#"{"tokn": "abc"}"#, 400),
        (Method::POST, "/api/servers/acme/explain", r#"{"tool": "getOrder"}"#, 422),
        (Method::POST, "/api/servers/odd/explain", r#"{"tool": "marked", "arguments": [1]}"#, 422),
        (Method::DELETE, "/api/servers/acme", "", 405),
        (Method::PUT, "/api/servers/acme/mcp", "{}", 405),
    ];
    for (method, path, body, status) in cases {
        assert_eq!(console.send(method, path, &[], body).await.error(), (status, status.into()), "{path} {body}");
    }
}
