//! Asking an authorization server for a token, and checking what it issues.

use std::time::Duration;

use toolgate_core::Caller;
use toolgate_core::settings::{At, ConfigError};
use url::Url;

use super::cache::TokenEntry;
use super::context::CredentialContext;
use super::error::TokenError;
use super::oauth_client::OAuthClient;
use super::settings::{ClientAuth, TokenRequest};
use super::token_reply::TokenReply;

const ACCESS_TOKEN_TYPE: &str = "urn:ietf:params:oauth:token-type:access_token";
const JWT_TYPE: &str = "urn:ietf:params:oauth:token-type:jwt";
/// This is assumed when a reply has no `expires_in`.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(60);
const MAX_LIFETIME: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum GrantType {
    ClientCredentials,
    TokenExchange,
    OnBehalfOf,
}

impl GrantType {
    fn default_client_auth(self) -> ClientAuth {
        match self {
            Self::ClientCredentials | Self::TokenExchange => ClientAuth::Basic,
            Self::OnBehalfOf => ClientAuth::Post,
        }
    }

    fn form_fields(self, caller_token: Option<&str>) -> Result<Vec<(&'static str, &str)>, TokenError> {
        match (self, caller_token) {
            (Self::ClientCredentials, _) => Ok(vec![("grant_type", "client_credentials")]),
            (Self::TokenExchange | Self::OnBehalfOf, None) => Err(TokenError::NoCallerToken),
            (Self::TokenExchange, Some(token)) => Ok(vec![
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                ("subject_token", token),
                ("subject_token_type", ACCESS_TOKEN_TYPE),
                ("requested_token_type", ACCESS_TOKEN_TYPE),
            ]),
            (Self::OnBehalfOf, Some(token)) => Ok(vec![
                ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                ("assertion", token),
                ("requested_token_use", "on_behalf_of"),
            ]),
        }
    }
}

pub(super) struct TokenEndpoint {
    client: OAuthClient,
    grant_type: GrantType,
    /// The form fields that say what the token is for: those of `audience`, `resource` and `scope` that are set.
    target_fields: Vec<(&'static str, String)>,
}

impl TokenEndpoint {
    pub fn new(
        grant_type: GrantType,
        settings: &TokenRequest,
        context: &CredentialContext<'_>,
    ) -> Result<Self, ConfigError> {
        // The other grants are used with Entra ID's older endpoint too, whose `resource` may be an application's id.
        if grant_type == GrantType::TokenExchange
            && let Some(resource) = &settings.resource
            && !is_resource_uri(resource)
        {
            let message = "a resource is an absolute URI without a fragment; give a plain name as `audience`";
            return Err(ConfigError::new(message).at("resource"));
        }
        let client = OAuthClient {
            client: context.clients.get(&settings.tls, settings.proxy.as_ref(), context.environment)?,
            url: settings.token_url.clone(),
            id: settings.client_id.clone(),
            secret: Some(context.environment.secret(&settings.client_secret).at("client_secret")?),
            auth: settings.client_auth.unwrap_or(grant_type.default_client_auth()),
        };
        Ok(Self { client, grant_type, target_fields: target_fields(settings) })
    }

    pub fn carries_caller(&self) -> bool {
        self.grant_type != GrantType::ClientCredentials
    }

    pub async fn request_token(&self, caller: Option<&Caller>) -> Result<TokenEntry, TokenError> {
        // A token that all callers share must not depend on the one who happened to ask first.
        let caller = if self.carries_caller() { caller } else { None };
        let mut fields = self.grant_type.form_fields(caller.and_then(Caller::bearer_token))?;
        fields.extend(self.target_fields.iter().map(|(name, value)| (*name, value.as_str())));
        let reply = self.client.post(&fields).await.map_err(TokenError::NoReply)?;
        check_token(TokenReply::read(&reply)?, caller)
    }
}

fn is_resource_uri(resource: &str) -> bool {
    Url::parse(resource).is_ok_and(|uri| uri.fragment().is_none())
}

fn target_fields(settings: &TokenRequest) -> Vec<(&'static str, String)> {
    let mut fields = Vec::new();
    if let Some(audience) = &settings.audience {
        fields.push(("audience", audience.clone()));
    }
    if let Some(resource) = &settings.resource {
        fields.push(("resource", resource.clone()));
    }
    let scope = settings.scopes.join(" ");
    if !scope.is_empty() {
        fields.push(("scope", scope));
    }
    fields
}

fn check_token(reply: TokenReply, caller: Option<&Caller>) -> Result<TokenEntry, TokenError> {
    if reply.token_type.is_some_and(|kind| !is_bearer_type(&kind)) {
        return Err(TokenError::NotBearer);
    }
    // RFC 8693 has `access_token` hold whatever was issued, be it a refresh token or an ID token.
    if reply.issued_token_type.is_some_and(|kind| kind != ACCESS_TOKEN_TYPE && kind != JWT_TYPE) {
        return Err(TokenError::NotAccessToken);
    }
    if caller.and_then(Caller::bearer_token) == Some(&reply.access_token) {
        return Err(TokenError::CallerTokenReturned);
    }
    let lifetime = reply.expires_in.map_or(DEFAULT_LIFETIME, Duration::from_secs).min(MAX_LIFETIME);
    Ok(TokenEntry::token(&reply.access_token, lifetime, caller.map(|caller| caller.expires_at)))
}

/// Apigee writes `BearerToken`, and other servers `Bearer Token` or nothing.
fn is_bearer_type(token_type: &str) -> bool {
    matches!(token_type.replace([' ', '_', '-'], "").to_ascii_lowercase().as_str(), "" | "bearer" | "bearertoken")
}
