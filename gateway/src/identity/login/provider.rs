//! The gateway as an OpenID Connect client of one identity provider.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http::header::AUTHORIZATION;
use indexmap::IndexMap;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;
use toolgate_core::json;
use toolgate_core::settings::{At, ConfigError, Environment, HttpUrl, SecretValue};
use toolgate_upstream::credential::{AuthorizationRequest, ClientAuth, CodeFlow, OAuthClient, TokenError, TokenReply};
use toolgate_upstream::{Client, Outgoing, Upstream};
use url::Url;

use crate::config::LoginConfig;
use crate::identity::discovery::{LIMITS, discover, endpoint};
use crate::identity::scopes::check_scopes;

const METADATA_LIFETIME: Duration = Duration::from_secs(600);
const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(1);

pub struct Provider {
    issuer: String,
    url: HttpUrl,
    client: Arc<Client>,
    client_id: String,
    client_secret: SecretValue,
    client_auth: Option<ClientAuth>,
    scopes: Vec<String>,
    parameters: IndexMap<String, String>,
    discovered: Mutex<Option<Discovered>>,
}

struct Discovered {
    /// The last good ones, or why there have been none.
    endpoints: Result<Arc<Endpoints>, ProviderError>,
    fresh_until: Instant,
}

struct Endpoints {
    flow: CodeFlow,
    userinfo: Option<HttpUrl>,
}

/// The text is for the operator.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ProviderError {
    #[error("the identity provider answered `invalid_grant`")]
    InvalidGrant,
    #[error("the identity provider failed: {0}")]
    Outage(String),
}

impl Provider {
    pub(super) fn new(
        config: &LoginConfig,
        issuer: &str,
        client: Arc<Client>,
        environment: &dyn Environment,
    ) -> Result<Self, ConfigError> {
        if config.client_id.is_empty() {
            return Err(ConfigError::new("give the id of the gateway's client at the provider").at("client_id"));
        }
        check_scopes(&config.scopes).at("scopes")?;
        if !config.scopes.iter().any(|scope| scope == "openid") {
            return Err(ConfigError::new("add `openid`, or the provider gives no ID token").at("scopes"));
        }
        CodeFlow::check_parameters(&config.parameters).at("parameters")?;
        let not_a_url = |_| ConfigError::new("the provider is found by discovery, so the issuer's `url` must be a URL");
        Ok(Self {
            issuer: issuer.to_owned(),
            url: HttpUrl::try_from(issuer.to_owned()).map_err(not_a_url)?,
            client,
            client_id: config.client_id.clone(),
            client_secret: environment.secret(&config.client_secret).at("client_secret")?,
            client_auth: config.client_auth,
            scopes: config.scopes.clone(),
            parameters: config.parameters.clone(),
            discovered: Mutex::default(),
        })
    }

    pub fn client_id(&self) -> &str {
        &self.client_id
    }

    /// What it is asked for.
    pub fn scopes(&self) -> &[String] {
        &self.scopes
    }

    pub fn host(&self) -> &str {
        self.url.0.host_str().unwrap_or_default()
    }

    pub async fn authorization_url(&self, request: AuthorizationRequest<'_>) -> Result<Url, ProviderError> {
        Ok(self.endpoints().await?.flow.authorization_url(request))
    }

    /// Whether an authorization response with this `iss` is from this provider. All providers share one callback.
    pub async fn has_sent(&self, iss: Option<&str>) -> Result<bool, ProviderError> {
        Ok(self.endpoints().await?.flow.has_sent(iss))
    }

    pub async fn redeem(&self, code: &str, redirect_uri: &str, verifier: &str) -> Result<TokenReply, ProviderError> {
        Ok(self.endpoints().await?.flow.redeem(code, redirect_uri, verifier).await?)
    }

    pub async fn refresh(&self, refresh_token: &str) -> Result<TokenReply, ProviderError> {
        Ok(self.endpoints().await?.flow.refresh(refresh_token).await?)
    }

    /// `None` if the provider has no such endpoint.
    pub async fn userinfo(&self, access_token: &str) -> Result<Option<Value>, ProviderError> {
        let endpoints = self.endpoints().await?;
        let Some(url) = &endpoints.userinfo else { return Ok(None) };
        let mut request = Outgoing::new(Method::GET, url.0.as_str());
        let bearer = format!("Bearer {access_token}").try_into();
        request.headers.insert(AUTHORIZATION, bearer.map_err(|_| outage("its access token is malformed"))?);
        let reply = self.client.send_once(request, LIMITS.reply, LIMITS.timeout).await;
        let reply = reply.map_err(|failure| outage(format!("its userinfo endpoint {}", failure.detail())))?;
        match serde_json::from_slice(&reply.body) {
            Ok(claims @ Value::Object(_)) if reply.status.is_success() => Ok(Some(claims)),
            _ => Err(outage(format!("its userinfo endpoint answered {} without JSON to use", reply.status))),
        }
    }

    async fn endpoints(&self) -> Result<Arc<Endpoints>, ProviderError> {
        let mut discovered = self.discovered.lock().await;
        if let Some(known) = &*discovered
            && Instant::now() < known.fresh_until
        {
            return known.endpoints.clone();
        }
        let last_good = discovered.as_ref().and_then(|known| known.endpoints.clone().ok());
        let endpoints = match self.discover().await {
            Ok(endpoints) => Ok(endpoints.into()),
            Err(error) => last_good.ok_or_else(|| outage(error.message)),
        };
        let lifetime = if endpoints.is_ok() { METADATA_LIFETIME } else { RETRY_AFTER_FAILURE };
        *discovered = Some(Discovered { endpoints: endpoints.clone(), fresh_until: Instant::now() + lifetime });
        endpoints
    }

    async fn discover(&self) -> Result<Endpoints, ConfigError> {
        let upstream = Upstream::new(self.client.clone(), Vec::new(), None, LIMITS);
        let metadata = discover(&upstream, &self.url, &self.issuer).await?;
        let lists = |name: &str, wanted: &str| json::strings(&metadata[name]).any(|listed| listed == wanted);
        let offers = |method| lists("token_endpoint_auth_methods_supported", method);
        let offers_only_post = offers("client_secret_post") && !offers("client_secret_basic");
        // Entra ID gives refresh tokens without the prompt, and with it stops everyone who may not consent to apps.
        let is_entra = metadata.get("tenant_region_scope").is_some();
        // OpenID Connect Core, section 11, has `offline_access` go with this prompt.
        let mut parameters = self.parameters.clone();
        if self.scopes.iter().any(|scope| scope == "offline_access")
            && !is_entra
            && (metadata["prompt_values_supported"].is_null() || lists("prompt_values_supported", "consent"))
        {
            parameters.entry("prompt".to_owned()).or_insert_with(|| "consent".to_owned());
        }
        let flow = CodeFlow {
            authorize_url: endpoint(&metadata, "authorization_endpoint", &self.url)?,
            token: OAuthClient {
                client: self.client.clone(),
                url: endpoint(&metadata, "token_endpoint", &self.url)?,
                id: self.client_id.clone(),
                secret: Some(self.client_secret.clone()),
                auth: self.client_auth.unwrap_or(if offers_only_post { ClientAuth::Post } else { ClientAuth::Basic }),
            },
            revoke_url: None,
            issuer: Some(self.issuer.clone()),
            names_itself: metadata["authorization_response_iss_parameter_supported"] == true,
            scopes: self.scopes.clone(),
            resource: None,
            parameters,
        };
        Ok(Endpoints { flow, userinfo: endpoint(&metadata, "userinfo_endpoint", &self.url).ok() })
    }
}

impl From<TokenError> for ProviderError {
    fn from(error: TokenError) -> Self {
        if error.is_invalid_grant() {
            Self::InvalidGrant
        } else if error.is_invalid_client() {
            outage(format!("{}; check `client_id`, `client_secret` and `client_auth` under `login`", error.detail()))
        } else {
            outage(error.detail())
        }
    }
}

fn outage(detail: impl Into<String>) -> ProviderError {
    ProviderError::Outage(detail.into())
}
