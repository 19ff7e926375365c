//! A SaaS whose operator Olga makes tenants of the template `customer`.

use std::ops::{Deref, DerefMut};

use serde_json::{Value, json};
use toolgate_tests::sign_in::SignInWorld;
use toolgate_tests::{Gateway, PUBLIC_URL, Reply, Rpc, merged};

use crate::tenants::support::{customer, member, read};

pub struct Saas {
    world: SignInWorld,
    /// Changes to the template's server.
    pub template: Value,
}

impl Deref for Saas {
    type Target = SignInWorld;

    fn deref(&self) -> &SignInWorld {
        &self.world
    }
}

impl DerefMut for Saas {
    fn deref_mut(&mut self) -> &mut SignInWorld {
        &mut self.world
    }
}

impl Saas {
    pub async fn new() -> Self {
        let auth = json!({"issuers": ["corp"], "claims": {"tenant": {"value": "id"}}, "api_keys": true});
        Self { world: SignInWorld::new().await, template: json!({"auth": auth}) }
    }

    pub fn settings(&self, changes: Value) -> Value {
        let settings = json!({
            "admin_listen": "127.0.0.1:0",
            "management": {"auth": {"issuers": ["corp"], "claims": {"groups": "platform"}}},
            "templates": {"customer": customer(self, self.template.clone())},
        });
        merged(settings, changes)
    }

    pub async fn replica(&self) -> Replica {
        self.replica_with(json!({}), json!({})).await
    }

    pub async fn replica_with(&self, servers: Value, changes: Value) -> Replica {
        Replica { gateway: self.gateway_with(servers, self.settings(changes)).await, token: self.operator(json!({})) }
    }

    pub fn operator(&self, changes: Value) -> String {
        let claims = json!({"aud": format!("{PUBLIC_URL}/management"), "sub": "olga", "groups": ["platform"]});
        self.issuer.token(merged(claims, changes))
    }

    pub fn tenant(&self, secret: &str) -> Value {
        json!({"template": "customer", "values": {"base_url": self.api.url, "api_token": secret}})
    }

    pub fn read(&self, gateway: &Gateway, id: &str) -> Rpc {
        read(self, gateway, id)
    }

    pub fn refund(&self, gateway: &Gateway, id: &str, order: u64) -> Rpc {
        let arguments = json!({"id": order, "tenant": id, "body": {"amount": 50}});
        gateway.call(id, "refundOrder", arguments).token(&member(self, id))
    }

    /// The secret with which a call of the tenant reaches the API. `None` if it is not served.
    pub async fn secret_sent(&self, gateway: &Gateway, id: &str) -> Option<String> {
        self.api.take();
        if self.read(gateway, id).await.status != 200 {
            return None;
        }
        Some(self.api.take_one().header("authorization")?.trim_start_matches("Bearer ").to_owned())
    }
}

pub struct Replica {
    pub gateway: Gateway,
    pub token: String,
}

impl Deref for Replica {
    type Target = Gateway;

    fn deref(&self) -> &Gateway {
        &self.gateway
    }
}

impl Replica {
    pub fn admin_url(&self) -> &str {
        self.admin.as_deref().unwrap()
    }

    /// `line` is a method and a path under `/api`. The request has no token yet.
    pub fn request(&self, line: &str, body: &Value) -> reqwest::RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let request = self.http.request(method.parse().unwrap(), format!("{}/api/{path}", self.admin_url()));
        if body.is_null() { request } else { request.header("content-type", "application/json").body(body.to_string()) }
    }

    pub async fn send(&self, request: reqwest::RequestBuilder) -> Reply {
        send(request.bearer_auth(&self.token)).await
    }

    pub async fn expect(&self, status: u16, line: &str, body: Value) -> Value {
        let reply = self.send(self.request(line, &body)).await;
        assert_eq!(reply.status, status, "{line}: {reply:?}");
        if status == 204 { Value::Null } else { reply.message() }
    }

    pub async fn show(&self, path: &str) -> Value {
        self.expect(200, &format!("GET {path}"), Value::Null).await
    }

    pub async fn delete(&self, path: &str) {
        self.expect(204, &format!("DELETE {path}"), Value::Null).await;
    }

    /// Every page of a list.
    pub async fn all(&self, collection: &str, query: &str) -> Vec<Value> {
        let (mut all, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self.show(&format!("{collection}?{query}&cursor={cursor}")).await;
            all.extend_from_slice(page[collection].as_array().unwrap());
            let Some(next) = page["next"].as_str() else { return all };
            cursor = next.to_owned();
        }
    }

    /// The key's id, and the key.
    pub async fn new_key(&self, server: &str) -> (String, String) {
        let request = json!({"server": server, "subject": "ci", "claims": {"tenant": server}});
        let made = self.expect(201, "POST keys", request).await;
        (made["id"].as_str().unwrap().to_owned(), made["key"].as_str().unwrap().to_owned())
    }
}

pub async fn send(request: reqwest::RequestBuilder) -> Reply {
    Reply::read(request.send().await.unwrap()).await
}

#[track_caller]
pub fn link_in(reply: &Reply) -> String {
    let text = reply.failure();
    let link = text.split_whitespace().find(|word| word.starts_with(PUBLIC_URL));
    link.unwrap_or_else(|| panic!("no link in {text}")).trim_end_matches('.').to_owned()
}

/// Has Ann of the tenant `id` paste a token, where the template's credential is `user_token`.
pub async fn connect_ann(saas: &Saas, gateway: &Gateway, id: &str) {
    saas.provider.set_person("ann", json!({"tenant": id}));
    let token = saas.token(id, json!({"sub": "ann", "tenant": id}));
    let link = link_in(&toolgate_tests::get_order(gateway, id).token(&token).await);
    let mut browser = saas.browser("ann", &[gateway]);
    let page = browser.open(&link).await;
    let page = browser.submit(&page, json!({"decision": "allow", "token": "anns-own"})).await;
    toolgate_tests::assert_has(page.text(), "Your account is connected");
}

/// Makes the template's source one that takes each person's own token, and has refunds approved by finance.
pub fn with_connections_and_approvals(saas: &mut Saas) {
    let own = json!({
        "base_url": {"value": "base_url"},
        "credential": {"user_token": {"help": "Look it up."}},
        "include": {"names": ["getOrder"]},
    });
    let shared = json!({"credential": {"bearer": {"value": "api_token"}}, "include": {"names": ["refundOrder"]}});
    let sources = [saas.source(own), saas.source(shared)];
    saas.template["sources"] = json!(sources);
    saas.template["approve"] = json!([{"tools": {"names": ["refundOrder"]}, "by": {"claims": {"groups": "finance"}}}]);
}
