//! JSON-RPC errors, each with the HTTP status that it travels under.

use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, StatusCode};
use serde_json::{Value, json};
use toolgate_core::Revision;
use toolgate_core::json::{JsonError, excerpt};

#[derive(Clone, Debug)]
pub struct RpcError(pub Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub status: StatusCode,
    pub code: i64,
    pub message: String,
    pub data: Option<Value>,
    pub header: Option<(HeaderName, HeaderValue)>,
}

impl RpcError {
    pub fn new(status: StatusCode, code: i64, message: impl Into<String>) -> Self {
        Self(Box::new(Details { status, code, message: message.into(), data: None, header: None }))
    }

    /// A refusal that JSON-RPC has no code for. Its code is the status, which lies outside the reserved range.
    pub fn http(status: StatusCode, message: impl Into<String>) -> Self {
        Self::new(status, status.as_u16().into(), message)
    }

    pub fn with_data(mut self, data: Value) -> Self {
        self.0.data = Some(data);
        self
    }

    pub fn with_status(mut self, status: StatusCode) -> Self {
        self.0.status = status;
        self
    }

    pub fn with_header(mut self, name: HeaderName, value: &str) -> Self {
        self.0.header = HeaderValue::try_from(value).ok().map(|value| (name, value));
        self
    }

    pub fn with_challenge(self, challenge: &str) -> Self {
        self.with_header(WWW_AUTHENTICATE, challenge)
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        self.with_header(RETRY_AFTER, &seconds.to_string())
    }

    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, -32600, message)
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(StatusCode::OK, -32602, message)
    }

    pub fn invalid_cursor() -> Self {
        Self::invalid_params("This cursor is not valid; list again from the start")
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(StatusCode::OK, -32603, message)
    }

    /// An upstream's error, in the terms of the caller's revision.
    pub fn relayed(code: i64, message: String, data: Option<Value>, revision: Revision) -> Self {
        let (status, code) = match (code, revision.is_modern()) {
            (-32002, true) => (StatusCode::OK, -32602),
            (-32021, true) => (StatusCode::BAD_REQUEST, code),
            _ => (StatusCode::OK, code),
        };
        Self(Box::new(Details { status, code, message, data, header: None }))
    }

    pub fn unknown_tool(name: &str) -> Self {
        Self::invalid_params(format!("Unknown tool: {}", excerpt(name, 128)))
    }

    /// To an older client, a 404 would mean that its session has ended.
    pub fn unknown_method(method: &str, revision: Revision) -> Self {
        let status = if revision.is_modern() { StatusCode::NOT_FOUND } else { StatusCode::OK };
        Self::new(status, -32601, format!("Method not found: {}", excerpt(method, 128)))
    }

    pub fn header_mismatch(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, -32020, message)
    }

    pub fn missing_capability(capability: &str) -> Self {
        Self::new(StatusCode::BAD_REQUEST, -32021, format!("This call needs the client's `{capability}` capability"))
            .with_data(json!({"requiredCapabilities": {capability: {}}}))
    }

    pub fn unsupported_version(requested: &str) -> Self {
        let data = json!({"supported": [Revision::MODERN.as_str()], "requested": excerpt(requested, 64)});
        Self::new(StatusCode::BAD_REQUEST, -32022, "Unsupported protocol version").with_data(data)
    }
}

impl From<JsonError> for RpcError {
    fn from(error: JsonError) -> Self {
        let code = if matches!(error, JsonError::Syntax(_)) { -32700 } else { -32600 };
        Self::new(StatusCode::BAD_REQUEST, code, format!("The request is refused: {error}"))
    }
}
