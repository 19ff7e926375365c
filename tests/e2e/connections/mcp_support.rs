//! An MCP server that demands OAuth, and its authorization server. A token begins with its person's name.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use toolgate_tests::sign_in::{Browser, Page, SignInWorld, form_of, query_value};
use toolgate_tests::{Answer, Gateway, MODERN, MockApi, Reply, Seen, assert_has, mcp_tool, merged, names};

use super::support::link_in;
use crate::portal::steps::{Form, visit};

pub const CONNECT_TOOL: &str = "connect_account";

/// People who use the server `a`, and have accounts at `sites`.
pub struct People {
    pub world: SignInWorld,
    pub sites: Vec<String>,
}

impl Deref for People {
    type Target = SignInWorld;

    fn deref(&self) -> &SignInWorld {
        &self.world
    }
}

impl People {
    pub async fn new(sites: &[&str]) -> Self {
        let world = SignInWorld::new().await;
        let sites = sites.iter().map(ToString::to_string).chain([world.provider.api.url.clone()]).collect();
        Self { world, sites }
    }

    pub async fn in_front_of(&self, url: &str, oauth: Value) -> Gateway {
        let source = json!({"mcp": url, "credential": {"user_oauth": oauth}});
        self.gateway(json!({"a": self.server(json!({"sources": [source]}))})).await
    }

    pub fn token_of(&self, person: &str) -> String {
        self.token("a", json!({"sub": person}))
    }

    pub async fn call(&self, gateway: &Gateway, person: &str, tool: &str) -> Reply {
        gateway.call("a", tool, json!({})).token(&self.token_of(person)).await
    }

    pub async fn tools(&self, gateway: &Gateway, person: &str) -> String {
        names(&gateway.list("a").token(&self.token_of(person)).await)
    }

    pub fn browser(&self, person: &str, gateway: &Gateway) -> Browser {
        Browser::new(person, &[gateway], &Vec::from_iter(self.sites.iter().map(String::as_str)))
    }

    /// Calls `tool`, and allows whatever the link in its result leads to.
    pub async fn follow_link(&self, gateway: &Gateway, person: &str, tool: &str) -> Page {
        self.browser(person, gateway).agree(&link_in(&self.call(gateway, person, tool).await)).await
    }

    pub async fn connect(&self, gateway: &Gateway, person: &str) {
        let page = self.follow_link(gateway, person, CONNECT_TOOL).await;
        assert!(page.text().contains("Your account is connected"), "{page:?}\n{}", gateway.log());
    }

    /// Removes the person's one connection on the home page, and returns what they are told.
    pub async fn disconnect(&self, gateway: &Gateway, person: &str) -> String {
        let mut browser = self.browser(person, gateway);
        let form = Form::with(&visit(&mut browser, "/").await, "Connected ");
        let text = form.send(&mut browser).await.text().to_owned();
        assert_has(&text, "The connection is removed");
        text
    }
}

pub struct Protected {
    pub mcp: MockApi,
    pub issuer: MockApi,
    script: Arc<Mutex<Script>>,
}

/// What the two servers say.
pub struct Script {
    /// What follows `Bearer` in the 401.
    pub challenge: String,
    pub resource: Value,
    pub metadata: Value,
    pub iss: Option<String>,
    /// The scope without which a call gets 403.
    pub call_scope: Option<&'static str>,
    /// Tokens with a lower number are refused.
    pub valid_from: usize,
    pub issued: usize,
    pub registered: usize,
    /// In place of the usual answer to a path of either server.
    pub instead: Vec<(&'static str, Answer)>,
}

impl Protected {
    pub async fn start() -> Self {
        let (mcp, issuer) = (MockApi::start().await, MockApi::start().await);
        let url = &issuer.url;
        let script = Arc::new(Mutex::new(Script {
            challenge: r#"scope="read""#.to_owned(),
            resource: json!({"resource": format!("{}/mcp", mcp.url), "authorization_servers": [url]}),
            metadata: json!({
                "issuer": url,
                "authorization_endpoint": format!("{url}/authorize"),
                "token_endpoint": format!("{url}/token"),
                "registration_endpoint": format!("{url}/register"),
                "revocation_endpoint": format!("{url}/revoke"),
                "code_challenge_methods_supported": ["S256"],
            }),
            iss: None,
            call_scope: None,
            valid_from: 0,
            issued: 0,
            registered: 0,
            instead: Vec::new(),
        }));
        for api in [&mcp, &issuer] {
            let script = script.clone();
            api.answer_with(move |seen| script.lock().unwrap().answer(seen));
        }
        Self { mcp, issuer, script }
    }

    pub fn url(&self) -> String {
        format!("{}/mcp", self.mcp.url)
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    pub fn change_metadata(&self, changes: Value) {
        let mut script = self.script();
        script.metadata = merged(script.metadata.take(), changes);
    }

    /// Has the MCP server name another issuer, whose endpoints are at the same origin.
    pub fn move_to_issuer(&self, path: &str) {
        let issuer = format!("{}{path}", self.issuer.url);
        self.script().resource["authorization_servers"] = json!([issuer]);
        self.change_metadata(json!({"issuer": issuer}));
    }

    pub fn expire_tokens(&self) {
        let mut script = self.script();
        script.valid_from = script.issued + 1;
    }

    /// What the authorization server was sent under `path` since this was last called.
    pub fn sent_to(&self, path: &str) -> Vec<Seen> {
        self.issuer.take().into_iter().filter(|seen| seen.target.starts_with(path)).collect()
    }
}

impl Script {
    fn answer(&mut self, seen: &Seen) -> Answer {
        let path = seen.target.split('?').next().unwrap();
        if let Some((_, answer)) = self.instead.iter().find(|(own, _)| *own == path) {
            return answer.clone();
        }
        match path {
            "/mcp" => self.serve(seen),
            "/.well-known/oauth-protected-resource/mcp" => Answer::json(self.resource.clone()),
            _ if path.starts_with("/.well-known/oauth-authorization-server") => Answer::json(self.metadata.clone()),
            "/register" => {
                self.registered += 1;
                let id = format!("client-{}", self.registered);
                Answer::json(json!({"client_id": id, "client_secret": format!("secret-of-{id}")})).status(201)
            }
            "/authorize" => {
                let asked = |name| query_value(&format!("http://issuer{}", seen.target), name).unwrap_or_default();
                let person = seen.header("cookie").unwrap().trim_start_matches("person=");
                let code = format!("{person}:{}", asked("scope").replace(' ', ","));
                let query = form_of(&merged(json!({"code": code, "state": asked("state")}), json!({"iss": self.iss})));
                Answer::empty(302).header("location", &format!("{}?{query}", asked("redirect_uri")))
            }
            "/token" => {
                self.issued += 1;
                let grant = seen.field("code").or(seen.field("refresh_token")).unwrap();
                Answer::json(json!({"access_token": format!("{grant}:{}", self.issued), "refresh_token": grant}))
            }
            "/revoke" => Answer::empty(200),
            _ => Answer::empty(404),
        }
    }

    /// A token is `person:scopes:number`.
    fn serve(&self, seen: &Seen) -> Answer {
        let refusal = |status, challenge: &str| Answer::empty(status).header("www-authenticate", challenge);
        let token = seen.header("authorization").unwrap_or_default().trim_start_matches("Bearer ");
        let (person, scopes) = match token.split(':').collect::<Vec<_>>()[..] {
            [person, scopes, number] if number.parse::<usize>().unwrap() >= self.valid_from => (person, scopes),
            _ => return refusal(401, &format!("Bearer {}", self.challenge)),
        };
        let request = seen.json();
        let result = match (request["method"].as_str().unwrap(), self.call_scope) {
            ("server/discover", _) => json!({"supportedVersions": [MODERN], "capabilities": {"tools": {}}}),
            ("tools/list", _) => {
                let tools = [mcp_tool("whoami", "Says who calls"), mcp_tool(&format!("only_{person}"), "Is private")];
                json!({"tools": tools, "ttlMs": 60_000, "cacheScope": "public"})
            }
            ("tools/call", Some(scope)) if !scopes.contains(scope) => {
                return refusal(403, &format!(r#"Bearer error="insufficient_scope", scope="{scope}""#));
            }
            ("tools/call", _) => json!({"content": [{"type": "text", "text": person}]}),
            _ => {
                let error = json!({"code": -32601, "message": "Method not found"});
                return Answer::json(json!({"jsonrpc": "2.0", "id": request["id"], "error": error}));
            }
        };
        Answer::json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
    }
}

pub async fn protected() -> (People, Protected) {
    let upstream = Protected::start().await;
    (People::new(&[&upstream.issuer.url]).await, upstream)
}

/// A parameter of the authorization request among `seen`.
pub fn asked(seen: &[Seen], name: &str) -> String {
    let request = seen.iter().find(|seen| seen.target.starts_with("/authorize")).unwrap();
    query_value(&format!("http://issuer{}", request.target), name).unwrap_or_default()
}
