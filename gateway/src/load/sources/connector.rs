//! The connections of a source whose credential is `user_oauth` or `user_token`.

use std::sync::Arc;

use toolgate_core::settings::{At, ConfigError, WordOr};
use toolgate_upstream::credential::{CredentialSettings, UserOAuth};

use super::context::SourceContext;
use super::discovery::discovery;
use crate::config::{McpAddress, McpSettings, SourceConfig, SourceKind};
use crate::identity::connections::{Connector, Method, ThirdParty, origin_of};

/// `None` for a source with another credential, or none.
pub(super) fn connector(
    config: &SourceConfig,
    context: &SourceContext<'_>,
) -> Result<Option<Arc<Connector>>, ConfigError> {
    // The source is refused later if it has no URL.
    let (Some(credential), Some(api)) = (config.credential.as_deref(), config.upstream_url()) else {
        return Ok(None);
    };
    // A position would give a source the connections of another once they are reordered.
    let source = match &config.name {
        Some(name) => name.clone(),
        None => format!("{}@{}", config.prefix, origin_of(api)),
    };
    let (method, token_proxy) = match credential {
        CredentialSettings::UserOAuth(settings) => {
            let third_party = third_party(settings, &source, config, context);
            (Method::OAuth(third_party.at(credential.kind())?), settings.proxy.as_ref())
        }
        CredentialSettings::UserToken(settings) => {
            (Method::Token { help: settings.help.clone(), has_own_header: settings.header.is_some() }, None)
        }
        _ => return Ok(None),
    };
    let Some(issuer) = login_issuer(context) else {
        let message = "people connect after signing in, so the server's `auth` must name an issuer with `login`";
        return Err(ConfigError::new(message).at(credential.kind()));
    };
    let mut proxies = Vec::new();
    if context.definition.tenancy.is_some() {
        proxies.extend(config.proxy.as_deref().into_iter().chain(token_proxy).map(|proxy| origin_of(&proxy.url)));
    }
    let server = context.definition.origin.server_ref(context.definition.id.clone());
    let directory = context.settings.directory.clone();
    Ok(Some(Connector::new(server, &source, api, method, issuer, proxies, directory).into()))
}

fn third_party(
    settings: &UserOAuth,
    source: &str,
    config: &SourceConfig,
    context: &SourceContext<'_>,
) -> Result<ThirdParty, ConfigError> {
    ThirdParty::check(settings)?;
    match config.kind()? {
        SourceKind::Mcp(McpSettings { address: McpAddress::Url { url, http }, .. })
            if settings.authorize_url.is_none() && settings.token_url.is_none() =>
        {
            Ok(ThirdParty::Discovered(discovery(settings, source, url, &http, &config.common(), context)?.into()))
        }
        _ => ThirdParty::configured(settings, &context.constants.caches.clients, context.environment),
    }
}

fn login_issuer<'a>(context: &SourceContext<'a>) -> Option<&'a str> {
    let Some(WordOr::Other(auth)) = &context.server.auth else { return None };
    let mut issuers = auth.issuers.iter().filter_map(|name| context.settings.issuers.get(name));
    issuers.find(|issuer| issuer.login().is_some()).map(|issuer| issuer.url())
}
