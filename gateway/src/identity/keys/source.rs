//! Getting an issuer's JWK Set: from a file, from a URL, or by discovery.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use toolgate_core::files::{self, Stamp};
use toolgate_core::json::yaml;
use toolgate_core::settings::{At, ConfigError, Environment, HttpUrl};
use toolgate_upstream::credential::Credential;
use toolgate_upstream::{Client, Upstream};

use crate::config::IssuerConfig;
use crate::identity::discovery::{LIMITS, discover, endpoint, get_json};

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
                let keys_url = endpoint(&discover(upstream, issuer_url, issuer).await?, "jwks_uri", issuer_url)?;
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
