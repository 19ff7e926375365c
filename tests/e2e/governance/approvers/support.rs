//! A company in which Ann asks for refunds. She and Carol are in finance, Bob is not, and Eve is of another tenant.

use std::ops::Deref;

use serde_json::{Value, json};
use toolgate_tests::sign_in::SignInWorld;
use toolgate_tests::{Gateway, PUBLIC_URL, Reply, Rpc, merged};

pub struct Company(SignInWorld);

impl Deref for Company {
    type Target = SignInWorld;

    fn deref(&self) -> &SignInWorld {
        &self.0
    }
}

fn claims_of(person: &str) -> Value {
    let tenant = if person == "eve" { "globex" } else { "acme" };
    json!({"sub": person, "tenant": tenant, "groups": [if person == "bob" { "sales" } else { "finance" }]})
}

impl Company {
    pub async fn new() -> Self {
        let world = SignInWorld::new().await;
        for person in ["ann", "bob", "carol", "eve"] {
            world.provider.set_person(person, claims_of(person));
        }
        Self(world)
    }

    /// The one server `a`, with these changes to its rule.
    pub fn servers(&self, changes: Value) -> Value {
        let rule = json!({
            "tools": {"names": ["refundOrder", "createOrder"]},
            "when": "!has(args.body.amount) || args.body.amount > 500",
            "by": {"claims": {"groups": "finance"}},
        });
        let auth = json!({"issuers": ["corp"], "claims": {"tenant": "acme"}, "api_keys": true});
        json!({"a": self.server(json!({"auth": auth, "approve": [merged(rule, changes)]}))})
    }

    pub fn call(&self, gateway: &Gateway, tool: &str, arguments: Value) -> Rpc {
        let token = self.token("a", merged(claims_of("ann"), json!({"client_id": "desk-agent"})));
        gateway.call("a", tool, merged(json!({"tenant": "acme"}), arguments)).token(&token)
    }

    pub fn refund(&self, gateway: &Gateway, order: u64) -> Rpc {
        self.call(gateway, "refundOrder", json!({"id": order, "body": {"amount": 900}}))
    }

    pub fn approver(&self, person: &str, changes: Value) -> String {
        let claims = merged(claims_of(person), json!({"aud": format!("{PUBLIC_URL}/approvals")}));
        self.issuer.token(merged(claims, changes))
    }
}

#[track_caller]
pub fn link_in(reply: &Reply) -> String {
    let text = reply.failure();
    let link = text.split_whitespace().find(|word| word.starts_with(PUBLIC_URL));
    link.unwrap_or_else(|| panic!("no link in {text}")).trim_end_matches('.').to_owned()
}

pub async fn get(gateway: &Gateway, link: &str, token: &str) -> Reply {
    let request = gateway.http.get(link.replace(PUBLIC_URL, &gateway.base));
    Reply::read(request.bearer_auth(token).send().await.unwrap()).await
}

pub async fn post(gateway: &Gateway, link: &str, token: &str, body: Value) -> Reply {
    let request = gateway.http.post(link.replace(PUBLIC_URL, &gateway.base)).header("content-type", "application/json");
    Reply::read(request.bearer_auth(token).body(body.to_string()).send().await.unwrap()).await
}
