//! The authorization server at which people connect by OAuth.

use std::sync::Arc;

use toolgate_core::crypto::{digest, hex};
use toolgate_core::settings::{At, ConfigError, Environment, HttpUrl};
use toolgate_upstream::Clients;
use toolgate_upstream::credential::{CodeFlow, OAuthClient, TokenError, UserOAuth};

use crate::identity::scopes::check_scopes;

/// What follows names one third party.
pub const CALLBACK_PATH: &str = "/connections/callback/";

pub enum ThirdParty {
    Configured { flow: Arc<CodeFlow>, token_origin: String },
}

impl ThirdParty {
    pub fn configured(
        settings: &UserOAuth,
        clients: &Clients,
        environment: &dyn Environment,
    ) -> Result<Self, ConfigError> {
        let missing = |key: &str| ConfigError::new(format!("`{key}` is missing"));
        check_scopes(&settings.scopes).at("scopes")?;
        CodeFlow::check_parameters(&settings.parameters).at("parameters")?;
        if settings.client_auth.is_some() && settings.client_secret.is_none() {
            return Err(ConfigError::new("this says how `client_secret` is sent, and there is none").at("client_auth"));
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
        }
    }

    /// The flow, where settings state it.
    pub fn configured_flow(&self) -> Option<&CodeFlow> {
        match self {
            Self::Configured { flow, .. } => Some(flow),
        }
    }

    /// Whether tokens from `origin` can be its own, as far as is known without asking anyone.
    pub(super) fn may_issue_at(&self, origin: &str) -> bool {
        match self {
            Self::Configured { token_origin, .. } => token_origin == origin,
        }
    }
}

/// Each token endpoint has its own, so that no server is sent a code that another has issued (RFC 9700, section 4.4).
pub fn redirect_uri(public_url: &str, token_url: &HttpUrl) -> String {
    let id = hex(&digest(&[b"callback", token_url.0.as_str().as_bytes()])[..16]);
    format!("{public_url}{CALLBACK_PATH}{id}")
}

pub fn origin_of(url: &HttpUrl) -> String {
    url.0.origin().ascii_serialization()
}
