//! Headers that are filled from the caller's token.

use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use toolgate_core::Caller;
use toolgate_core::settings::ConfigError;

/// These say where a request goes or how it is read, or have a syntax in which a claim would not stay text.
const RESERVED_NAMES: [&str; 17] = [
    "accept",
    "accept-encoding",
    "authorization",
    "connection",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "keep-alive",
    "last-event-id",
    "te",
    "traceparent",
    "tracestate",
    "transfer-encoding",
    "upgrade",
    "x-forwarded-host",
    "x-method-override",
];
const RESERVED_PREFIXES: [&str; 4] = ["content-", "mcp-", "proxy-", "x-http-method"];

#[derive(Clone, Debug)]
pub struct ClaimHeader {
    name: HeaderName,
    claim: String,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ClaimHeaderError {
    #[error("the caller's token lacks the claim `{claim}`")]
    Missing { claim: String },
    #[error("the claim `{claim}` of the caller's token cannot stand in a header")]
    Unusable { claim: String },
}

impl ClaimHeader {
    pub fn new(name: &str, claim: &str) -> Result<Self, ConfigError> {
        let name = HeaderName::try_from(name).map_err(|_| ConfigError::new("this is not a valid header name"))?;
        let text = name.as_str();
        if RESERVED_NAMES.contains(&text) || RESERVED_PREFIXES.iter().any(|prefix| text.starts_with(prefix)) {
            return Err(ConfigError::new("this header has a meaning of its own, so no claim may fill it"));
        }
        if claim.is_empty() {
            return Err(ConfigError::new("name a claim").at("claim"));
        }
        Ok(Self { name, claim: claim.to_owned() })
    }

    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    pub fn value(&self, caller: Option<&Caller>) -> Result<HeaderValue, ClaimHeaderError> {
        let Some(claim) = caller.and_then(|caller| caller.claim(&self.claim)) else {
            return Err(ClaimHeaderError::Missing { claim: self.claim.clone() });
        };
        header_value(claim).ok_or_else(|| ClaimHeaderError::Unusable { claim: self.claim.clone() })
    }
}

/// Sets `headers` in `map`, in place of any that have their names.
pub(crate) fn insert(
    headers: &[ClaimHeader],
    caller: Option<&Caller>,
    map: &mut HeaderMap,
) -> Result<(), ClaimHeaderError> {
    for header in headers {
        map.insert(&header.name, header.value(caller)?);
    }
    Ok(())
}

/// Refuses a claim that could arrive as another one does: a server trims white space, and may read an empty header as none.
fn header_value(claim: &Value) -> Option<HeaderValue> {
    match claim {
        Value::String(text) if text.is_empty() || text.trim() != text || text.contains(char::is_control) => None,
        Value::String(text) => HeaderValue::from_bytes(text.as_bytes()).ok(),
        Value::Number(number) if number.is_i64() || number.is_u64() => number.to_string().try_into().ok(),
        Value::Bool(flag) => flag.to_string().try_into().ok(),
        _ => None,
    }
}
