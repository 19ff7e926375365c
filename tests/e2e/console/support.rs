//! A gateway with a console, and servers in each state that it shows.

use http::Method;
use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, MockApi, ORDERS_SPEC, PUBLIC_URL, Reply, Rpc, World, merged};

pub const SECRET: &str = "the-api-secret-7f3a";
pub const MARKUP: &str =
    r#"<img src=x onerror="document.title='run'"><script>document.title='run'</script><b>bold</b>"#;

pub struct Console {
    pub gateway: Gateway,
    pub url: String,
    pub world: World,
    _specs: MockApi,
}

impl Console {
    /// Serves `acme`, `down`, `held` and `odd`, with these changes to the configuration.
    pub async fn start(changes: Value) -> Self {
        Self::start_with(World::new().await, changes).await
    }

    pub async fn start_with(world: World, changes: Value) -> Self {
        let specs = MockApi::start().await;
        specs.answer_with(|seen| match &*seen.target {
            "/orders.yaml" => Answer::bytes("application/yaml", ORDERS_SPEC),
            _ => Answer::empty(500),
        });
        world.write("secret", SECRET);
        world.write("odd.json", odd_spec().to_string());
        world.write("empty.lock", r#"{"version": 1, "servers": {}}"#);
        let remote = |path: &str| world.open_server(json!({"openapi": format!("{}/{path}", specs.url)}));
        let servers = json!({
            "acme": acme(&world),
            "down": remote(&format!("gone.yaml?key={SECRET}")),
            "held": remote("orders.yaml"),
            "odd": merged(world.open_server(json!({"openapi": "odd.json"})), json!({"instructions": MARKUP})),
        });
        let usual = json!({"admin_listen": "127.0.0.1:0", "lock": "empty.lock"});
        let gateway = world.gateway_with(servers, merged(usual, changes)).await;
        let url = gateway.admin.as_ref().unwrap().replace("0.0.0.0", "127.0.0.1");
        Self { gateway, url, world, _specs: specs }
    }

    pub async fn send(&self, method: Method, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let request = self.gateway.http.request(method, format!("{}{path}", self.url)).body(body.to_owned());
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value.as_bytes()));
        Reply::read(request.send().await.unwrap()).await
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send(Method::GET, path, &[], "").await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.send(Method::POST, path, &[], &body.to_string()).await
    }

    /// A call as the page tries it, with no token yet.
    pub fn try_call(&self, server: &str, tool: &str, arguments: Value) -> Rpc {
        let url = format!("{}/api/servers/{server}/mcp", self.url);
        Rpc::new(&self.gateway.http, &url, "tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn acme_token(&self, scope: &str) -> String {
        self.world.token("acme", json!({"tenant": "acme", "scope": scope}))
    }

    pub fn console_token(&self, group: &str) -> String {
        self.world.issuer.token(json!({"aud": format!("{PUBLIC_URL}/console"), "groups": [group]}))
    }
}

/// The `console` key that admits the group `platform`.
pub fn for_platform_team() -> Value {
    json!({"auth": {"issuers": ["corp"], "claims": {"groups": "platform"}}})
}

/// `read` grants the reads, `write` grants the rest, and a deletion is confirmed.
fn acme(world: &World) -> Value {
    let source = json!({"credential": {"bearer": {"file": "secret"}}, "bind": {"tenant": {"claim": "tenant"}}});
    world.server(json!({
        "sources": [world.source(source)],
        "allow": [
            {"tools": {"methods": ["GET"]}, "scopes": ["read"]},
            {"tools": {"methods": ["POST", "DELETE"]}, "scopes": ["write"]},
        ],
        "confirm": [{"tools": {"methods": ["DELETE"]}}],
    }))
}

/// One operation with markup wherever text goes, and one that is skipped.
fn odd_spec() -> Value {
    let schema = json!({"type": "string", "enum": [MARKUP, "größe"], "x-mcp-header": "Q"});
    let parameter = json!({"name": "q", "in": "query", "description": MARKUP, "schema": schema});
    json!({"openapi": "3.1.1", "info": {"title": "Odd", "version": "1"}, "paths": {"/odd": {
        "get": {"operationId": "marked", "summary": MARKUP, "parameters": [parameter]},
        "put": {"operationId": "dangling", "parameters": [{"$ref": "#/components/parameters/<b>Missing"}]},
    }}})
}

/// The member `key` of each item.
pub fn column(items: &Value, key: &str) -> Value {
    items.as_array().unwrap_or_else(|| panic!("not a list: {items}")).iter().map(|item| item[key].clone()).collect()
}
