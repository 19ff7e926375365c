//! A credential that is ready for use: where its secret comes from, and where in a request it goes.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use toolgate_core::settings::{At, ConfigError, SecretValue};
use toolgate_core::tool::Location;

use super::carrier::Carrier;
use super::context::{CredentialContext, Identity};
use super::error::TokenError;
use super::issued::IssuedTokens;
use super::settings::{Basic, CredentialSettings, TokenRequest};
use super::token_endpoint::GrantType;
use super::user_tokens::UserTokens;
use crate::headers::HeaderValueError;
use crate::message::Outgoing;

pub struct Credential {
    source: SecretSource,
    carrier: Carrier,
}

enum SecretSource {
    Static(SecretValue),
    Basic { username: String, password: SecretValue },
    Issued(IssuedTokens),
    User(Arc<dyn UserTokens>),
}

impl SecretSource {
    fn new(settings: &CredentialSettings, context: &CredentialContext<'_>) -> Result<Self, ConfigError> {
        let environment = context.environment;
        match settings {
            CredentialSettings::Bearer(token) => Ok(Self::Static(environment.secret(token)?)),
            CredentialSettings::ApiKey(key) => Ok(Self::Static(environment.secret(&key.value).at("value")?)),
            CredentialSettings::Basic(Basic { username, password }) => {
                if username.contains(':') {
                    return Err(ConfigError::new("a user name cannot hold a colon").at("username"));
                }
                Ok(Self::Basic { username: username.clone(), password: environment.secret(password).at("password")? })
            }
            CredentialSettings::ClientCredentials(request) => {
                Self::oauth(GrantType::ClientCredentials, request, context)
            }
            CredentialSettings::TokenExchange(request) => Self::oauth(GrantType::TokenExchange, request, context),
            CredentialSettings::OnBehalfOf(request) => Self::oauth(GrantType::OnBehalfOf, request, context),
            CredentialSettings::SignedIdentity(settings) => IssuedTokens::signed(settings, context).map(Self::Issued),
            CredentialSettings::UserOAuth(_) | CredentialSettings::UserToken(_) => {
                context.user_tokens.clone().map(Self::User).ok_or_else(|| ConfigError::new("nobody can connect here"))
            }
        }
    }

    fn oauth(
        grant_type: GrantType,
        request: &TokenRequest,
        context: &CredentialContext<'_>,
    ) -> Result<Self, ConfigError> {
        IssuedTokens::fetched(grant_type, request, context).map(Self::Issued)
    }
}

impl Credential {
    pub fn new(settings: &CredentialSettings, context: &CredentialContext<'_>) -> Result<Self, ConfigError> {
        let source = SecretSource::new(settings, context).at(settings.kind())?;
        let carrier = Carrier::new(settings).at(settings.kind())?;
        if let SecretSource::Static(secret) = &source {
            // A secret that cannot be sent is reported now, and not on the first call.
            let mut trial = Outgoing::new(Method::GET, "");
            carrier.attach(&mut trial, &secret.expose()).at(settings.kind())?;
        }
        Ok(Self { source, carrier })
    }

    pub fn bearer(token: SecretValue) -> Self {
        Self { source: SecretSource::Static(token), carrier: Carrier::BEARER }
    }

    pub(crate) fn carries_caller(&self) -> bool {
        match &self.source {
            SecretSource::Issued(tokens) => tokens.carries_caller(),
            SecretSource::User(_) => true,
            SecretSource::Static(_) | SecretSource::Basic { .. } => false,
        }
    }

    /// The password of basic authentication. It is sent encoded, but an API could repeat it as it is.
    pub(crate) fn password(&self) -> Option<Arc<str>> {
        match &self.source {
            SecretSource::Basic { password, .. } => Some(password.expose()),
            SecretSource::Static(_) | SecretSource::Issued(_) | SecretSource::User(_) => None,
        }
    }

    pub(crate) fn parameter(&self) -> (Location, String) {
        self.carrier.parameter()
    }

    /// The secret to send. An error refuses the call: there is no broader credential to fall back on.
    pub(crate) async fn secret(&self, identity: Identity<'_>) -> Result<Arc<str>, Arc<TokenError>> {
        match &self.source {
            SecretSource::Static(secret) => Ok(secret.expose()),
            SecretSource::Basic { username, password } => {
                Ok(BASE64_STANDARD.encode(format!("{username}:{}", password.expose())).into())
            }
            SecretSource::Issued(tokens) => match tokens.cached(identity) {
                Some(token) => Ok(token),
                // This future is boxed, or that of every call would have room for a token request.
                None => Box::pin(tokens.obtain(identity)).await,
            },
            SecretSource::User(tokens) => {
                let caller = identity.caller.ok_or(TokenError::NotConnected)?;
                match tokens.cached(caller) {
                    Some(token) => Ok(token),
                    None => tokens.obtain(caller).await,
                }
            }
        }
    }

    /// Drops a token that the API refused.
    pub(crate) fn invalidate(&self, identity: Identity<'_>, refused: &str) {
        match (&self.source, identity.caller) {
            (SecretSource::Issued(tokens), _) => tokens.invalidate(identity),
            (SecretSource::User(tokens), Some(caller)) => tokens.refused(caller, refused),
            _ => {}
        }
    }

    /// Whether a read that was refused is sent again with a fresh token. A person's token may end at any time.
    pub(crate) fn retries_reads(&self) -> bool {
        matches!(self.source, SecretSource::User(_))
    }

    pub(crate) fn attach(&self, request: &mut Outgoing, secret: &str) -> Result<(), HeaderValueError> {
        self.carrier.attach(request, secret)
    }
}
