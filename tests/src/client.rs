//! MCP requests as raw HTTP, so that a test can make any of their parts wrong.

use bytes::Bytes;
use http::{HeaderMap, HeaderName};
use serde_json::{Value, json};

use crate::{Events, Reply, TIMEOUT};

pub const MODERN: &str = "2026-07-28";
pub const LEGACY: &str = "2025-11-25";

/// A client for loopback, which takes no proxy from the environment and loads no certificates.
pub fn http_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().timeout(TIMEOUT).tls_certs_only([])
}

/// A well-formed request, to be changed and then awaited.
#[derive(Clone)]
pub struct Rpc {
    http: reqwest::Client,
    url: String,
    method: String,
    params: Value,
    revision: String,
    capabilities: Value,
    /// Changes to the default headers, in order. A name without a value is removed.
    header_changes: Vec<(String, Option<String>)>,
    raw_body: Option<Bytes>,
}

impl Rpc {
    pub fn new(http: &reqwest::Client, url: &str, method: &str, params: Value) -> Self {
        Self {
            http: http.clone(),
            url: url.into(),
            method: method.into(),
            params,
            revision: MODERN.into(),
            capabilities: json!({}),
            header_changes: Vec::new(),
            raw_body: None,
        }
    }

    pub fn token(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn revision(self, revision: &str) -> Self {
        Self { revision: revision.into(), ..self }
    }

    pub fn capabilities(self, capabilities: Value) -> Self {
        Self { capabilities, ..self }
    }

    pub fn param(mut self, key: &str, value: Value) -> Self {
        self.params[key] = value;
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.header_changes.push((name.into(), Some(value.into())));
        self
    }

    pub fn without_header(mut self, name: &str) -> Self {
        self.header_changes.push((name.into(), None));
        self
    }

    /// Sends these bytes under the request's headers.
    pub fn raw_body(self, body: impl Into<Bytes>) -> Self {
        Self { raw_body: Some(body.into()), ..self }
    }

    pub fn body(&self) -> Value {
        let mut params = self.params.clone();
        if self.is_modern() {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(self.revision);
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        json!({"jsonrpc": "2.0", "id": 7, "method": self.method, "params": params})
    }

    pub fn headers(&self) -> HeaderMap {
        let mut headers = self.default_headers();
        for (name, value) in &self.header_changes {
            match value {
                Some(value) => headers.insert(HeaderName::try_from(name).unwrap(), value.parse().unwrap()),
                None => headers.remove(name),
            };
        }
        headers
    }

    fn default_headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert("content-type", "application/json".parse().unwrap());
        headers.insert("accept", "application/json, text/event-stream".parse().unwrap());
        headers.insert("mcp-protocol-version", self.revision.parse().unwrap());
        if self.is_modern() {
            headers.insert("mcp-method", self.method.parse().unwrap());
            if let Some(name) = self.params["name"].as_str().or(self.params["uri"].as_str()) {
                headers.insert("mcp-name", name.parse().unwrap());
            }
        }
        headers
    }

    /// Revisions are dates, so they sort as text.
    fn is_modern(&self) -> bool {
        self.revision.as_str() >= MODERN
    }

    /// The request as HTTP/1.1 bytes, for a connection that the test opens itself.
    pub fn on_the_wire(&self) -> Vec<u8> {
        let url = url::Url::parse(&self.url).unwrap();
        let body = self.body().to_string();
        let mut head = format!("POST {} HTTP/1.1\r\nhost: localhost\r\n", url.path());
        for (name, value) in &self.headers() {
            head += &format!("{name}: {}\r\n", value.to_str().unwrap());
        }
        format!("{head}content-length: {}\r\n\r\n{body}", body.len()).into()
    }

    /// The response before its body has been read, for streams and for failures that are expected.
    pub async fn open(self) -> reqwest::Result<reqwest::Response> {
        let body = self.raw_body.clone().unwrap_or_else(|| self.body().to_string().into());
        self.http.post(&self.url).headers(self.headers()).body(body).send().await
    }

    /// The reply, which must be a stream.
    pub async fn events(self) -> Events {
        Events::of(self.open().await)
    }
}

impl IntoFuture for Rpc {
    type Output = Reply;
    type IntoFuture = futures_util::future::BoxFuture<'static, Reply>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { Reply::read(self.open().await.unwrap()).await })
    }
}

/// Sends `call` to get its confirmation question, and returns a function that adds the consent to a call.
pub async fn consented(call: Rpc) -> impl Fn(Rpc) -> Rpc {
    let state = with_elicitation(call).await.result()["requestState"].take();
    assert!(state.is_string());
    let consent = json!({"confirm": {"action": "accept", "content": {"confirm": true}}});
    move |call| with_elicitation(call).param("requestState", state.clone()).param("inputResponses", consent.clone())
}

fn with_elicitation(call: Rpc) -> Rpc {
    call.capabilities(json!({"elicitation": {}}))
}
