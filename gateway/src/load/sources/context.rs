//! What a source is built with, and the parts that several kinds of source build alike.

use std::path::Path;
use std::sync::Arc;

use toolgate_core::settings::{At, ConfigError, Environment, HttpUrl, WordOr};
use toolgate_upstream::credential::{Credential, CredentialContext};
use toolgate_upstream::{Client, Tls, Upstream, UpstreamLimits, resolve_headers};

use crate::config::{CommonSettings, HttpSettings, ServerConfig};
use crate::load::constants::Constants;
use crate::load::definition::Definition;
use crate::state::Settings;
use crate::telemetry::Stats;

pub struct SourceContext<'a> {
    pub definition: &'a Definition,
    pub server: &'a ServerConfig,
    pub settings: &'a Settings,
    pub stats: &'a Arc<Stats>,
    pub constants: &'a Constants,
    pub environment: &'a dyn Environment,
    /// Where the server's relative paths start.
    pub folder: &'a Path,
    /// The folder of the main file.
    pub main_folder: &'a Path,
}

impl SourceContext<'_> {
    pub(super) fn limits(&self, common: &CommonSettings<'_>) -> Result<UpstreamLimits, ConfigError> {
        let limits = &self.settings.limits;
        let timeout = common.timeout.unwrap_or(limits.upstream_time);
        if timeout.0.is_zero() {
            return Err(ConfigError::new("no call could finish in no time").at("timeout"));
        }
        Ok(UpstreamLimits { timeout, reply: limits.upstream_reply })
    }

    pub(super) fn client(&self, tls: &Tls, http: &HttpSettings<'_>) -> Result<Arc<Client>, ConfigError> {
        self.constants.caches.clients.get(tls, http.proxy, self.environment)
    }

    /// `url` is where the configuration says that the service is.
    pub(super) fn upstream(
        &self,
        url: Option<&HttpUrl>,
        http: &HttpSettings<'_>,
        common: &CommonSettings<'_>,
    ) -> Result<Upstream, ConfigError> {
        if url.is_none()
            && let Some(key) = key_with_secret(http)
        {
            let message = "this needs a `base_url`; without one, the spec would choose where the secret goes";
            return Err(ConfigError::new(message).at(key));
        }
        let context = CredentialContext {
            environment: self.environment,
            clients: &self.constants.caches.clients,
            cache: &self.constants.caches.tokens,
            signing_keys: self.settings.signing_keys.as_ref(),
            audience: url.map_or("", HttpUrl::trimmed),
        };
        let credential = match http.credential {
            Some(settings) => Some(Credential::new(settings, &context).at("credential")?),
            None => None,
        };
        let client = self.client(http.tls.unwrap_or(&Tls::default()), http)?;
        let headers = resolve_headers(http.headers, self.environment).at("headers")?;
        Ok(Upstream::new(client, headers, credential, self.limits(common)?))
    }
}

/// The first key under which the source sends a secret.
fn key_with_secret(http: &HttpSettings<'_>) -> Option<&'static str> {
    if http.credential.is_some() {
        Some("credential")
    } else if http.headers.values().any(|value| matches!(value, WordOr::Other(_))) {
        Some("headers")
    } else if http.tls.is_some_and(Tls::has_client_certificate) {
        Some("tls")
    } else {
        None
    }
}
