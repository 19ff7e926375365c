//! The errors of OAuth, which go to a client as JSON or in a redirect.

use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde::Serialize;
use serde_json::json;

use crate::identity::login::ProviderError;
use crate::identity::{Check, Rejection};
use crate::pages::{Message, Reply, json_reply};
use crate::store::database::DatabaseError;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ErrorCode {
    AccessDenied,
    InvalidClient,
    InvalidClientMetadata,
    InvalidGrant,
    InvalidRedirectUri,
    InvalidRequest,
    InvalidScope,
    InvalidTarget,
    ServerError,
    TemporarilyUnavailable,
    UnsupportedGrantType,
    UnsupportedResponseType,
}

#[derive(Clone, Debug)]
pub(super) struct OAuthError {
    pub code: ErrorCode,
    /// A sentence without its full stop, which a person may be shown.
    pub description: String,
}

impl ErrorCode {
    pub fn because(self, description: impl Into<String>) -> OAuthError {
        OAuthError { code: self, description: description.into() }
    }
}

impl OAuthError {
    pub fn missing(parameter: &str) -> Self {
        ErrorCode::InvalidRequest.because(format!("The parameter `{parameter}` is missing"))
    }

    pub fn busy() -> Self {
        ErrorCode::TemporarilyUnavailable.because("Too many sign-ins are under way")
    }

    /// The members of an error response.
    pub fn members(&self) -> [(&'static str, String); 2] {
        // RFC 6749 allows only these characters.
        let allowed = |character| matches!(character, ' '..='~') && !matches!(character, '"' | '\\');
        let description = self.description.replace(|character| !allowed(character), "?");
        [("error", json!(self.code).as_str().unwrap_or_default().to_owned()), ("error_description", description)]
    }

    pub fn reply(&self) -> Reply {
        let (status, header) = match self.code {
            ErrorCode::InvalidClient => {
                (StatusCode::UNAUTHORIZED, Some((WWW_AUTHENTICATE, r#"Basic realm="toolgate""#)))
            }
            ErrorCode::TemporarilyUnavailable => (StatusCode::SERVICE_UNAVAILABLE, Some((RETRY_AFTER, "5"))),
            _ => (StatusCode::BAD_REQUEST, None),
        };
        let mut reply = json_reply(status, &self.members().into_iter().collect());
        reply.headers_mut().extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        reply
    }
}

/// For an error that the person sees, because it cannot or need not go to the client.
impl From<OAuthError> for Message {
    fn from(error: OAuthError) -> Self {
        let what = format!("{}.", error.description);
        if error.code == ErrorCode::TemporarilyUnavailable {
            return Self::unavailable(what);
        }
        let advice = "Nothing was shared. Remove this server from your application, add it again and sign in. If that \
                      does not help, show this page to the people who run this gateway.";
        Self::new(StatusCode::BAD_REQUEST, "This sign-in cannot go on", what, advice)
    }
}

impl From<DatabaseError> for OAuthError {
    fn from(error: DatabaseError) -> Self {
        // The directory logs an outage once.
        tracing::debug!("a sign-in failed: {error}");
        ErrorCode::TemporarilyUnavailable.because("The gateway's database does not answer")
    }
}

impl From<DatabaseError> for Message {
    fn from(error: DatabaseError) -> Self {
        OAuthError::from(error).into()
    }
}

impl From<ProviderError> for OAuthError {
    fn from(error: ProviderError) -> Self {
        match error {
            ProviderError::InvalidGrant => {
                ErrorCode::InvalidGrant.because("The identity provider has ended this sign-in")
            }
            ProviderError::Outage(_) => {
                tracing::warn!("{error}");
                ErrorCode::TemporarilyUnavailable.because("The identity provider does not answer as it should")
            }
        }
    }
}

/// For someone whom the provider vouches for, and the server does not admit.
impl From<Rejection> for OAuthError {
    fn from(rejection: Rejection) -> Self {
        tracing::debug!("a grant was refused: {rejection}");
        match rejection.check {
            Check::IssuerReachable => ErrorCode::TemporarilyUnavailable.because(rejection.check.caller_message()),
            Check::Block => ErrorCode::InvalidGrant.because("Your account has been blocked at this gateway"),
            Check::Claims => ErrorCode::InvalidGrant.because("Your account is not among those that this server admits"),
            check => ErrorCode::InvalidGrant.because(check.caller_message()),
        }
    }
}
