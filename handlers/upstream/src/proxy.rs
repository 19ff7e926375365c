//! Reaching a service through an HTTP proxy, on reqwest.

use std::sync::Arc;
use std::time::Duration;

use http::Response;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate_core::settings::{At, ConfigError, Environment, HttpUrl, Secret};
use url::Url;

use crate::failure::{Failure, root_cause};
use crate::message::Outgoing;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// An HTTP proxy. Without one, connections are direct whatever the environment says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proxy {
    pub url: HttpUrl,
    #[serde(default)]
    pub username: Option<String>,
    #[serde(default)]
    pub password: Option<Secret>,
}

impl Proxy {
    pub(crate) fn read_password(&self, environment: &dyn Environment) -> Result<Option<Arc<str>>, ConfigError> {
        let Some(password) = &self.password else { return Ok(None) };
        if let Secret::File(file) = password {
            // The password is built into the client. Reading its file this way has the client rebuilt on a change.
            let _ = environment.file(file);
        }
        Ok(Some(environment.secret(password).at("password")?.expose()))
    }

    pub(crate) fn to_reqwest(&self, password: Option<&str>) -> Result<reqwest::Proxy, ConfigError> {
        let proxy = reqwest::Proxy::all(self.url.0.clone()).map_err(|error| ConfigError::new(error.to_string()))?;
        if self.username.is_none() && password.is_none() {
            return Ok(proxy);
        }
        Ok(proxy.basic_auth(self.username.as_deref().unwrap_or_default(), password.unwrap_or_default()))
    }
}

pub(crate) struct ProxyConnector {
    tls: rustls::ClientConfig,
    proxy: reqwest::Proxy,
}

impl ProxyConnector {
    pub fn new(mut tls: rustls::ClientConfig, proxy: reqwest::Proxy) -> Self {
        // Over HTTP/2, reqwest would not tell a request that was turned away from one that may have run.
        tls.alpn_protocols = vec![b"http/1.1".to_vec()];
        Self { tls, proxy }
    }

    pub fn connection(&self) -> Result<ProxyConnection, Failure> {
        reqwest::Client::builder()
            .no_proxy()
            .proxy(self.proxy.clone())
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_max_idle_per_host(1)
            .pool_idle_timeout(None)
            .tls_backend_preconfigured(self.tls.clone())
            .build()
            .map(ProxyConnection)
            .map_err(|error| Failure::unreachable(&error))
    }
}

/// A reqwest client that keeps one connection, so that the pool can count and retire it like any other. It neither
/// retries nor follows redirects, as the gateway has its own rules for both.
pub(crate) struct ProxyConnection(reqwest::Client);

impl ProxyConnection {
    pub async fn send(&self, outgoing: Outgoing) -> Result<Response<reqwest::Body>, Failure> {
        let url = Url::parse(&outgoing.url).map_err(|error| Failure::Unsendable(error.to_string()))?;
        let mut request = reqwest::Request::new(outgoing.method, url);
        *request.headers_mut() = outgoing.headers;
        if !outgoing.body.is_empty() {
            *request.body_mut() = Some(outgoing.body.into());
        }
        match self.0.execute(request).await {
            Ok(response) => Ok(response.into()),
            Err(error) if error.is_builder() => Err(Failure::Unsendable(root_cause(&error))),
            Err(error) if error.is_connect() => Err(Failure::unreachable(&error)),
            Err(error) => Err(Failure::broken(&error)),
        }
    }
}
