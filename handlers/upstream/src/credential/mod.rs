//! What a request carries upstream in place of the caller's token.

mod cache;
mod oauth;
mod settings;
mod signing;

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use cache::TokenCache;
use cache::{Issued, Key};
use http::HeaderName;
use http::header::{AUTHORIZATION, COOKIE};
pub use oauth::OAuthClient;
use oauth::{Grant, TokenSource};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
pub use settings::{ApiKey, Basic, ClientAuth, CredentialSettings, KeyLocation, SignedIdentity, TokenRequest};
use signing::IdentitySigner;
pub use signing::SigningKeys;
use toolgate_core::settings::{At, ConfigError, Environment, SecretValue};
use toolgate_core::tool::Location;
use toolgate_core::{Call, Caller, unique_id};

use super::service::secret_header;
use super::{Clients, Outgoing};

/// Everything but RFC 3986's unreserved characters.
pub const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) fn encode_component(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, COMPONENT)
}

/// On whose behalf a request is made.
#[derive(Clone, Copy, Default)]
pub struct Identity<'a> {
    pub caller: Option<&'a Caller>,
    pub server: &'a str,
    pub tool: &'a str,
}

impl<'a> From<Call<'a>> for Identity<'a> {
    fn from(call: Call<'a>) -> Self {
        Self { caller: call.caller, server: call.server, tool: call.name }
    }
}

/// What the credentials of all sources share.
pub struct CredentialContext<'a> {
    pub environment: &'a dyn Environment,
    pub clients: &'a Clients,
    pub cache: &'a Arc<TokenCache>,
    pub signing_keys: Option<&'a Arc<SigningKeys>>,
    /// The source's URL.
    pub audience: &'a str,
}

pub struct Credential {
    source: Source,
    carrier: Carrier,
}

enum Source {
    Static(SecretValue),
    Basic { username: String, password: SecretValue },
    Issued { issuer: Issuer, id: u64, cache: Arc<TokenCache> },
}

enum Issuer {
    Remote(Box<TokenSource>),
    Own(IdentitySigner),
}

enum Carrier {
    Authorization(&'static str),
    Header(HeaderName),
    Query(String),
    Cookie(String),
}

impl Credential {
    pub fn new(settings: &CredentialSettings, context: &CredentialContext<'_>) -> Result<Self, ConfigError> {
        let secret = |secret| context.environment.secret(secret);
        let issued = |issuer| Source::Issued { issuer, id: unique_id(), cache: context.cache.clone() };
        let remote =
            |grant, request| TokenSource::new(grant, request, context).map(|it| issued(Issuer::Remote(it.into())));
        let source = match settings {
            CredentialSettings::Bearer(token) => secret(token).map(Source::Static),
            CredentialSettings::ApiKey(key) => secret(&key.value).at("value").map(Source::Static),
            CredentialSettings::Basic(Basic { username, .. }) if username.contains(':') => {
                Err(ConfigError::new("a user name cannot hold a colon").at("username"))
            }
            CredentialSettings::Basic(Basic { username, password }) => {
                secret(password).at("password").map(|password| Source::Basic { username: username.clone(), password })
            }
            CredentialSettings::ClientCredentials(request) => remote(Grant::ClientCredentials, request),
            CredentialSettings::TokenExchange(request) => remote(Grant::TokenExchange, request),
            CredentialSettings::OnBehalfOf(request) => remote(Grant::OnBehalfOf, request),
            CredentialSettings::SignedIdentity(own) => {
                IdentitySigner::new(own, context).map(|it| issued(Issuer::Own(it)))
            }
        };
        let carrier = match settings {
            CredentialSettings::Basic(_) => Ok(Carrier::Authorization("Basic ")),
            CredentialSettings::ApiKey(ApiKey { name, location, .. }) => match (location, HeaderName::try_from(name)) {
                (KeyLocation::Query, _) if !name.is_empty() => Ok(Carrier::Query(name.clone())),
                (KeyLocation::Header, Ok(name)) => Ok(Carrier::Header(name)),
                (KeyLocation::Cookie, Ok(_)) => Ok(Carrier::Cookie(name.clone())),
                _ => Err(ConfigError::new("this is not a valid name").at("name")),
            },
            _ => Ok(Carrier::Authorization("Bearer ")),
        };
        let credential = Self { source: source.at(settings.kind())?, carrier: carrier.at(settings.kind())? };
        if let Source::Static(secret) = &credential.source {
            credential.attach(&mut Outgoing::new(http::Method::GET, ""), &secret.expose()).at(settings.kind())?;
        }
        Ok(credential)
    }

    pub fn bearer(token: SecretValue) -> Self {
        Self { source: Source::Static(token), carrier: Carrier::Authorization("Bearer ") }
    }

    pub(super) fn carries_caller(&self) -> bool {
        match &self.source {
            Source::Issued { issuer: Issuer::Remote(source), .. } => source.carries_caller(),
            source => matches!(source, Source::Issued { .. }),
        }
    }

    /// A secret that is sent in another form, and that an API could repeat as it is.
    pub(super) fn password(&self) -> Option<Arc<str>> {
        if let Source::Basic { password, .. } = &self.source { Some(password.expose()) } else { None }
    }

    pub(super) fn place(&self) -> (Location, String) {
        match &self.carrier {
            Carrier::Authorization(_) => (Location::Header, AUTHORIZATION.to_string()),
            Carrier::Header(name) => (Location::Header, name.to_string()),
            Carrier::Query(name) => (Location::Query, name.clone()),
            Carrier::Cookie(name) => (Location::Cookie, name.clone()),
        }
    }

    /// The secret to send, if it takes no request to get it.
    pub(super) fn at_hand(&self, identity: Identity<'_>) -> Option<Arc<str>> {
        match &self.source {
            Source::Static(secret) => Some(secret.expose()),
            Source::Basic { username, password } => {
                Some(BASE64_STANDARD.encode(format!("{username}:{}", password.expose())).into())
            }
            Source::Issued { issuer, id, cache } => cache.current(&issuer.key(*id, identity)),
        }
    }

    /// The secret to send. A failure refuses the call: there is no broader credential to fall back on.
    pub(super) async fn obtain(&self, identity: Identity<'_>) -> Result<Arc<str>, String> {
        let Source::Issued { issuer, id, cache } = &self.source else {
            return self.at_hand(identity).ok_or_else(String::new);
        };
        let issue = async {
            let issued = match issuer {
                Issuer::Remote(source) => source.fetch(identity.caller).await,
                Issuer::Own(signer) => signer.sign(identity),
            };
            issued.unwrap_or_else(|reason| {
                let subject = identity.caller.map(|caller| caller.subject.as_str());
                tracing::warn!(server = identity.server, subject, "no credential for the upstream: {}", reason.logged);
                Issued::refusal(format!(
                    "The gateway got no credential for the API, so nothing was sent: {}.",
                    reason.shown
                ))
            })
        };
        cache.get_or_issue(issuer.key(*id, identity), issue).await
    }

    /// Drops a token that the API refused.
    pub(super) fn forget(&self, identity: Identity<'_>) {
        if let Source::Issued { issuer, id, cache } = &self.source {
            cache.forget(&issuer.key(*id, identity));
        }
    }

    pub(super) fn attach(&self, request: &mut Outgoing, secret: &str) -> Result<(), String> {
        match &self.carrier {
            Carrier::Authorization(scheme) => {
                request.headers.insert(AUTHORIZATION, secret_header(&[scheme, secret].concat())?);
            }
            Carrier::Header(name) => _ = request.headers.insert(name, secret_header(secret)?),
            Carrier::Query(name) => {
                request.add_query_key(format!("{}={}", encode_component(name), encode_component(secret)).into());
            }
            Carrier::Cookie(name) => {
                let others = request.headers.get(COOKIE).map(|value| String::from_utf8_lossy(value.as_bytes()) + "; ");
                let cookies = format!("{}{name}={secret}", others.unwrap_or_default());
                request.headers.insert(COOKIE, secret_header(&cookies)?);
            }
        }
        Ok(())
    }
}

impl Issuer {
    /// `id` stands for every setting of the credential, and for the server.
    fn key(&self, id: u64, identity: Identity<'_>) -> Key {
        let caller = identity.caller.map(Caller::fingerprint);
        match self {
            Self::Remote(source) => Key { id, caller: caller.filter(|_| source.carries_caller()), tool: None },
            Self::Own(_) => Key { id, caller, tool: Some(identity.tool.into()) },
        }
    }
}

/// Why no token was issued.
struct Reason {
    shown: String,
    logged: String,
}

impl From<String> for Reason {
    fn from(text: String) -> Self {
        Self { logged: text.clone(), shown: text }
    }
}
