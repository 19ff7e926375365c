//! Getting an issuer's JWK Set: from a file, from a URL, or by discovery.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};
use toolgate_core::files::{self, Stamp};
use toolgate_core::json::yaml;
use toolgate_core::settings::{At, ConfigError, Environment, HttpUrl, Period, Size};
use toolgate_upstream::credential::Credential;
use toolgate_upstream::{Client, Outgoing, Upstream, UpstreamLimits};

use crate::config::IssuerConfig;

const LIMITS: UpstreamLimits = UpstreamLimits { timeout: Period::seconds(5), reply: Size::mebibytes(4) };

pub enum KeySource {
    /// The file as it was before it was first read.
    File(Stamp),
    Url {
        upstream: Upstream,
        url: HttpUrl,
    },
    Discovery {
        upstream: Upstream,
        issuer_url: HttpUrl,
    },
}

impl KeySource {
    pub fn new(
        config: &IssuerConfig,
        folder: &Path,
        client: impl Fn() -> Result<Arc<Client>, ConfigError>,
        environment: &dyn Environment,
    ) -> Result<Self, ConfigError> {
        if let Some(file) = &config.jwks_file {
            if config.jwks_url.is_some() {
                return Err(ConfigError::new("give either `jwks_file` or `jwks_url`"));
            }
            return Ok(Self::File(Stamp::of(&folder.join(file))));
        }
        let credential = match &config.keys_token {
            Some(token) => Some(Credential::bearer(environment.secret(token).at("keys_token")?)),
            None => None,
        };
        let upstream = Upstream::new(client()?, Vec::new(), credential, LIMITS);
        Ok(match &config.jwks_url {
            Some(url) => Self::Url { upstream, url: url.clone() },
            None => Self::Discovery { upstream, issuer_url: HttpUrl::try_from(config.url.clone()).at("url")? },
        })
    }

    /// `issuer` is the `iss` of the tokens, which discovery must confirm.
    pub async fn get(&self, issuer: &str) -> Result<Value, ConfigError> {
        match self {
            Self::File(file) if is_deleted_or_empty(file.path()) => Ok(json!({"keys": []})),
            Self::File(file) => read_file(file.path()),
            Self::Url { upstream, url } => get_json(upstream, url.0.as_str()).await,
            Self::Discovery { upstream, issuer_url } => {
                let keys_url = discover_keys_url(upstream, issuer_url, issuer).await?;
                get_json(upstream, keys_url.0.as_str()).await
            }
        }
    }
}

/// Either withdraws the file's keys.
fn is_deleted_or_empty(path: &Path) -> bool {
    match path.metadata() {
        Ok(metadata) => metadata.is_file() && metadata.len() == 0,
        Err(error) => error.kind() == ErrorKind::NotFound,
    }
}

pub fn read_file(path: &Path) -> Result<Value, ConfigError> {
    let bytes = files::read(path, LIMITS.reply.0)?;
    serde_json::from_str(&yaml::decode(&bytes)?)
        .map_err(|error| ConfigError::new(format!("{} is not JSON: {error}", path.display())))
}

async fn get_json(upstream: &Upstream, url: &str) -> Result<Value, ConfigError> {
    let request = Outgoing::new(Method::GET, url);
    let reply = upstream.fetch(request).await.map_err(|error| ConfigError::new(format!("{url}: {error}")))?;
    if reply.status.is_success()
        && let Ok(document) = serde_json::from_slice(&reply.body)
    {
        return Ok(document);
    }
    Err(ConfigError::new(format!("{url} answered {} without JSON to use", reply.status)))
}

async fn discover_keys_url(upstream: &Upstream, issuer_url: &HttpUrl, issuer: &str) -> Result<HttpUrl, ConfigError> {
    let metadata = get_metadata(upstream, issuer_url).await?;
    if metadata["issuer"] != issuer {
        let message = format!("discovery gives the issuer as {}; set `url` to exactly that", metadata["issuer"]);
        return Err(ConfigError::new(message));
    }
    if let Some(text) = metadata["jwks_uri"].as_str()
        && let Ok(keys_url) = HttpUrl::try_from(text.to_owned())
        && (keys_url.0.scheme() == "https" || issuer_url.0.scheme() == "http")
    {
        return Ok(keys_url);
    }
    Err(ConfigError::new("discovery gives no `jwks_uri` as secure as the issuer's URL"))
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
