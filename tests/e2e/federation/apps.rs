//! An upstream's MCP Apps.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, MODERN, World, assert_has, merged};

use super::mock::{Era, MockMcp, params};
use super::support::{in_front_of, start_server};

const EXTENSION: &str = "io.modelcontextprotocol/ui";
const MEDIA_TYPE: &str = "text/html;profile=mcp-app";

fn shows_apps() -> Value {
    json!({"extensions": {EXTENSION: {"mimeTypes": [MEDIA_TYPE]}}})
}

/// `show` has the app at `uri`, which is not listed as a resource, and `map.pan` is only for that app.
async fn with_app(uri: &str) -> MockMcp {
    let upstream = MockMcp::start(Era::Modern).await;
    let tool =
        |name, meta| json!({"name": name, "description": "The map", "inputSchema": {"type": "object"}, "_meta": meta});
    let show = tool("show", json!({"ui": {"resourceUri": uri, "visibility": ["model", "app"]}, "ui/resourceUri": uri}));
    let capabilities = json!({"tools": {}, "resources": {}, "extensions": {EXTENSION: {}}});
    upstream.gives("server/discover", json!({"supportedVersions": [MODERN], "capabilities": capabilities}));
    upstream.gives("tools/list", json!({"tools": [show, tool("map.pan", json!({"ui": {"visibility": ["app"]}}))]}));
    upstream.gives("resources/read", json!({"contents": [{"uri": uri, "mimeType": MEDIA_TYPE, "text": "<p>"}]}));
    upstream
}

async fn serving(world: &World, upstream: &MockMcp, changes: Value) -> Gateway {
    let sources = json!({"sources": [upstream.source(json!({"prefix": "m_"}))]});
    world.gateway(json!({"a": world.server(merged(sources, changes))})).await
}

#[tokio::test]
async fn the_extension_passes_both_ways_and_an_app_is_read_from_its_own_source() {
    let (other, maps) = (with_app("ui://other").await, with_app("ui://map").await);
    let sources = [other.source(json!({"prefix": "o_"})), maps.source(json!({"prefix": "m_"}))];
    let (_world, gateway) = in_front_of(&sources).await;
    for (method, revision) in [("server/discover", MODERN), ("initialize", LEGACY)] {
        let opening = json!({"protocolVersion": LEGACY, "capabilities": shows_apps()});
        let offered = gateway.rpc("a", method, opening).revision(revision).await.result();
        assert_eq!(offered["capabilities"]["extensions"][EXTENSION], json!({}));
    }
    gateway.call("a", "m_show", json!({})).capabilities(shows_apps()).await.success();
    for method in ["tools/list", "tools/call"] {
        assert_eq!(params(&maps.take(method)[0])["_meta"]["io.modelcontextprotocol/clientCapabilities"], shows_apps());
    }
    let read = gateway.rpc("a", "resources/read", json!({"uri": "ui://map"})).await.result();
    assert_eq!(read["contents"][0]["uri"], "ui://map");
    assert!(!other.has_seen("resources/read"));
    // Both sources have a tool of this name.
    assert_eq!(gateway.call("a", "map.pan", json!({})).await.error(), (200, -32602));
}

#[tokio::test]
async fn the_link_and_the_original_names_follow_the_rules() {
    let (world, upstream) = (World::new().await, with_app("ui://map").await);
    let of_viewers = json!({"tools": {"names": ["m_map_pan"]}, "resources": ["ui://*"], "claims": {"sub": "ann"}});
    let gateway = serving(&world, &upstream, json!({"allow": [{"tools": {"names": ["m_show"]}}, of_viewers]})).await;
    let (ann, bob) = (world.token("a", json!({"sub": "ann"})), world.token("a", json!({"sub": "bob"})));
    let meta = async |token| gateway.list("a").token(token).await.result()["tools"][0]["_meta"].take();
    let linked = meta(&ann).await;
    assert_eq!([&linked["ui"]["resourceUri"], &linked["ui/resourceUri"]], ["ui://map"; 2]);
    assert_eq!(meta(&bob).await, json!({"ui": {"visibility": ["model", "app"]}}));

    let refusal = gateway.call("a", "map.pan", json!({})).token(&bob).await;
    assert_eq!(refusal.error(), (200, -32602));
    assert!(!refusal.body.contains("m_map_pan") && !upstream.has_seen("tools/call"));
    gateway.call("a", "map.pan", json!({})).token(&ann).await.success();
    assert_eq!(params(&upstream.take_one("tools/call"))["name"], "map.pan");
}

#[tokio::test]
async fn a_model_neither_finds_nor_calls_a_tool_that_is_only_for_apps() {
    let (world, upstream) = (World::new().await, with_app("ui://map").await);
    let changes = json!({"listing": "search", "deny": [{"resources": ["ui://*"]}]});
    let gateway = serving(&world, &upstream, changes).await;
    let call = |tool, arguments| gateway.call("a", tool, arguments).token(&world.token("a", json!({})));
    let found = call("search_tools", json!({"query": "map"})).await.success();
    assert!(found.contains("m_show") && !found.contains("m_map_pan"), "{found}");
    assert!(!call("describe_tool", json!({"name": "m_show"})).await.success().contains("ui://map"));
    for tool in ["describe_tool", "call_write_tool"] {
        assert_has(&call(tool, json!({"name": "m_map_pan"})).await.failure(), "m_map_pan");
    }
    assert!(!upstream.has_seen("tools/call"));
    call("map.pan", json!({})).await.success();
}

#[tokio::test]
#[ignore = "needs node"]
async fn an_app_on_the_official_package_works_under_a_prefix() {
    let (_server, url) = start_server("app.ts", 0).await;
    let (_world, gateway) = in_front_of(&[json!({"mcp": url, "prefix": "maps_"})]).await;
    for revision in [MODERN, LEGACY] {
        let tools = gateway.list("a").revision(revision).await.result()["tools"].take();
        let uri = &tools[0]["_meta"]["ui"]["resourceUri"];
        assert_eq!((&tools[0]["name"], &tools[0]["_meta"]["ui/resourceUri"]), (&json!("maps_show-map"), uri));
        assert_eq!(tools[1]["_meta"]["ui"]["visibility"], json!(["app"]));
        let page = gateway.rpc("a", "resources/read", json!({"uri": uri})).revision(revision).await.result();
        assert_eq!(page["contents"][0]["mimeType"], MEDIA_TYPE);
        assert_eq!(page["contents"][0]["_meta"]["ui"]["csp"], json!({"connectDomains": ["https://tiles.example"]}));
        assert_eq!(gateway.call("a", "pan-map", json!({})).revision(revision).await.success(), "panned");
    }
}
