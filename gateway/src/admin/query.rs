//! What a request to the console's API says, in its URL or in its body.

use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use toolgate_core::json::excerpt;

use crate::identity::Credentials;
use crate::mcp::RpcError;

pub const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 10_000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    pub query: String,
    pub server: Option<String>,
    offset: usize,
    limit: Option<usize>,
    token: Option<String>,
    claims: Option<Value>,
    pub tool: String,
    pub arguments: Option<Box<RawValue>>,
}

impl Query {
    /// A URL cannot hold a caller, because URLs end up in logs.
    pub fn of_url(query: &str) -> Result<Self, RpcError> {
        let mut parsed = Self::default();
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            let refuse =
                |problem| RpcError::http(StatusCode::BAD_REQUEST, format!("`{}` {problem}", excerpt(&key, 64)));
            let number = || value.parse().map_err(|_| refuse("must be a whole number"));
            match &*key {
                "query" => parsed.query = value.into(),
                "server" => parsed.server = Some(value.into()),
                "tool" => parsed.tool = value.into(),
                "offset" => parsed.offset = number()?,
                "limit" => parsed.limit = Some(number()?),
                _ => return Err(refuse("is not a parameter of a URL; a token goes in the body of a POST")),
            }
        }
        Ok(parsed)
    }

    pub fn of_body(body: &[u8]) -> Result<Self, RpcError> {
        serde_json::from_slice(body)
            .map_err(|error| RpcError::http(StatusCode::BAD_REQUEST, format!("The body is not valid: {error}")))
    }

    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE)
    }

    pub fn page<'a, T>(&self, all: &'a [T]) -> impl Iterator<Item = &'a T> + use<'a, T> {
        all.iter().skip(self.offset).take(self.limit())
    }

    pub fn credentials(&self) -> Credentials {
        match (&self.claims, &self.token) {
            (Some(claims), _) => Credentials::Claims(claims.clone()),
            (None, Some(token)) => Credentials::Token(token.clone()),
            (None, None) => Credentials::None,
        }
    }
}
