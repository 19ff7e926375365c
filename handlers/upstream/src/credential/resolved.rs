//! A credential that is ready for use: where its secret comes from, and where in a request it goes.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use toolgate_core::settings::{At, ConfigError, SecretValue};
use toolgate_core::tool::Location;

use super::aws::StaticKeys;
use super::carrier::Carrier;
use super::context::{CredentialContext, Identity};
use super::error::TokenError;
use super::issued::IssuedTokens;
use super::settings::{Basic, CredentialSettings, TokenRequest};
use super::sts::Sts;
use super::token_endpoint::GrantType;
use super::user_tokens::UserTokens;
use crate::headers::HeaderValueError;
use crate::message::Outgoing;
use crate::sigv4::AwsKeys;

pub struct Credential {
    source: SecretSource,
    carrier: Carrier,
}

enum SecretSource {
    Static(SecretValue),
    Basic { username: String, password: SecretValue },
    AwsKeys(Box<StaticKeys>),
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
            CredentialSettings::AwsSigV4(aws) => Ok(match &aws.web_identity {
                Some(identity) => {
                    Self::Issued(IssuedTokens::assumed(Sts::new(aws, identity, context).at("web_identity")?, context))
                }
                None => Self::AwsKeys(Box::new(StaticKeys::new(aws, environment)?)),
            }),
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
        let carrier = Carrier::new(settings).at(settings.kind())?;
        let source = SecretSource::new(settings, context).at(settings.kind())?;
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
            SecretSource::Static(_) | SecretSource::Basic { .. } | SecretSource::AwsKeys(_) => false,
        }
    }

    /// Adds the parts of `secret` that an API could repeat by themselves, such as the password of basic authentication.
    pub(crate) fn add_parts(&self, secret: &str, secrets: &mut Vec<Arc<str>>) {
        if let SecretSource::Basic { password, .. } = &self.source {
            secrets.push(password.expose());
        } else if let Carrier::AwsSignature(_) = self.carrier {
            // AWS quotes the session token when it refuses a signature.
            secrets.extend(AwsKeys::split(secret).session_token.map(Arc::from));
        }
    }

    pub(crate) fn parameters(&self) -> Vec<(Location, String)> {
        self.carrier.parameters()
    }

    pub(crate) fn attach_mask(&self, request: &mut Outgoing) -> Result<(), HeaderValueError> {
        self.carrier.attach_mask(request)
    }

    /// The secret to send. An error refuses the call: there is no broader credential to fall back on.
    pub(crate) async fn secret(&self, identity: Identity<'_>) -> Result<Arc<str>, Arc<TokenError>> {
        match &self.source {
            SecretSource::Static(secret) => Ok(secret.expose()),
            SecretSource::Basic { username, password } => {
                Ok(BASE64_STANDARD.encode(format!("{username}:{}", password.expose())).into())
            }
            SecretSource::AwsKeys(keys) => Ok(keys.joined().into()),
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
            (SecretSource::Issued(tokens), _) => tokens.invalidate(identity, refused),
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
