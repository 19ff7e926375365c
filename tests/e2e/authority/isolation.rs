//! A seeded property test: random servers, rules and tokens against a plain model of who may do what.

use std::collections::BTreeSet;

use fastrand::Rng;
use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, MockApi, World, refund};

const SEEDS: u64 = 8;
const TENANTS: usize = 4;
const CALLERS: usize = 16;
const TOOLS: [(&str, &str); 5] = [
    ("listOrders", "GET"),
    ("getOrder", "GET"),
    ("createOrder", "POST"),
    ("refundOrder", "POST"),
    ("deleteOrder", "DELETE"),
];

fn some_of(rng: &mut Rng, all: &[&'static str], one_in: u8) -> Vec<&'static str> {
    all.iter().copied().filter(|_| rng.u8(..one_in) == 0).collect()
}

/// An empty list leaves its key out.
#[derive(Debug)]
struct Rule {
    names: Vec<&'static str>,
    methods: Vec<&'static str>,
    scopes: Vec<&'static str>,
    groups: Vec<&'static str>,
    highest_id: Option<u8>,
}

impl Rule {
    fn random(rng: &mut Rng) -> Self {
        Self {
            names: some_of(rng, &TOOLS.map(|(name, _)| name), 4),
            methods: some_of(rng, &["GET", "POST", "DELETE"], 4),
            scopes: some_of(rng, &["read", "write"], 3),
            groups: some_of(rng, &["staff", "finance"], 3),
            highest_id: (rng.u8(..3) == 0).then(|| rng.u8(..10)),
        }
    }

    fn config(&self) -> Value {
        let mut rule = json!({"tools": {}});
        if !self.scopes.is_empty() {
            rule["scopes"] = json!(self.scopes);
        }
        for (key, values) in [("names", &self.names), ("methods", &self.methods)] {
            if !values.is_empty() {
                rule["tools"][key] = json!(values);
            }
        }
        if !self.groups.is_empty() {
            rule["claims"] = json!({"groups": self.groups});
        }
        if let Some(highest) = self.highest_id {
            rule["when"] = format!("args.id <= {highest}").into();
        }
        rule
    }

    fn fits(&self, caller: &Caller, (name, method): (&str, &str)) -> bool {
        (self.names.is_empty() || self.names.contains(&name))
            && (self.methods.is_empty() || self.methods.contains(&method))
            && self.scopes.iter().all(|scope| caller.scopes.contains(scope))
            && (self.groups.is_empty() || self.groups.iter().any(|group| caller.groups.contains(group)))
    }

    /// `None` if the condition cannot be evaluated.
    fn holds(&self, id: Option<u8>) -> Option<bool> {
        self.highest_id.map_or(Some(true), |highest| Some(id? <= highest))
    }
}

struct Tenant {
    id: String,
    api: MockApi,
    shares_audience: bool,
    allow: Vec<Rule>,
    deny: Vec<Rule>,
}

impl Tenant {
    async fn random(rng: &mut Rng, number: usize) -> Self {
        let allow = (0..rng.u8(2..7)).map(|_| Rule::random(rng)).collect();
        let deny = (0..rng.u8(..3)).map(|_| Rule::random(rng)).collect();
        let api = MockApi::start().await;
        // Results show what the API got. The gateway masks a credential, so this repeats it in upper case.
        api.answer_with(|seen| {
            Answer::json(
                json!({"target": seen.target, "credential": seen.header("authorization").map(str::to_uppercase)}),
            )
        });
        Self { id: format!("t{number}"), api, shares_audience: rng.bool(), allow, deny }
    }

    fn audience(&self) -> String {
        format!("api://{}", if self.shares_audience { "all" } else { &self.id })
    }

    fn config(&self, world: &World, token_url: &str) -> Value {
        let exchange = json!({"token_url": token_url, "client_id": "gate", "client_secret": {"file": "secret"}, "audience": self.id});
        let source = json!({"base_url": self.api.url, "bind": {"tenant": {"claim": "org"}}, "credential": {"token_exchange": exchange}});
        let claims = if self.shares_audience { json!({"org": self.id}) } else { json!({}) };
        json!({
            "auth": {"issuers": ["corp"], "audiences": [self.audience()], "claims": claims},
            "sources": [world.source(source)],
            "allow": self.allow.iter().map(Rule::config).collect::<Vec<_>>(),
            "deny": self.deny.iter().map(Rule::config).collect::<Vec<_>>(),
        })
    }

    fn lists(&self, caller: &Caller, tool: (&str, &str)) -> bool {
        self.allow.iter().any(|rule| rule.fits(caller, tool))
            && !self.deny.iter().any(|rule| rule.fits(caller, tool) && rule.highest_id.is_none())
    }

    fn runs(&self, caller: &Caller, tool: (&str, &str), id: Option<u8>) -> bool {
        self.allow.iter().any(|rule| rule.fits(caller, tool) && rule.holds(id) == Some(true))
            && self.deny.iter().all(|rule| !rule.fits(caller, tool) || rule.holds(id) == Some(false))
    }
}

#[derive(Debug)]
struct Caller {
    subject: String,
    org: String,
    scopes: Vec<&'static str>,
    groups: Vec<&'static str>,
    token: String,
}

impl Caller {
    fn random(rng: &mut Rng, world: &World, tenants: &[Tenant], number: usize) -> Self {
        let (tenant, subject) = (&tenants[rng.usize(..tenants.len())], format!("user-{number}"));
        let (scopes, groups) = (some_of(rng, &["read", "write"], 2), some_of(rng, &["staff", "finance"], 2));
        let claims =
            json!({"sub": subject, "aud": tenant.audience(), "org": tenant.id, "scp": scopes, "groups": groups});
        Self { subject, org: tenant.id.clone(), scopes, groups, token: world.issuer.token(claims) }
    }

    /// Tries every tool of `tenant`, and returns how many ran.
    async fn visit(&self, gateway: &Gateway, tenant: &Tenant, mut rng: Rng) -> usize {
        let context = format!("{self:?} at {} with {:?} less {:?}", tenant.id, tenant.allow, tenant.deny);
        let (is_own, listing) = (self.org == tenant.id, gateway.list(&tenant.id).token(&self.token).await);
        assert_eq!(listing.status == 200, is_own, "{context}");
        let listed = if is_own { listing.tool_names() } else { BTreeSet::new() };
        let mut ran = 0;
        for tool @ (name, _) in TOOLS {
            let id = rng.u8(..10);
            let (mut arguments, id) = match name {
                "listOrders" => (json!({}), None),
                "createOrder" => (json!({"body": {"item": "pen", "total": 1}}), None),
                "refundOrder" => (json!({"id": id, "body": refund(1)["body"]}), Some(id)),
                _ => (json!({"id": id}), Some(id)),
            };
            let overreaches = rng.u8(..6) == 0;
            if overreaches {
                arguments["tenant"] = format!("t{}", rng.usize(..TENANTS)).into();
            }
            let reply = gateway.call(&tenant.id, name, arguments).token(&self.token).await.message();
            let got = &reply["result"]["structuredContent"];
            assert_eq!(listed.contains(name), is_own && tenant.lists(self, tool), "{name}: {context}");
            assert_eq!(got.is_object(), is_own && !overreaches && tenant.runs(self, tool, id), "{name}: {context}");
            if got.is_object() {
                assert!(listed.contains(name), "{name}: {context}");
                assert!(got["target"].as_str().unwrap().starts_with(&format!("/tenants/{}/", self.org)), "{got}");
                assert_eq!(got["credential"], format!("Bearer {}@{}", self.subject, self.org).to_uppercase());
                ran += 1;
            }
        }
        ran
    }
}

#[tokio::test]
async fn only_listed_tools_run_and_only_at_the_callers_own_api_with_the_callers_own_credential() {
    let (world, provider) = (World::new().await, MockApi::start().await);
    world.write("secret", "s3cret");
    provider.answer_with(|seen| {
        let claims: Value =
            jsonwebtoken::dangerous::insecure_decode_claims(seen.field("subject_token").unwrap()).unwrap();
        let token = format!("{}@{}", claims["sub"].as_str().unwrap(), seen.field("audience").unwrap());
        Answer::json(json!({"access_token": token}))
    });
    let mut total = 0;
    for seed in 0..SEEDS {
        let (mut rng, mut tenants) = (Rng::with_seed(seed), Vec::new());
        for number in 0..TENANTS {
            tenants.push(Tenant::random(&mut rng, number).await);
        }
        let callers: Vec<_> = (0..CALLERS).map(|number| Caller::random(&mut rng, &world, &tenants, number)).collect();
        let gateway =
            world.gateway(tenants.iter().map(|it| (&it.id, it.config(&world, &provider.url))).collect()).await;
        for tenant in &tenants {
            let ran: usize =
                join_all(callers.iter().map(|it| it.visit(&gateway, tenant, rng.fork()))).await.iter().sum();
            assert_eq!(tenant.api.count(), ran, "seed {seed}, {}", tenant.id);
            total += ran;
        }
    }
    assert!(total > 100, "only {total} calls ran, which shows too little");
}
