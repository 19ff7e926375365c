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

/// Which servers to list.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub enum Filter {
    /// Any of the others.
    Attention,
    Unhealthy,
    TurnedAway,
    HeldBack,
    Skipped,
    Warnings,
}

impl Filter {
    pub const ALL: [(&str, Self); 6] = [
        ("attention", Self::Attention),
        ("unhealthy", Self::Unhealthy),
        ("turned_away", Self::TurnedAway),
        ("held_back", Self::HeldBack),
        ("skipped", Self::Skipped),
        ("warnings", Self::Warnings),
    ];
}

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(wanted: String) -> Result<Self, String> {
        match Self::ALL.into_iter().find(|(name, _)| *name == wanted) {
            Some((_, filter)) => Ok(filter),
            None => Err(format!("`filter` must be one of {}", Self::ALL.map(|(name, _)| name).join(", "))),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    pub query: String,
    pub server: Option<String>,
    pub filter: Option<Filter>,
    /// The id of a call.
    pub before: Option<usize>,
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
                "filter" => {
                    let filter = Filter::try_from(value.into_owned());
                    parsed.filter = Some(filter.map_err(|problem| RpcError::http(StatusCode::BAD_REQUEST, problem))?);
                }
                "before" => parsed.before = Some(number()?),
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
