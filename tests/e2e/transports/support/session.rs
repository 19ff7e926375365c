//! Older clients of the server `a`. Each request names the replica that it goes to.

use http::Method;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, Reply, Rpc};

use super::{Events, initialize};

fn post(gateway: &Gateway, url: &str, token: &str, message: &Value) -> Rpc {
    Rpc::new(&gateway.http, url, "", json!({})).revision(LEGACY).token(token).raw_body(message.to_string())
}

/// Over Streamable HTTP.
#[derive(Clone)]
pub struct Session {
    pub id: String,
    pub token: String,
}

impl Session {
    pub fn opening(gateway: &Gateway, token: &str) -> Rpc {
        post(gateway, &gateway.url("a"), token, &initialize())
    }

    pub async fn open(gateway: &Gateway, token: &str) -> Self {
        let reply = Self::opening(gateway, token).await;
        assert_eq!(reply.result()["capabilities"]["tools"], json!({"listChanged": true}));
        Self { id: reply.header("mcp-session-id").to_owned(), token: token.to_owned() }
    }

    pub fn post(&self, gateway: &Gateway, message: Value) -> Rpc {
        post(gateway, &gateway.url("a"), &self.token, &message).header("mcp-session-id", &self.id)
    }

    /// For a request that leads to more than its answer.
    pub async fn stream(&self, gateway: &Gateway, message: Value) -> Events {
        Events::of(self.post(gateway, message).open().await)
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

/// Over HTTP+SSE.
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
