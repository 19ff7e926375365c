//! What a refused client is told to ask its issuer for: the resource, and the scopes.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, PUBLIC_URL, Reply, World, assert_has, merged, names};

use super::support::{source_of, status};

const METADATA: &str = "/.well-known/oauth-protected-resource";

fn parameter(refusal: &Reply, name: &str) -> String {
    let (_, rest) = refusal.header("www-authenticate").split_once(&format!(" {name}=\"")).unwrap_or_default();
    rest.split('"').next().unwrap().to_owned()
}

async fn metadata(gateway: &Gateway, refusal: &Reply) -> Value {
    gateway.get(parameter(refusal, "resource_metadata").strip_prefix(PUBLIC_URL).unwrap()).await.message()
}

/// A server whose tools `tool0`, `tool1` and so on each need one of these lists of alternatives.
fn server_with_security(world: &World, security: &[Value], changes: Value) -> Value {
    let path = |(number, security): (usize, &Value)| {
        (format!("/{number}"), json!({"get": {"operationId": format!("tool{number}"), "security": security}}))
    };
    let source = source_of(world, security.iter().enumerate().map(path).collect(), json!({"scopes_from_spec": true}));
    world.server(merged(json!({"sources": [source]}), changes))
}

#[tokio::test]
async fn each_url_of_a_server_is_a_resource_whose_tokens_open_no_other_server() {
    let world = World::new().await;
    let with_sse = world.server(json!({"sessions": {}, "legacy_sse": true}));
    let shared = world.server(json!({"auth": {"issuers": ["corp"], "audiences": ["api://shared"]}}));
    let servers = json!({"a": with_sse, "server": with_sse, "sse": world.server(json!({})), "shared": shared});
    let gateway = world.gateway(servers).await;

    for (path, resource) in [("a", "a"), ("a/", "a/"), ("a/sse", "a/sse"), ("a/messages", "a/sse")]
        .into_iter()
        .chain(["server", "server/", "server/sse", "shared/"].map(|path| (path, path)))
    {
        let found = metadata(&gateway, &gateway.list(path).await).await;
        assert_eq!(found["resource"], format!("{PUBLIC_URL}/server/{resource}"));
    }
    for audience in ["a", "a/", "a/sse"] {
        let token = world.token(audience, json!({}));
        for (server, expected) in [("a", 200), ("a/", 200), ("server/", 401), ("sse", 401), ("shared", 401)] {
            assert_eq!(status(&gateway, server, &token).await, expected, "{audience} at {server}");
        }
    }
    for (server, audience) in [("sse", "sse/sse"), ("shared", "shared/"), ("a", "a//"), ("a", "a/messages"), ("a", "")]
    {
        assert_eq!(status(&gateway, server, &world.token(audience, json!({}))).await, 401, "{audience}");
    }
    assert_eq!(gateway.get(&format!("{METADATA}/server/sse/sse")).await.status, 404);
}

#[tokio::test]
async fn metadata_is_also_under_the_path_of_the_public_url() {
    let world = World::new().await;
    let servers = json!({"a": world.server(json!({}))});
    let gateway = world.gateway_with(servers, json!({"public_url": "https://mcp.example/my/server"})).await;
    for path in ["/server/a/", "/my/server/server/a/"] {
        let found = gateway.get(&format!("{METADATA}{path}")).await.message();
        assert_eq!(found["resource"], "https://mcp.example/my/server/server/a/");
    }
}

#[tokio::test]
async fn no_server_takes_one_of_anothers_urls_as_its_audience() {
    let world = World::new().await;
    for suffix in ["/", "/sse"] {
        let auth = json!({"issuers": ["corp"], "audiences": [format!("{PUBLIC_URL}/server/a{suffix}")]});
        let servers = json!({
            "a": world.server(json!({"sessions": {}, "legacy_sse": true})), "b": world.server(json!({"auth": auth})),
        });
        let output = world.run(&world.config(servers, json!({})), "check", &[]).await;
        assert_eq!(output.code, 1);
        assert_has(&(output.stdout + &output.stderr), "a token for one would open both");
    }
}

#[tokio::test]
async fn the_scopes_of_a_spec_are_advertised_as_far_as_its_tools_need_them() {
    let world = World::new().await;
    let security = [
        json!([{"oauth": ["admin"]}, {"oauth": ["read"]}]),
        json!([{"oauth": ["read"]}]),
        json!([{"oauth": ["read", "write"]}]),
        json!([{"oauth": ["x\", error=\"made up"]}]),
    ];
    let many: Vec<Value> = (0..200).map(|number| json!([{"oauth": [format!("a.long.scope.{number}")]}])).collect();
    let servers = json!({
        "a": server_with_security(&world, &security, json!({"allow": [{"scopes": ["mcp"]}]})),
        "stated": server_with_security(&world, &security, json!({"auth": {"issuers": ["corp"], "advertised_scopes": ["read"]}})),
        "many": server_with_security(&world, &many, json!({})),
    });
    let mut gateway = world.gateway(servers).await;

    let refusal = gateway.list("a").await;
    assert_eq!(parameter(&refusal, "scope"), "mcp read write");
    assert_eq!(metadata(&gateway, &refusal).await["scopes_supported"], json!(["mcp", "read", "write"]));
    let token = world.token("a", json!({"scope": "mcp read write"}));
    assert_eq!(names(&gateway.list("a").token(&token).await), "tool0 tool1 tool2");
    assert!(!gateway.call("a", "tool3", json!({})).token(&token).await.header("www-authenticate").contains("made up"));

    assert_eq!(parameter(&gateway.list("stated").await, "scope"), "read");
    assert!((2000..2048).contains(&parameter(&gateway.list("many").await, "scope").len()));
    gateway.log_with("list those that they need in `advertised_scopes`").await;
}

#[tokio::test]
async fn a_step_up_names_the_advertised_scopes_and_those_that_are_held() {
    let world = World::new().await;
    let allow = json!([
        {"tools": {"methods": ["GET"]}, "scopes": ["Read"]}, {"tools": {"methods": ["POST"]}, "scopes": ["Write"]},
    ]);
    let full_names = ["api://orders/Read", "api://orders/OverWrite", "api://orders/Write"];
    let auth = json!({"issuers": ["corp"], "advertised_scopes": full_names});
    let servers = json!({"plain": world.server(json!({"allow": allow})), "entra": world.server(json!({"allow": allow, "auth": auth}))});
    let gateway = world.gateway(servers).await;
    for (server, held, expected) in [
        ("plain", "Read other offline_access qu\"ote", "Write Read other"),
        ("entra", "Read other", "api://orders/Write api://orders/Read"),
        ("entra/", "", "api://orders/Write"),
    ] {
        let token = world.token(server, json!({"scp": held}));
        let refusal = gateway.call(server, "createOrder", json!({})).token(&token).await;
        assert_eq!((refusal.status, &*parameter(&refusal, "scope")), (403, expected));
        assert_eq!(metadata(&gateway, &refusal).await["resource"], format!("{PUBLIC_URL}/server/{server}"));
    }
}
