//! MCP requests as raw HTTP, so that a test can make any of their parts wrong.

use std::collections::BTreeSet;

use bytes::Bytes;
use http::{HeaderMap, HeaderName};
use serde_json::{Value, json};

use crate::{Events, PATIENCE};

pub const MODERN: &str = "2026-07-28";
pub const LEGACY: &str = "2025-11-25";

/// A client for loopback, which takes no proxy from the environment and loads no certificates.
pub fn http_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().timeout(PATIENCE).tls_certs_only([])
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
    headers: Vec<(String, Option<String>)>,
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
            headers: Vec::new(),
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
        self.headers.push((name.into(), Some(value.into())));
        self
    }

    pub fn without_header(mut self, name: &str) -> Self {
        self.headers.push((name.into(), None));
        self
    }

    /// Sends these bytes under the request's headers.
    pub fn raw_body(self, body: impl Into<Bytes>) -> Self {
        Self { raw_body: Some(body.into()), ..self }
    }

    pub fn body(&self) -> Value {
        let mut params = self.params.clone();
        if *self.revision >= *MODERN {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(self.revision);
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        json!({"jsonrpc": "2.0", "id": 7, "method": self.method, "params": params})
    }

    pub fn headers(&self) -> HeaderMap {
        let is_modern = *self.revision >= *MODERN;
        let usual = [
            ("content-type", Some("application/json")),
            ("accept", Some("application/json, text/event-stream")),
            ("mcp-protocol-version", Some(&*self.revision)),
            ("mcp-method", Some(&*self.method).filter(|_| is_modern)),
            ("mcp-name", self.params["name"].as_str().or(self.params["uri"].as_str()).filter(|_| is_modern)),
        ];
        let mut headers = HeaderMap::new();
        for (name, value) in
            usual.into_iter().chain(self.headers.iter().map(|(name, value)| (&**name, value.as_deref())))
        {
            match value {
                Some(value) => headers.insert(HeaderName::try_from(name).unwrap(), value.parse().unwrap()),
                None => headers.remove(name),
            };
        }
        headers
    }

    /// In HTTP/1.1, for a connection of the test's own.
    pub fn on_the_wire(&self) -> Vec<u8> {
        let (url, headers, body) = (url::Url::parse(&self.url).unwrap(), self.headers(), self.body().to_string());
        let headers: String =
            headers.iter().map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap())).collect();
        let (path, length) = (url.path(), body.len());
        format!("POST {path} HTTP/1.1\r\nhost: localhost\r\n{headers}content-length: {length}\r\n\r\n{body}").into()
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

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    pub async fn read(response: reqwest::Response) -> Self {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, body: String::from_utf8(response.bytes().await.unwrap().into()).unwrap() }
    }

    /// Empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The JSON body, or the last event of a stream.
    #[track_caller]
    pub fn message(&self) -> Value {
        let last_event = self.body.lines().rev().find_map(|line| line.strip_prefix("data:"));
        let text = last_event.filter(|_| self.header("content-type") == "text/event-stream").unwrap_or(&self.body);
        serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub fn result(&self) -> Value {
        let mut message = self.message();
        assert!(self.status == 200 && message.get("result").is_some(), "no result: {self:?}");
        message["result"].take()
    }

    /// The HTTP status and the JSON-RPC error's code.
    #[track_caller]
    pub fn error(&self) -> (u16, i64) {
        (self.status, self.message()["error"]["code"].as_i64().unwrap_or_else(|| panic!("no error: {self:?}")))
    }

    /// The text of a tool's result, which must be a success.
    #[track_caller]
    pub fn success(&self) -> String {
        self.text_if_error_is(false)
    }

    /// The text of a tool's result, which must have `isError`.
    #[track_caller]
    pub fn failure(&self) -> String {
        self.text_if_error_is(true)
    }

    #[track_caller]
    fn text_if_error_is(&self, is_error: bool) -> String {
        let result = self.result();
        assert_eq!(result["isError"] == true, is_error, "{result}");
        let blocks = result["content"].as_array().unwrap_or_else(|| panic!("no content: {result}"));
        blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    pub fn tool_names(&self) -> BTreeSet<String> {
        self.result()["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect()
    }
}

/// Has `call` ask its question, and returns what adds the consent to it.
pub async fn consented(call: Rpc) -> impl Fn(Rpc) -> Rpc {
    let able = |call: Rpc| call.capabilities(json!({"elicitation": {}}));
    let state = able(call).await.result()["requestState"].take();
    assert!(state.is_string());
    let consent = json!({"confirm": {"action": "accept", "content": {"confirm": true}}});
    move |call| able(call).param("requestState", state.clone()).param("inputResponses", consent.clone())
}
