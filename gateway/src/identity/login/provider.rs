//! The gateway as an OpenID Connect client of one identity provider.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http::header::AUTHORIZATION;
use indexmap::IndexMap;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;
use toolgate_core::json::{self, excerpt};
use toolgate_core::settings::{At, ConfigError, Environment, HttpUrl, SecretValue};
use toolgate_upstream::credential::{ClientAuth, OAuthClient};
use toolgate_upstream::{Client, Outgoing, Upstream};
use url::Url;

use crate::config::LoginConfig;
use crate::identity::discovery::{LIMITS, discover, endpoint};
use crate::identity::scopes::check_scopes;

const METADATA_LIFETIME: Duration = Duration::from_secs(600);
const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// The gateway sets these itself, or never sends them.
const OWN_PARAMETERS: [&str; 10] = [
    "response_type",
    "response_mode",
    "client_id",
    "redirect_uri",
    "scope",
    "state",
    "nonce",
    "code_challenge",
    "code_challenge_method",
    "resource",
];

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
    authorization: HttpUrl,
    token: OAuthClient,
    userinfo: Option<HttpUrl>,
    /// Whether its authorization responses have `iss` (RFC 9207).
    names_itself: bool,
    /// Whether `offline_access` goes with `prompt=consent`, as OpenID Connect Core has it in section 11.
    takes_consent_prompt: bool,
}

pub struct AuthorizationRequest<'a> {
    pub redirect_uri: &'a str,
    pub state: &'a str,
    pub nonce: &'a str,
    pub code_challenge: &'a str,
}

/// What the token endpoint gave.
pub struct ProviderReply {
    pub access_token: String,
    pub expires_in: Option<u64>,
    pub refresh_token: Option<String>,
    pub id_token: Option<String>,
    /// `None` means those that were asked for.
    pub scopes: Option<Vec<String>>,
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
        if let Some(name) = config.parameters.keys().find(|name| OWN_PARAMETERS.contains(&name.as_str())) {
            return Err(ConfigError::new("the gateway decides this parameter").at(name).at("parameters"));
        }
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
        let endpoints = self.endpoints().await?;
        let mut url = endpoints.authorization.0.clone();
        let mut query = url.query_pairs_mut();
        query.extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.client_id),
            ("redirect_uri", request.redirect_uri),
            ("scope", &self.scopes.join(" ")),
            ("state", request.state),
            ("nonce", request.nonce),
            ("code_challenge", request.code_challenge),
            ("code_challenge_method", "S256"),
        ]);
        let asks_offline = self.scopes.iter().any(|scope| scope == "offline_access");
        if asks_offline && endpoints.takes_consent_prompt && !self.parameters.contains_key("prompt") {
            query.append_pair("prompt", "consent");
        }
        query.extend_pairs(self.parameters.iter().filter(|(_, value)| !value.is_empty()));
        drop(query);
        Ok(url)
    }

    /// Whether an authorization response with this `iss` is from this provider. All providers share one callback.
    pub async fn has_sent(&self, iss: Option<&str>) -> Result<bool, ProviderError> {
        match iss {
            Some(iss) => Ok(iss == self.issuer),
            None => Ok(!self.endpoints().await?.names_itself),
        }
    }

    pub async fn redeem(&self, code: &str, redirect_uri: &str, verifier: &str) -> Result<ProviderReply, ProviderError> {
        let grant_type = ("grant_type", "authorization_code");
        self.ask(&[grant_type, ("code", code), ("redirect_uri", redirect_uri), ("code_verifier", verifier)]).await
    }

    pub async fn refresh(&self, refresh_token: &str) -> Result<ProviderReply, ProviderError> {
        self.ask(&[("grant_type", "refresh_token"), ("refresh_token", refresh_token)]).await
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

    async fn ask(&self, fields: &[(&str, &str)]) -> Result<ProviderReply, ProviderError> {
        let reply = self.endpoints().await?.token.post(fields).await;
        let reply = reply.map_err(|failure| outage(format!("its token endpoint {}", failure.detail())))?;
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let text = |name: &str| body[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let Some(access_token) = text("access_token").filter(|_| reply.status.is_success()) else {
            let code = text("error").unwrap_or_default();
            if code == "invalid_grant" && !reply.status.is_server_error() {
                return Err(ProviderError::InvalidGrant);
            }
            return Err(outage(format!("its token endpoint answered {} {:?}", reply.status, excerpt(&code, 40))));
        };
        let scopes = json::strings(&body["scope"]).flat_map(str::split_ascii_whitespace).map(str::to_owned);
        Ok(ProviderReply {
            access_token,
            expires_in: body["expires_in"].as_u64().or_else(|| text("expires_in")?.parse().ok()),
            refresh_token: text("refresh_token"),
            id_token: text("id_token"),
            scopes: (!body["scope"].is_null()).then(|| scopes.collect()),
        })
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
        Ok(Endpoints {
            authorization: endpoint(&metadata, "authorization_endpoint", &self.url)?,
            token: OAuthClient {
                client: self.client.clone(),
                url: endpoint(&metadata, "token_endpoint", &self.url)?,
                id: self.client_id.clone(),
                secret: self.client_secret.clone(),
                auth: self.client_auth.unwrap_or(if offers_only_post { ClientAuth::Post } else { ClientAuth::Basic }),
            },
            userinfo: endpoint(&metadata, "userinfo_endpoint", &self.url).ok(),
            names_itself: metadata["authorization_response_iss_parameter_supported"] == true,
            takes_consent_prompt: !is_entra
                && (metadata["prompt_values_supported"].is_null() || lists("prompt_values_supported", "consent")),
        })
    }
}

fn outage(detail: impl Into<String>) -> ProviderError {
    ProviderError::Outage(detail.into())
}
