//! The headers that configuration adds to every request to a service.

use std::sync::Arc;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use indexmap::IndexMap;
use toolgate_core::settings::{At, ConfigError, Environment, Secret, SecretValue, WordOr};

use crate::masking::MASK;

/// A header's value: text, or a secret.
pub type HeaderSetting = WordOr<String, Secret>;

/// A secret is read again for each request, because its file may have changed.
pub(crate) type StaticHeader = (HeaderName, WordOr<HeaderValue, SecretValue>);

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a header value cannot hold a line break")]
pub struct HeaderValueError;

impl From<HeaderValueError> for ConfigError {
    fn from(error: HeaderValueError) -> Self {
        Self::new(error.to_string())
    }
}

/// Checks the `headers` of a configuration and finds their secrets.
pub fn resolve_headers(
    settings: &IndexMap<String, HeaderSetting>,
    environment: &dyn Environment,
) -> Result<Vec<StaticHeader>, ConfigError> {
    settings.iter().map(|(name, setting)| resolve_header(name, setting, environment).at(name)).collect()
}

fn resolve_header(
    name: &str,
    setting: &HeaderSetting,
    environment: &dyn Environment,
) -> Result<StaticHeader, ConfigError> {
    let name = settable_name(name)?;
    let value = match setting {
        WordOr::Word(text) => WordOr::Word(header_value(text)?),
        WordOr::Other(secret) => {
            let secret = environment.secret(secret)?;
            header_value(&secret.expose())?;
            WordOr::Other(secret)
        }
    };
    Ok((name, value))
}

/// The name of a header that configuration may set.
pub(crate) fn settable_name(name: &str) -> Result<HeaderName, ConfigError> {
    let name = HeaderName::try_from(name).map_err(|_| ConfigError::new("this is not a valid header name"))?;
    if matches!(name.as_str(), "content-length" | "transfer-encoding" | "connection" | "upgrade") {
        return Err(ConfigError::new("the gateway sets this header itself"));
    }
    Ok(name)
}

/// Sets `headers` in `map`, and returns the secrets among them.
pub(crate) fn insert(headers: &[StaticHeader], map: &mut HeaderMap) -> Result<Vec<Arc<str>>, HeaderValueError> {
    let mut secrets = Vec::new();
    for (name, value) in headers {
        match value {
            WordOr::Word(value) => {
                map.insert(name, value.clone());
            }
            WordOr::Other(secret) => {
                let secret = secret.expose();
                map.insert(name, secret_header(&secret)?);
                // A service may repeat the token without its scheme.
                let token = secret.split_once(' ').map(|(_, token)| token.trim());
                let token = token.filter(|token| name == AUTHORIZATION && !token.is_empty()).map(Arc::from);
                secrets.push(secret);
                secrets.extend(token);
            }
        }
    }
    Ok(secrets)
}

/// Sets `headers` in `map`, with a mask in place of each secret.
pub(crate) fn insert_masked(headers: &[StaticHeader], map: &mut HeaderMap) {
    for (name, value) in headers {
        let shown = match value {
            WordOr::Word(value) => value.clone(),
            WordOr::Other(_) => HeaderValue::from_static(MASK),
        };
        map.insert(name, shown);
    }
}

fn header_value(text: &str) -> Result<HeaderValue, HeaderValueError> {
    HeaderValue::from_bytes(text.as_bytes()).map_err(|_| HeaderValueError)
}

/// A value that `Debug` does not show and that HTTP/2 does not index.
pub(crate) fn secret_header(text: &str) -> Result<HeaderValue, HeaderValueError> {
    let mut value = header_value(text)?;
    value.set_sensitive(true);
    Ok(value)
}
