//! The gateway that writes a sample, and the one that reads it. Both have the same configuration.

use serde_json::{Value, json};
use toolgate_tests::sign_in::Browser;
use toolgate_tests::{Gateway, PUBLIC_URL, Reply, Rpc, World, merged, refund};

use super::engine::Engine;
use super::services::{Phase, Services, URL};

const STATE_KEY: &str = "a-made-up-key-that-seals-the-samples";
pub const TENANTS_SECRET: &str = "the-tenants-secret";
pub const PASTED_TOKEN: &str = "anns-own-token";

/// The gateway comes first, so that it ends before the services give up their address.
pub struct Scene {
    pub gateway: Gateway,
    pub services: Services,
    world: World,
}

impl Scene {
    pub async fn start(engine: &Engine, phase: Phase) -> Self {
        let (mut world, services) = (World::new().await, Services::start(phase).await);
        world.issuer = services.issuer.clone();
        world.write("state.key", STATE_KEY);
        world.write("client.secret", "the-gateways-secret");
        let gateway = Gateway::start(world.folder(), config(&world, engine), &[]).await;
        Self { gateway, services, world }
    }

    pub fn call(&self, person: &str, server: &str, tool: &str, arguments: Value) -> Rpc {
        self.gateway.call(server, tool, arguments).token(&self.world.token(server, json!({"sub": person})))
    }

    /// Ann's call that needs an approval.
    pub fn refund(&self, amount: u64) -> Rpc {
        self.call("ann", "approved", "refundOrder", refund(amount))
    }

    /// A request of Ann's to the server whose calls become tasks.
    pub fn with_tasks(&self, method: &str, params: Value) -> Rpc {
        let request = self.gateway.rpc("slow", method, params).token(&self.world.token("slow", json!({"sub": "ann"})));
        request.capabilities(json!({"extensions": {"io.modelcontextprotocol/tasks": {}}}))
    }

    pub async fn task(&self, id: &str) -> Value {
        self.with_tasks("tasks/get", json!({"taskId": id})).header("mcp-name", id).await.result()
    }

    pub fn anns_browser(&self) -> Browser {
        Browser::new("ann", &[&self.gateway], &[URL])
    }

    pub async fn approve(&self, link: &str) {
        let token = self.token("/approvals", json!({"sub": "carol", "groups": ["finance"]}));
        let request = self.gateway.http.post(link.replace(PUBLIC_URL, &self.gateway.base));
        send(request, &token, json!({"decision": "allow", "reason": "Checked"})).await;
    }

    /// `line` is a method and a path of the management API.
    pub async fn manage(&self, line: &str, body: Value) -> Value {
        let (method, path) = line.split_once(' ').unwrap();
        let url = format!("{}/api/{path}", self.gateway.admin.as_ref().unwrap());
        let token = self.token("/management", json!({"sub": "olga", "groups": ["platform"]}));
        send(self.gateway.http.request(method.parse().unwrap(), url), &token, body).await
    }

    fn token(&self, audience: &str, claims: Value) -> String {
        self.world.issuer.token(merged(claims, json!({"aud": format!("{PUBLIC_URL}{audience}")})))
    }
}

async fn send(mut request: reqwest::RequestBuilder, token: &str, body: Value) -> Value {
    if !body.is_null() {
        request = request.header("content-type", "application/json").body(body.to_string());
    }
    let reply = Reply::read(request.bearer_auth(token).send().await.unwrap()).await;
    assert!(matches!(reply.status, 200 | 201), "{reply:?}");
    reply.message()
}

fn config(world: &World, engine: &Engine) -> Value {
    let orders = |changes| merged(json!({"openapi": "orders.yaml", "base_url": format!("{URL}/api")}), changes);
    let server = |source: Value, changes| {
        let auth = json!({"issuers": ["corp"], "claims": {}, "api_keys": true});
        merged(json!({"auth": auth, "sources": [source], "allow": "all"}), changes)
    };
    let approve = json!([{"tools": {"names": ["refundOrder"]}, "by": {"claims": {"groups": "finance"}}}]);
    let servers = json!({
        "plain": server(orders(json!({})), json!({"allow": [{"scopes": ["read"]}]})),
        "pasted": server(orders(json!({"credential": {"user_token": {}}})), json!({})),
        "discovered": server(json!({"mcp": format!("{URL}/mcp"), "credential": {"user_oauth": {}}}), json!({})),
        "approved": server(orders(json!({})), json!({"approve": approve})),
        "slow": server(orders(json!({"base_url": format!("{URL}/slow")})), json!({"task_after": "100ms"})),
        "fetched": server(orders(json!({"openapi": format!("{URL}/spec.json")})), json!({})),
    });
    let tenants_source = json!({"base_url": {"value": "base_url"}, "credential": {"bearer": {"value": "api_token"}}});
    let template = json!({
        "values": {"base_url": {"hosts": ["127.0.0.1"]}, "api_token": {"secret": true}},
        "server": server(orders(tenants_source), json!({})),
    });
    let login =
        json!({"client_id": "toolgate", "client_secret": {"file": "client.secret"}, "scopes": ["openid", "read"]});
    json!({
        "public_url": PUBLIC_URL,
        "workers": 1,
        "admin_listen": "127.0.0.1:0",
        "database": engine.setting(world),
        "state_keys": [{"file": "state.key"}],
        "issuers": {"corp": {"url": world.issuer.url, "login": login}},
        "management": {"auth": {"issuers": ["corp"], "claims": {"groups": "platform"}}},
        "templates": {"customer": template},
        "servers": servers,
    })
}

#[track_caller]
pub fn link_in(reply: &Reply) -> String {
    let text = reply.failure();
    let link = text.split_whitespace().find(|word| word.starts_with(PUBLIC_URL));
    link.unwrap_or_else(|| panic!("no link in {text}")).trim_end_matches('.').to_owned()
}
