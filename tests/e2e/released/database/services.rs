//! Every other party: an identity provider, APIs, a spec's host, and an MCP server with its authorization server.
//!
//! Rows are bound to these parties' URLs, so they are at one fixed address, at which tests take turns.

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, MutexGuard};
use tokio::task::{JoinHandle, JoinSet};
use toolgate_tests::sign_in::{form_of, query_value};
use toolgate_tests::{Answer, Issuer, MODERN, MockApi, Seen, eventually, mcp_tool, spec_with};

/// Systems choose free ports above this one.
pub const URL: &str = "http://127.0.0.1:28471";
const PROVIDERS_REFRESH_TOKEN: &str = "the-providers-refresh-token";
const MCP_REFRESH_TOKEN: &str = "the-mcp-servers-refresh-token";
const REGISTERED_SECRET: &str = "the-registered-secret";

static TURN: Mutex<()> = Mutex::const_new(());

/// When a sample is read, nothing is given out that the gateway should have kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Writing,
    Reading,
}

pub struct Services {
    pub mock: MockApi,
    pub issuer: Issuer,
    forwarding: JoinHandle<()>,
    _turn: MutexGuard<'static, ()>,
}

impl Services {
    pub async fn start(phase: Phase) -> Self {
        let turn = TURN.lock().await;
        let mut listener = None;
        eventually(&format!("{URL} is free"), async || {
            listener = TcpListener::bind(address_of(URL)).await.ok();
            listener.is_some()
        })
        .await;
        let (mock, issuer) = (MockApi::start().await, Issuer::new(&format!("{URL}/login"), Algorithm::ES256));
        let signer = issuer.clone();
        mock.answer_with(move |seen| answer(seen, phase, &signer));
        let forwarding = tokio::spawn(forward(listener.unwrap(), address_of(&mock.url).to_owned()));
        Self { mock, issuer, forwarding, _turn: turn }
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        self.forwarding.abort();
    }
}

fn address_of(url: &str) -> &str {
    url.trim_start_matches("http://")
}

async fn forward(listener: TcpListener, address: String) {
    let mut connections = JoinSet::new();
    while let Ok((mut from, _)) = listener.accept().await {
        let mut to = TcpStream::connect(&address).await.unwrap();
        connections.spawn(async move { tokio::io::copy_bidirectional(&mut from, &mut to).await });
    }
}

fn answer(seen: &Seen, phase: Phase, issuer: &Issuer) -> Answer {
    match (seen.target.split('?').next().unwrap(), phase) {
        ("/login/.well-known/openid-configuration", _) => Answer::json(metadata(&issuer.url)),
        ("/login/keys", _) => Answer::json(issuer.jwks()),
        ("/login/token", _) => providers_tokens(seen, issuer),
        ("/login/authorize" | "/authorize", Phase::Writing) => authorize(seen),
        ("/.well-known/oauth-authorization-server", _) => Answer::json(metadata(URL)),
        ("/register", Phase::Writing) => {
            Answer::json(json!({"client_id": "registered", "client_secret": REGISTERED_SECRET})).status(201)
        }
        ("/token", _) => mcp_tokens(seen, phase),
        ("/mcp", _) => serve_mcp(seen, phase),
        ("/spec.json", Phase::Writing) => Answer::json(spec_with(json!({"kept": {}}))),
        ("/spec.json", Phase::Reading) => Answer::empty(503),
        (path, Phase::Writing) if path.starts_with("/slow/") => {
            Answer::json(json!({"refunded": 900})).after(std::time::Duration::from_secs(1))
        }
        (path, _) if path.starts_with("/api/") => Answer::json(json!({})),
        _ => Answer::empty(404),
    }
}

fn metadata(issuer: &str) -> Value {
    json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}/authorize"),
        "token_endpoint": format!("{issuer}/token"),
        "registration_endpoint": format!("{issuer}/register"),
        "jwks_uri": format!("{issuer}/keys"),
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["client_secret_post"],
    })
}

/// The code is the nonce, so that nothing has to be remembered.
fn authorize(seen: &Seen) -> Answer {
    let asked = |name| query_value(&format!("{URL}{}", seen.target), name);
    let response = json!({"code": asked("nonce").unwrap_or("code".into()), "state": asked("state")});
    Answer::empty(302).header("location", &format!("{}?{}", asked("redirect_uri").unwrap(), form_of(&response)))
}

fn providers_tokens(seen: &Seen, issuer: &Issuer) -> Answer {
    if seen.field("refresh_token").is_some_and(|token| token != PROVIDERS_REFRESH_TOKEN) {
        return invalid_grant();
    }
    Answer::json(json!({
        "access_token": "the-providers-access-token",
        "expires_in": 3600,
        "refresh_token": PROVIDERS_REFRESH_TOKEN,
        "id_token": issuer.token(json!({"sub": "ann", "aud": "toolgate", "nonce": seen.field("code")})),
    }))
}

fn mcp_tokens(seen: &Seen, phase: Phase) -> Answer {
    if seen.field("refresh_token").is_some_and(|token| token != MCP_REFRESH_TOKEN)
        || seen.field("client_secret").as_deref() != Some(REGISTERED_SECRET)
    {
        return invalid_grant();
    }
    Answer::json(json!({"access_token": mcp_token(phase), "expires_in": 3600, "refresh_token": MCP_REFRESH_TOKEN}))
}

/// The one in a sample is no longer good, so the connection has to be refreshed.
fn mcp_token(phase: Phase) -> &'static str {
    if phase == Phase::Writing { "the-first-token" } else { "the-refreshed-token" }
}

fn serve_mcp(seen: &Seen, phase: Phase) -> Answer {
    if seen.header("authorization") != Some(&format!("Bearer {}", mcp_token(phase))) {
        return Answer::empty(401).header("www-authenticate", "Bearer");
    }
    let request = seen.json();
    let result = match request["method"].as_str().unwrap() {
        "server/discover" => json!({"supportedVersions": [MODERN], "capabilities": {"tools": {}}}),
        "tools/list" => json!({"tools": [mcp_tool("find", "Finds.")]}),
        _ => json!({"content": [{"type": "text", "text": "found"}]}),
    };
    Answer::json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
}

fn invalid_grant() -> Answer {
    Answer::json(json!({"error": "invalid_grant"})).status(400)
}
