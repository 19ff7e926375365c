//! What a source is built with, and the parts that several kinds of source build alike.

use std::path::Path;
use std::sync::Arc;

use toolgate_core::reserved::same_name;
use toolgate_core::settings::{At, ConfigError, Environment, HttpUrl, WordOr};
use toolgate_core::tool::Location;
use toolgate_upstream::credential::{Credential, CredentialContext, CredentialSettings, UserTokens};
use toolgate_upstream::{ClaimHeader, Client, Tls, Upstream, UpstreamLimits, resolve_headers};

use crate::config::{CommonSettings, HttpSettings, ServerConfig};
use crate::identity::connections::Connector;
use crate::load::constants::Constants;
use crate::load::definition::Definition;
use crate::state::Settings;
use crate::telemetry::Stats;

#[derive(Clone)]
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
    /// That of the source which is being built.
    pub connector: Option<Arc<Connector>>,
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
        let credential = self.credential(url, http.credential)?;
        let client = self.client(http.tls.unwrap_or(&Tls::default()), http)?;
        let headers = resolve_headers(&http.static_headers(), self.environment).at("headers")?;
        let upstream = Upstream::new(client, headers, credential, self.limits(common)?);
        let claim_headers = claim_headers(&http.claim_headers(), upstream.preset_parameters())?;
        Ok(upstream.with_claim_headers(claim_headers))
    }

    /// `url` is that of the service to which it is sent.
    pub(super) fn credential(
        &self,
        url: Option<&HttpUrl>,
        settings: Option<&CredentialSettings>,
    ) -> Result<Option<Credential>, ConfigError> {
        let context = CredentialContext {
            environment: self.environment,
            clients: &self.constants.caches.clients,
            cache: &self.constants.caches.tokens,
            signing_keys: self.settings.signing_keys.as_ref(),
            audience: url.map_or("", HttpUrl::trimmed),
            user_tokens: self.connector.clone().map(|connector| connector as Arc<dyn UserTokens>),
        };
        settings.map(|settings| Credential::new(settings, &context)).transpose().at("credential")
    }
}

/// Checks the headers with these names and claims. None may be among the `preset` parameters, which would replace it.
pub(super) fn claim_headers(
    settings: &[(String, String)],
    mut preset: Vec<(Location, String)>,
) -> Result<Vec<ClaimHeader>, ConfigError> {
    let mut headers = Vec::with_capacity(settings.len());
    for (name, claim) in settings {
        headers.push(ClaimHeader::new(name, claim).at(name).at("headers")?);
        if preset.iter().any(|(location, other)| *location == Location::Header && same_name(name, other)) {
            return Err(ConfigError::new("`headers` or `credential` sets this header too").at(name).at("headers"));
        }
        preset.push((Location::Header, name.clone()));
    }
    Ok(headers)
}

/// The first key under which the source sends a secret or a claim.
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
