//! The part of a request that carries a credential.

use std::sync::Arc;

use http::HeaderName;
use http::header::{AUTHORIZATION, COOKIE};
use toolgate_core::settings::{At, ConfigError};
use toolgate_core::tool::Location;

use super::aws;
use super::settings::{ApiKey, CredentialSettings, KeyLocation, UserToken};
use crate::headers::{HeaderValueError, secret_header, settable_name};
use crate::masking::MASK;
use crate::message::Outgoing;
use crate::percent::encode_component;
use crate::sigv4::{self, AwsKeys, Scope, Signer};

pub(super) enum Carrier {
    /// The `Authorization` header. The prefix is the scheme with a space after it.
    Authorization {
        prefix: &'static str,
    },
    Header(HeaderName),
    Query(String),
    Cookie(String),
    /// The secret is not sent. It holds the keys that sign the request.
    AwsSignature(Arc<Scope>),
}

impl Carrier {
    pub const BEARER: Self = Self::Authorization { prefix: "Bearer " };
    const BASIC: Self = Self::Authorization { prefix: "Basic " };

    pub fn new(settings: &CredentialSettings) -> Result<Self, ConfigError> {
        match settings {
            CredentialSettings::Basic(_) => Ok(Self::BASIC),
            CredentialSettings::ApiKey(key) => Self::for_api_key(key),
            CredentialSettings::UserToken(UserToken { header: Some(name), .. }) => {
                settable_name(name).map(Self::Header).at("header")
            }
            CredentialSettings::AwsSigV4(settings) => Ok(Self::AwsSignature(Arc::new(aws::scope(settings)?))),
            _ => Ok(Self::BEARER),
        }
    }

    fn for_api_key(key: &ApiKey) -> Result<Self, ConfigError> {
        // The names of cookies and of headers are made of the same characters.
        match (key.location, HeaderName::try_from(&key.name)) {
            (KeyLocation::Query, _) if !key.name.is_empty() => Ok(Self::Query(key.name.clone())),
            (KeyLocation::Header, Ok(name)) => Ok(Self::Header(name)),
            (KeyLocation::Cookie, Ok(_)) => Ok(Self::Cookie(key.name.clone())),
            _ => Err(ConfigError::new("this is not a valid name").at("name")),
        }
    }

    /// The location and name of each parameter that the credential fills.
    pub fn parameters(&self) -> Vec<(Location, String)> {
        let only = match self {
            Self::AwsSignature(_) => return sigv4::HEADERS.map(|name| (Location::Header, name.to_string())).into(),
            Self::Authorization { .. } => (Location::Header, AUTHORIZATION.to_string()),
            Self::Header(name) => (Location::Header, name.to_string()),
            Self::Query(name) => (Location::Query, name.clone()),
            Self::Cookie(name) => (Location::Cookie, name.clone()),
        };
        vec![only]
    }

    /// Shows where the credential would go.
    pub fn attach_mask(&self, request: &mut Outgoing) -> Result<(), HeaderValueError> {
        if let Self::AwsSignature(_) = self {
            return Self::Header(AUTHORIZATION).attach(request, &format!("{} {MASK}", sigv4::ALGORITHM));
        }
        self.attach(request, MASK)
    }

    pub fn attach(&self, request: &mut Outgoing, secret: &str) -> Result<(), HeaderValueError> {
        match self {
            Self::Authorization { prefix } => {
                request.headers.insert(AUTHORIZATION, secret_header(&[prefix, secret].concat())?);
            }
            Self::Header(name) => {
                request.headers.insert(name, secret_header(secret)?);
            }
            Self::Query(name) => {
                request.add_query_key(format!("{}={}", encode_component(name), encode_component(secret)).into());
            }
            Self::AwsSignature(scope) => {
                request.signer = Some(Arc::new(Signer::new(scope.clone(), &AwsKeys::split(secret))?));
            }
            Self::Cookie(name) => {
                let cookies = match request.headers.get(COOKIE) {
                    Some(others) => format!("{}; {name}={secret}", String::from_utf8_lossy(others.as_bytes())),
                    None => format!("{name}={secret}"),
                };
                request.headers.insert(COOKIE, secret_header(&cookies)?);
            }
        }
        Ok(())
    }
}
