//! Fetching an issuer's metadata.

use http::Method;
use serde_json::Value;
use toolgate_core::settings::{ConfigError, HttpUrl, Period, Size};
use toolgate_upstream::{Outgoing, Upstream, UpstreamLimits};

pub(super) const LIMITS: UpstreamLimits = UpstreamLimits { timeout: Period::seconds(5), reply: Size::mebibytes(4) };

pub(super) async fn get_json(upstream: &Upstream, url: &str) -> Result<Value, ConfigError> {
    let request = Outgoing::new(Method::GET, url);
    let reply = upstream.fetch(request).await.map_err(|error| ConfigError::new(format!("{url}: {error}")))?;
    if reply.status.is_success()
        && let Ok(document) = serde_json::from_slice(&reply.body)
    {
        return Ok(document);
    }
    Err(ConfigError::new(format!("{url} answered {} without JSON to use", reply.status)))
}

/// `issuer` is the `iss` of the tokens, which the metadata must confirm.
pub(super) async fn discover(upstream: &Upstream, issuer_url: &HttpUrl, issuer: &str) -> Result<Value, ConfigError> {
    let metadata = get_metadata(upstream, issuer_url).await?;
    if metadata["issuer"] != issuer {
        let message = format!("discovery gives the issuer as {}; set `url` to exactly that", metadata["issuer"]);
        return Err(ConfigError::new(message));
    }
    Ok(metadata)
}

/// The URL that `metadata` has under `name`.
pub(super) fn endpoint(metadata: &Value, name: &str, issuer_url: &HttpUrl) -> Result<HttpUrl, ConfigError> {
    if let Some(text) = metadata[name].as_str()
        && let Ok(url) = HttpUrl::try_from(text.to_owned())
        && (url.0.scheme() == "https" || issuer_url.0.scheme() == "http")
    {
        return Ok(url);
    }
    Err(ConfigError::new(format!("discovery gives no `{name}` as secure as the issuer's URL")))
}

/// Tries OpenID Connect Discovery first, and then RFC 8414. If both fail, the error is that of the first.
async fn get_metadata(upstream: &Upstream, issuer_url: &HttpUrl) -> Result<Value, ConfigError> {
    let openid_url = format!("{}/.well-known/openid-configuration", issuer_url.trimmed());
    let openid_error = match get_json(upstream, &openid_url).await {
        Ok(metadata) => return Ok(metadata),
        Err(error) => error,
    };
    let origin = issuer_url.0.origin().ascii_serialization();
    let path = issuer_url.0.path().trim_end_matches('/');
    let oauth_url = format!("{origin}/.well-known/oauth-authorization-server{path}");
    get_json(upstream, &oauth_url).await.map_err(|_| openid_error)
}
