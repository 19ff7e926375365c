//! Asking an authorization server for a token.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use toolgate_core::Caller;
use toolgate_core::json::excerpt;
use toolgate_core::settings::{At, ConfigError, HttpUrl, Period, SecretValue, Size};

use super::{ClientAuth, CredentialContext, Issued, Reason, TokenRequest};
use crate::service::secret_header;
use crate::{Client, Failure, Outgoing, Reply};

const TIMEOUT: Period = Period::seconds(10);
const ACCESS_TOKEN_TYPE: &str = "urn:ietf:params:oauth:token-type:access_token";
const JWT_TYPE: &str = "urn:ietf:params:oauth:token-type:jwt";
/// For a reply without `expires_in`.
const ASSUMED_LIFETIME_SECONDS: u64 = 60;
const LONGEST_LIFETIME_SECONDS: u64 = 24 * 3600;

/// The gateway as a confidential client of one endpoint.
pub struct OAuthClient {
    pub client: Arc<Client>,
    pub url: HttpUrl,
    pub id: String,
    pub secret: SecretValue,
    pub auth: ClientAuth,
}

impl OAuthClient {
    pub async fn post(&self, fields: &[(&str, &str)]) -> Result<Reply, Failure> {
        let secret = self.secret.expose();
        let request = match self.auth {
            ClientAuth::Post => {
                Outgoing::form(&self.url, &[fields, &[("client_id", &self.id), ("client_secret", &secret)]].concat())
            }
            ClientAuth::Basic => {
                // RFC 6749, section 2.3.1, has both form-encoded first.
                let pair = format!("{}:{}", super::encode_component(&self.id), super::encode_component(&secret));
                let value = secret_header(&format!("Basic {}", BASE64_STANDARD.encode(pair)));
                let mut request = Outgoing::form(&self.url, fields);
                request.headers.insert(http::header::AUTHORIZATION, value.map_err(Failure::Unreachable)?);
                request
            }
        };
        let ask = || self.client.exchange(request.clone(), Size::mebibytes(1), TIMEOUT);
        // Asking for a token, or about one, is a POST that is safe to repeat.
        match ask().await {
            Err(Failure::Broken(_)) => ask().await,
            outcome => outcome,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grant {
    ClientCredentials,
    TokenExchange,
    OnBehalfOf,
}

pub(super) struct TokenSource {
    client: OAuthClient,
    grant: Grant,
    /// `audience`, `resource` and `scope`, where set.
    target: Vec<(&'static str, String)>,
}

impl TokenSource {
    pub fn new(grant: Grant, settings: &TokenRequest, context: &CredentialContext<'_>) -> Result<Self, ConfigError> {
        // The other grants are used with Entra ID's older endpoint too, whose `resource` may be an application's id.
        let is_unfit = |resource: &str| !url::Url::parse(resource).is_ok_and(|uri| uri.fragment().is_none());
        if grant == Grant::TokenExchange && settings.resource.as_deref().is_some_and(is_unfit) {
            let cure = "a resource is an absolute URI without a fragment; give a plain name as `audience`";
            return Err(ConfigError::new(cure).at("resource"));
        }
        let usual_auth = if grant == Grant::OnBehalfOf { ClientAuth::Post } else { ClientAuth::Basic };
        let client = OAuthClient {
            client: context.clients.get(&settings.tls, settings.proxy.as_ref(), context.environment)?,
            url: settings.token_url.clone(),
            id: settings.client_id.clone(),
            secret: context.environment.secret(&settings.client_secret).at("client_secret")?,
            auth: settings.client_auth.unwrap_or(usual_auth),
        };
        let scope = Some(settings.scopes.join(" ")).filter(|scope| !scope.is_empty());
        let target =
            [("audience", settings.audience.clone()), ("resource", settings.resource.clone()), ("scope", scope)];
        Ok(Self {
            client,
            grant,
            target: target.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
        })
    }

    pub fn carries_caller(&self) -> bool {
        self.grant != Grant::ClientCredentials
    }

    pub async fn fetch(&self, caller: Option<&Caller>) -> Result<Issued, Reason> {
        let caller = caller.filter(|caller| self.carries_caller() && caller.bearer_token().is_some());
        let mut fields = match (self.grant, caller.and_then(Caller::bearer_token)) {
            (Grant::ClientCredentials, _) => vec![("grant_type", "client_credentials")],
            (_, None) => return Err("the caller has no token to exchange".to_owned().into()),
            (Grant::TokenExchange, Some(token)) => vec![
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                ("subject_token", token),
                ("subject_token_type", ACCESS_TOKEN_TYPE),
                ("requested_token_type", ACCESS_TOKEN_TYPE),
            ],
            (Grant::OnBehalfOf, Some(token)) => vec![
                ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                ("assertion", token),
                ("requested_token_use", "on_behalf_of"),
            ],
        };
        fields.extend(self.target.iter().map(|(name, value)| (*name, value.as_str())));
        let reply = self.client.post(&fields).await.map_err(|failure| Reason {
            shown: format!("the authorization server {failure}"),
            logged: format!("the authorization server {}", failure.detail()),
        })?;
        read_token(&reply, caller).map_err(Reason::from)
    }
}

fn read_token(reply: &Reply, caller: Option<&Caller>) -> Result<Issued, String> {
    let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    if !reply.status.is_success() {
        // Only the code: a description may quote the token or the client's secret.
        let code = answer["error"].as_str().filter(|code| code.bytes().all(|b| b.is_ascii_lowercase() || b == b'_'));
        let code = excerpt(code.unwrap_or("no error code"), 40);
        return Err(format!("the authorization server answered {} ({code})", reply.status.as_u16()));
    }
    let token = answer["access_token"].as_str().filter(|token| !token.is_empty() && secret_header(token).is_ok());
    let token = token.ok_or("the authorization server's reply holds no access token")?;
    if answer["token_type"].as_str().is_some_and(|kind| !kind.eq_ignore_ascii_case("bearer")) {
        return Err("the authorization server issued something other than a bearer token".into());
    }
    // RFC 8693 has `access_token` hold whatever was issued, be it a refresh token or an ID token.
    if answer["issued_token_type"].as_str().is_some_and(|kind| ![ACCESS_TOKEN_TYPE, JWT_TYPE].contains(&kind)) {
        return Err("the authorization server issued something other than an access token".into());
    }
    if caller.is_some_and(|caller| caller.bearer_token() == Some(token)) {
        return Err("the authorization server gave back the caller's own token, which never goes to an API".into());
    }
    // Entra ID's older endpoint gives the number as text.
    let stated = answer["expires_in"].as_f64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
    let seconds = stated.map_or(ASSUMED_LIFETIME_SECONDS, |seconds| seconds as u64).min(LONGEST_LIFETIME_SECONDS);
    Ok(Issued::token(token, Duration::from_secs(seconds), caller.map(|caller| caller.expires_at)))
}
