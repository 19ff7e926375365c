//! Clients of the server `a` that use a revision with sessions. Each request names the replica that it goes to.

use http::Method;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::{Events, Gateway, LEGACY, Reply, Rpc, merged};

/// The `initialize` request of a client that supports elicitation.
pub fn initialize() -> Value {
    initialize_with(json!({"elicitation": {}}))
}

fn initialize_with(capabilities: Value) -> Value {
    let client = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": LEGACY, "capabilities": capabilities, "clientInfo": client});
    json!({"jsonrpc": "2.0", "id": "opening", "method": "initialize", "params": params})
}

fn with_token(request: Rpc, token: &str) -> Rpc {
    if token.is_empty() { request } else { request.token(token) }
}

fn post(gateway: &Gateway, url: &str, token: &str, message: &Value) -> Rpc {
    with_token(Rpc::new(&gateway.http, url, "", json!({})), token).revision(LEGACY).raw_body(message.to_string())
}

/// A session over Streamable HTTP.
#[derive(Clone)]
pub struct Session {
    pub id: String,
    /// This is empty on an anonymous server.
    pub token: String,
}

impl Session {
    pub fn opening(gateway: &Gateway, token: &str) -> Rpc {
        post(gateway, &gateway.url("a"), token, &initialize())
    }

    pub async fn open(gateway: &Gateway, token: &str) -> Self {
        Self::from_initialize_reply(Self::opening(gateway, token).await, token)
    }

    pub async fn anonymous(gateway: &Gateway, capabilities: Value) -> Self {
        Self::from_initialize_reply(post(gateway, &gateway.url("a"), "", &initialize_with(capabilities)).await, "")
    }

    fn from_initialize_reply(reply: Reply, token: &str) -> Self {
        assert_eq!(reply.result()["capabilities"]["tools"], json!({"listChanged": true}));
        Self { id: reply.header("mcp-session-id").to_owned(), token: token.to_owned() }
    }

    pub fn post(&self, gateway: &Gateway, message: Value) -> Rpc {
        post(gateway, &gateway.url("a"), &self.token, &message).header("mcp-session-id", &self.id)
    }

    /// A call without arguments.
    pub fn call(&self, gateway: &Gateway, tool: &str) -> Rpc {
        with_token(gateway.call("a", tool, json!({})), &self.token).revision(LEGACY).header("mcp-session-id", &self.id)
    }

    /// Sends a response or a notification.
    pub async fn tell(&self, gateway: &Gateway, message: Value) {
        assert_eq!(self.post(gateway, merged(json!({"jsonrpc": "2.0"}), message)).await.status, 202);
    }

    /// Sends a request that is answered with a stream of messages.
    pub async fn stream(&self, gateway: &Gateway, message: Value) -> Events {
        self.post(gateway, message).events().await
    }

    pub fn bodiless(&self, gateway: &Gateway, method: Method) -> RequestBuilder {
        let request = gateway.http.request(method, gateway.url("a")).bearer_auth(&self.token);
        request.header("mcp-session-id", &self.id).header("mcp-protocol-version", LEGACY)
    }

    pub async fn listen(&self, gateway: &Gateway) -> Events {
        Events::of(self.bodiless(gateway, Method::GET).send().await)
    }

    pub async fn delete(&self, gateway: &Gateway) -> u16 {
        Reply::read(self.bodiless(gateway, Method::DELETE).send().await.unwrap()).await.status
    }
}

/// A session over the older HTTP+SSE transport.
pub struct SseClient {
    pub endpoint: String,
    token: String,
}

impl SseClient {
    pub async fn open(gateway: &Gateway, token: &str) -> (Self, Events) {
        let mut events = Events::of(gateway.http.get(gateway.url("a/sse")).bearer_auth(token).send().await);
        let (name, endpoint) = events.event().await.unwrap();
        assert_eq!(name, "endpoint");
        (Self { endpoint, token: token.to_owned() }, events)
    }

    pub fn post(&self, gateway: &Gateway, message: Value) -> Rpc {
        post(gateway, &format!("{}{}", gateway.base, self.endpoint), &self.token, &message)
    }

    pub async fn send(&self, gateway: &Gateway, message: Value) {
        assert_eq!(self.post(gateway, message).await.status, 202);
    }
}
