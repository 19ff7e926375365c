//! The read API of the MCP registry.

use reqwest::Method;
use serde_json::{Value, json};
use toolgate_tests::{Gateway, ORDERS_SPEC, PUBLIC_URL, Reply, World, assert_has, eventually, merged};

fn listed(world: &World, registry: Value) -> Value {
    world.server(json!({"registry": merged(json!({"description": "Orders"}), registry)}))
}

async fn list(gateway: &Gateway, query: &str) -> Value {
    let reply = gateway.get(&format!("/v0.1/servers?{query}")).await;
    assert_eq!(reply.status, 200, "{reply:?}");
    reply.message()
}

fn ids(list: &Value) -> Vec<String> {
    let servers = list["servers"].as_array().unwrap();
    assert_eq!(list["metadata"]["count"], servers.len());
    servers.iter().map(|entry| entry["server"]["name"].as_str().unwrap().replace("example.mcp/", "")).collect()
}

#[tokio::test]
async fn only_a_server_that_asks_for_it_is_listed_and_found_by_its_name() {
    let world = World::new().await;
    let orders = listed(&world, json!({"title": "Acme's orders", "version": "2.1.0+b7"}));
    let gateway = world.gateway(json!({"orders": orders, "private": world.server(json!({}))})).await;
    let all = list(&gateway, "").await;
    assert_eq!(all["metadata"], json!({"count": 1}));
    let entry = &all["servers"][0];
    let expected = json!({
        "$schema": "https://static.modelcontextprotocol.io/schemas/2025-10-17/server.schema.json",
        "name": "example.mcp/orders",
        "title": "Acme's orders",
        "description": "Orders",
        "version": "2.1.0+b7",
        "remotes": [{"type": "streamable-http", "url": format!("{PUBLIC_URL}/server/orders")}],
    });
    assert_eq!(entry["server"], expected);
    let official = &entry["_meta"]["io.modelcontextprotocol.registry/official"];
    assert_eq!((&official["status"], &official["isLatest"]), (&json!("active"), &json!(true)));

    let get = async |path: &str| gateway.get(&format!("/v0.1/servers/{path}")).await;
    assert_eq!(get("example.mcp%2Forders/versions").await.message(), all);
    for path in ["%2Forders/versions/latest", "%2forders/versions/2.1.0%2Bb7", "/orders/versions/2.1.0+b7"] {
        assert_eq!(get(&format!("example.mcp{path}")).await.message(), *entry);
    }
    let unknown = get("example.mcp%2Fnothing/versions/latest").await;
    for path in [
        "example.mcp%2Fprivate/versions/latest",
        "example.mcp%2Fprivate/versions",
        "example.other%2Forders/versions",
        "example.mcp%2Forders/versions/1.0.0",
        "example.mcp%2Forders",
        "%FF%2F",
    ] {
        let reply = get(path).await;
        assert_eq!((reply.status, &reply.body), (404, &unknown.body), "{path}");
    }
}

#[tokio::test]
async fn the_list_is_paged_searched_and_filtered() {
    let world = World::new().await;
    let all: Vec<String> = (0..120).map(|number| format!("Shop-{number:03}")).collect();
    let mut servers: Value = all.iter().rev().map(|id| (id, listed(&world, json!({})))).collect();
    servers["Shop-007"] = listed(&world, json!({"version": "7"}));
    let gateway = world.gateway(servers).await;

    let (mut pages, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = list(&gateway, &format!("cursor={after}")).await;
        pages.push(ids(&page));
        cursor = page["metadata"]["nextCursor"].as_str().map(str::to_owned);
    }
    assert_eq!(pages, all.chunks(30).collect::<Vec<_>>());
    for (query, expected) in [
        ("limit=5000", &all[..100]),
        ("limit=2&version=latest&updated_since=2020-01-01T00:00:00Z", &all[..2]),
        ("search=MCP%2Fshop-11", &all[110..]),
        ("search=shop-11&cursor=Shop-117", &all[118..]),
        ("version=7", &all[7..8]),
        ("updated_since=2999-01-01T00:00:00.5%2B02:00", &[]),
    ] {
        assert_eq!(ids(&list(&gateway, query).await), expected, "{query}");
    }
    for (name, value) in [("limit", "0"), ("limit", "many"), ("updated_since", "yesterday")] {
        let reply = gateway.get(&format!("/v0.1/servers?{name}={value}")).await;
        assert_eq!(reply.status, 400);
        assert_has(reply.message()["error"].as_str().unwrap(), name);
    }
}

#[tokio::test]
async fn any_origin_may_read_it_and_nobody_may_write() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"orders": listed(&world, json!({}))})).await;
    for (method, path, status) in
        [(Method::GET, "", 200), (Method::OPTIONS, "", 200), (Method::GET, "/x", 404), (Method::POST, "", 405)]
    {
        let request = gateway.http.request(method, format!("{}/v0.1/servers{path}", gateway.base));
        let reply = Reply::read(request.header("origin", "vscode-file://vscode-app").send().await.unwrap()).await;
        assert_eq!((reply.status, reply.header("access-control-allow-origin")), (status, "*"));
        assert_has(reply.header("access-control-allow-headers"), "Authorization");
    }
}

#[tokio::test]
async fn a_server_leaves_the_list_even_if_the_rest_of_that_change_is_refused() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": listed(&world, json!({})), "b": listed(&world, json!({}))})).await;
    let broken = world.server(json!({"page_size": 5, "max_name_length": 1}));
    gateway.rewrite_config(world.config(json!({"a": broken, "b": listed(&world, json!({}))}), json!({})));
    eventually("it is withdrawn", async || ids(&list(&gateway, "").await) == ["b"]).await;
    assert_eq!(gateway.list("a").await.status, 401);
}

#[tokio::test]
async fn what_the_registrys_schema_forbids_is_refused_and_so_is_a_name() {
    let world = World::new().await;
    for (registry, cause) in [
        (json!({"description": "x".repeat(101)}), "at most 100 characters"),
        (json!({"title": " "}), "registry.title"),
        (json!({"version": "latest"}), "one exact version"),
        (json!({"version": "^1.2"}), "one exact version"),
        (json!({"name": "example.mcp/other"}), "`name`"),
    ] {
        let config = world.config(json!({"a": listed(&world, registry)}), json!({}));
        assert_has(&world.run(&config, "check", &[]).await.failure(), cause);
    }
}

#[tokio::test]
async fn a_resource_is_listed_only_with_a_grant() {
    let world = World::new().await;
    let source = world.source(json!({"openapi": {"inline": ORDERS_SPEC}}));
    let spec = merged(listed(&world, json!({})), json!({"sources": [source]}));
    let resource = json!({"kind": "McpServer", "metadata": {"name": "team", "namespace": "team"}, "spec": spec});
    world.write("team.yaml", resource.to_string());
    let check = async |registry: bool| {
        let namespaces = json!({"team": {"hosts": ["127.0.0.1"], "registry": registry}});
        let config = world.config(json!({}), json!({"kubernetes": {"namespaces": namespaces}}));
        world.run(&config, "check", &["--resources", "team.yaml"]).await
    };
    assert_has(&check(false).await.failure(), "not granted `registry`");
    assert_has(&check(true).await.stdout, "team: 5 tools");
}
