//! The authorization server at which people connect by OAuth.

use std::sync::Arc;

use toolgate_core::settings::{At, ConfigError, Environment, HttpUrl};
use toolgate_upstream::Clients;
use toolgate_upstream::credential::{ClientRegistration, CodeFlow, OAuthClient, TokenError, UserOAuth};

use super::discovery::Discovery;
use crate::identity::directory::{IssuedTo, Origins};
use crate::identity::scopes::check_scopes;

pub enum ThirdParty {
    Configured {
        flow: Arc<CodeFlow>,
        token_origin: String,
    },
    /// Whichever an MCP server names.
    Discovered(Box<Discovery>),
}

impl ThirdParty {
    /// Checks the settings that mean the same with discovery and without.
    pub fn check(settings: &UserOAuth) -> Result<(), ConfigError> {
        check_scopes(&settings.scopes).at("scopes")?;
        CodeFlow::check_parameters(&settings.parameters).at("parameters")?;
        if settings.client_auth.is_some() && settings.client_secret.is_none() {
            return Err(ConfigError::new("this says how `client_secret` is sent, and there is none").at("client_auth"));
        }
        let is_resource = |text: &str| url::Url::parse(text).is_ok_and(|url| url.fragment().is_none());
        if !settings.resource.as_deref().is_none_or(is_resource) {
            return Err(ConfigError::new("give an absolute URI without a fragment").at("resource"));
        }
        Ok(())
    }

    pub fn configured(
        settings: &UserOAuth,
        clients: &Clients,
        environment: &dyn Environment,
    ) -> Result<Self, ConfigError> {
        let missing = |key: &str| ConfigError::new(format!("`{key}` is missing"));
        if settings.registration != ClientRegistration::Auto {
            return Err(ConfigError::new("this is for an `mcp` source without `token_url`").at("registration"));
        }
        let secret = settings.client_secret.as_ref().map(|secret| environment.secret(secret));
        let flow = CodeFlow {
            authorize_url: settings.authorize_url.clone().ok_or_else(|| missing("authorize_url"))?,
            token: OAuthClient {
                client: clients.get(&settings.tls, settings.proxy.as_ref(), environment)?,
                url: settings.token_url.clone().ok_or_else(|| missing("token_url"))?,
                id: settings.client_id.clone().filter(|id| !id.is_empty()).ok_or_else(|| missing("client_id"))?,
                secret: secret.transpose().at("client_secret")?,
                auth: settings.client_auth.unwrap_or_default(),
            },
            revoke_url: settings.revoke_url.clone(),
            issuer: settings.issuer.clone(),
            names_itself: settings.issuer.is_some(),
            scopes: settings.scopes.clone(),
            resource: settings.resource.clone(),
            parameters: settings.parameters.clone(),
        };
        Ok(Self::Configured { token_origin: origin_of(&flow.token.url), flow: flow.into() })
    }

    /// Its endpoints, and the gateway's client there.
    pub async fn flow(&self) -> Result<Arc<CodeFlow>, TokenError> {
        match self {
            Self::Configured { flow, .. } => Ok(flow.clone()),
            Self::Discovered(discovery) => discovery.flow().await,
        }
    }

    /// The flow for a connection that exists. It may yet turn out to be another than that of `origins`.
    pub(super) async fn flow_for(&self, origins: &Origins) -> Result<Arc<CodeFlow>, TokenError> {
        match self {
            Self::Configured { flow, .. } => Ok(flow.clone()),
            Self::Discovered(discovery) => discovery.flow_of(origins.client.as_deref()).await,
        }
    }

    pub(super) fn discovery(&self) -> Option<&Discovery> {
        match self {
            Self::Configured { .. } => None,
            Self::Discovered(discovery) => Some(discovery),
        }
    }

    /// The flow, where settings state it.
    pub fn configured_flow(&self) -> Option<&CodeFlow> {
        match self {
            Self::Configured { flow, .. } => Some(flow),
            Self::Discovered(_) => None,
        }
    }

    /// Whether tokens from `origin` can be its own, as far as is known without asking anyone.
    pub(super) fn may_issue_at(&self, origin: &str, client: Option<&IssuedTo>) -> bool {
        match self {
            Self::Configured { token_origin, .. } => token_origin == origin && client.is_none(),
            Self::Discovered(discovery) => client.is_some_and(|client| discovery.may_be(client)),
        }
    }
}

pub fn origin_of(url: &HttpUrl) -> String {
    url.0.origin().ascii_serialization()
}
