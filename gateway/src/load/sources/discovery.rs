//! The authorization server of an `mcp` source whose `user_oauth` names no endpoints.

use std::sync::Arc;

use toolgate_core::settings::{At, ConfigError, HttpUrl};
use toolgate_upstream::credential::UserOAuth;
use toolgate_upstream::{Tls, Upstream, resolve_headers};

use super::context::SourceContext;
use crate::config::{CommonSettings, HttpSettings};
use crate::identity::connections::discovery::{Discovery, HostGrant, Hosts, OwnClient};

/// `source` is what its connections are stored under.
pub(super) fn discovery(
    settings: &UserOAuth,
    source: &str,
    url: &HttpUrl,
    http: &HttpSettings<'_>,
    common: &CommonSettings<'_>,
    context: &SourceContext<'_>,
) -> Result<Discovery, ConfigError> {
    let (clients, environment) = (&context.constants.caches.clients, context.environment);
    let grant = context.definition.tenancy.clone();
    let mut issuer = None;
    if let Some(text) = &settings.issuer {
        let url = HttpUrl::try_from(text.clone()).at("issuer")?;
        if let Some(tenancy) = &grant {
            tenancy.check_host(&url).at("issuer")?;
        }
        issuer = Some((url, clients.get(&settings.tls, settings.proxy.as_ref(), environment)?));
    }
    let client = context.client(http.tls.unwrap_or(&Tls::default()), http)?;
    let headers = resolve_headers(&http.static_headers(), environment)?;
    let upstream = Upstream::new(client.clone(), headers, None, context.limits(common)?);
    let hosts = Hosts {
        source: (url.clone(), client),
        issuer,
        public_client: clients.for_public_hosts(environment)?,
        grant: grant.map(|tenancy| Arc::new(move |url: &HttpUrl| tenancy.check_host(url)) as HostGrant),
    };
    let secret = settings.client_secret.as_ref().map(|secret| environment.secret(secret));
    let own_client = OwnClient {
        server: context.definition.origin.server_ref(context.definition.id.clone()),
        source: source.to_owned(),
        public_url: context.settings.public_url.to_string(),
        secret: secret.transpose().at("client_secret")?,
        directory: context.settings.directory.clone(),
    };
    Discovery::new(settings, upstream, hosts, own_client)
}
