//! Pooled HTTP connections, and the rules for sending a request again.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::Streaming;
use crate::identity::digest;
use crate::interner::Interner;
use crate::settings::{At, Environment, HttpUrl, Mistake, Period, Secret, Size};

const MOST_REDIRECTS: usize = 5;
/// Under the 60 s and 75 s after which common proxies close an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
const AGENT: HeaderValue = HeaderValue::from_static(concat!("toolgate/", env!("CARGO_PKG_VERSION")));

/// TLS towards a service. Certificates are PEM.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Tls {
    /// Authorities to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The same as `ca_file`, kept as a secret.
    pub ca: Option<Secret>,
    /// A client certificate chain.
    pub cert_file: Option<PathBuf>,
    /// The client certificate's private key.
    pub key_file: Option<PathBuf>,
    /// The same as `cert_file`, kept as a secret.
    pub cert: Option<Secret>,
    /// The same as `key_file`, kept as a secret.
    pub key: Option<Secret>,
    /// Trusts the system's authorities as well.
    #[serde(skip)]
    pub keeps_system_authorities: bool,
}

impl Tls {
    pub fn has_client_certificate(&self) -> bool {
        self.cert_file.is_some() || self.cert.is_some()
    }
}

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

/// Connections are shared only where TLS and proxy settings are the same.
#[derive(Default)]
pub struct Clients(Interner<[u8; 32], Client>);

pub struct Client(reqwest::Client);

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub method: Method,
    /// Fully percent-encoded.
    pub url: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Debug)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// Why there is no reply. The text names no address; [`Failure::detail`] is for the log.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("could not be reached")]
    Unreachable(String),
    #[error("closed the connection before its reply was complete")]
    Broken(String),
    #[error("did not answer within {0}")]
    TimedOut(Period),
    #[error("sent a reply over the limit of {0}")]
    TooLarge(Size),
    #[error("sent a reply that cannot be decoded as `{0}`")]
    Undecodable(String),
}

impl Failure {
    pub fn detail(&self) -> String {
        match self {
            Self::Unreachable(cause) | Self::Broken(cause) => format!("{self}: {cause}"),
            _ => self.to_string(),
        }
    }

    /// For the model. `service` says what failed, without saying where it is.
    pub fn explain(&self, service: &str, is_read: bool) -> String {
        let advice = match self {
            Self::Unreachable(_) => "Nothing was sent. Try again later.",
            Self::TooLarge(_) if is_read => "Ask for less, with a filter or a smaller page.",
            _ if is_read => "Try again later.",
            _ => "The outcome is unknown: the request may have taken effect, so check before sending it again.",
        };
        format!("The {service} {self}. {advice}")
    }

    /// The innermost error: the outer ones repeat the URL, whose query may hold a key.
    pub(super) fn cause(error: &reqwest::Error) -> String {
        let innermost = std::iter::successors(std::error::Error::source(error), |error| error.source()).last();
        innermost.map_or_else(|| "no further detail".to_owned(), ToString::to_string)
    }
}

impl Outgoing {
    pub fn new(method: Method, url: impl Into<String>) -> Self {
        Self { method, url: url.into(), headers: HeaderMap::new(), body: Bytes::new() }
    }

    /// A POST of a form.
    pub fn form(url: &HttpUrl, fields: &[(&str, &str)]) -> Self {
        let mut request = Self::new(Method::POST, url.0.as_str());
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        request.headers.insert(http::header::ACCEPT, HeaderValue::from_static("application/json"));
        request.body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into();
        request
    }

    pub fn is_read(&self) -> bool {
        is_read(&self.method)
    }
}

pub(crate) fn is_read(method: &Method) -> bool {
    matches!(method.as_str(), "GET" | "HEAD" | "OPTIONS" | "QUERY")
}

impl Clients {
    pub fn get(&self, tls: &Tls, proxy: Option<&Proxy>, environment: &dyn Environment) -> Result<Arc<Client>, Mistake> {
        let pem = |name: &str, file: &Option<PathBuf>, secret: &Option<Secret>| match (file, secret) {
            (Some(_), Some(_)) => Err(Mistake::new(format!("give either `{name}` or `{name}_file`")).at("tls")),
            (Some(file), None) | (None, Some(Secret::File(file))) => environment.file(file).at("tls"),
            (None, Some(secret)) => Ok(environment.secret(secret).at(name).at("tls")?.expose().as_bytes().to_vec()),
            (None, None) => Ok(Vec::new()),
        };
        let authorities = pem("ca", &tls.ca_file, &tls.ca)?;
        let (chain, key) = (pem("cert", &tls.cert_file, &tls.cert)?, pem("key", &tls.key_file, &tls.key)?);
        let password = proxy.and_then(|proxy| proxy.password.as_ref()).map(|secret| environment.secret(secret));
        let password = password.transpose().at("password").at("proxy")?.map(|secret| secret.expose());
        let route = format!(
            "{proxy:?} {password:?} {} {}",
            tls.ca_file.is_some(),
            tls.keeps_system_authorities && !authorities.is_empty()
        );
        self.0.get_or_try(digest(&[&authorities, &chain, &key, route.as_bytes()]), || {
            let mut builder = reqwest::Client::builder()
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .pool_idle_timeout(IDLE_TIMEOUT);
            if tls.ca_file.is_some() || tls.ca.is_some() {
                let certificates =
                    reqwest::Certificate::from_pem_bundle(&authorities).ok().filter(|all| !all.is_empty());
                let certificates = certificates.ok_or("the CA holds no PEM certificate".to_owned()).at("tls")?;
                builder = match tls.keeps_system_authorities {
                    true => builder.tls_certs_merge(certificates),
                    false => builder.tls_certs_only(certificates),
                };
            }
            if !(chain.is_empty() && key.is_empty()) {
                let identity = reqwest::Identity::from_pem(&[&chain[..], b"\n", &key].concat());
                let incomplete = "a client certificate needs both a PEM certificate and its PEM private key";
                builder = builder.identity(identity.map_err(|_| incomplete.to_owned()).at("tls")?);
            }
            if let Some(proxy) = proxy {
                let mut route =
                    reqwest::Proxy::all(proxy.url.0.clone()).map_err(|error| error.to_string()).at("proxy")?;
                if proxy.username.is_some() || password.is_some() {
                    let username = proxy.username.as_deref().unwrap_or_default();
                    route = route.basic_auth(username, password.as_deref().unwrap_or_default());
                }
                builder = builder.proxy(route);
            }
            builder.build().map(Client).map_err(|error| Failure::cause(&error)).at("tls")
        })
    }
}

impl Client {
    /// Sends `request` and reads the reply. A read follows redirects within its origin, and is tried once more when
    /// its connection fails. A write is sent at most once.
    pub async fn exchange(&self, request: Outgoing, limit: Size, timeout: Period) -> Result<Reply, Failure> {
        let exchange =
            async { if request.is_read() { self.read(request, limit).await } else { self.once(request, limit).await } };
        tokio::time::timeout(timeout.0, exchange).await.unwrap_or(Err(Failure::TimedOut(timeout)))
    }

    async fn read(&self, mut request: Outgoing, limit: Size) -> Result<Reply, Failure> {
        let (mut may_retry, mut redirects) = (true, 0);
        loop {
            match self.once(request.clone(), limit).await {
                Err(Failure::Unreachable(_) | Failure::Broken(_)) if may_retry => may_retry = false,
                Ok(reply) if redirects < MOST_REDIRECTS && follow(&mut request, &reply) => redirects += 1,
                outcome => return outcome,
            }
        }
    }

    async fn once(&self, request: Outgoing, limit: Size) -> Result<Reply, Failure> {
        let mut reply = self.open(request).await?;
        let body = reply.read_all(limit).await?;
        Ok(Reply { status: reply.status, headers: reply.headers, body })
    }

    pub(super) async fn open(&self, mut request: Outgoing) -> Result<Streaming, Failure> {
        complete(&mut request);
        let Outgoing { method, url, headers, body } = request;
        let url = Url::parse(&url).map_err(|error| Failure::Unreachable(error.to_string()))?;
        let mut request = reqwest::Request::new(method, url);
        *request.headers_mut() = headers;
        *request.body_mut() = (!body.is_empty()).then(|| body.into());
        self.0.execute(request).await.map(Streaming::from).map_err(|error| match error.is_connect() {
            true => Failure::Unreachable(Failure::cause(&error)),
            false => Failure::Broken(Failure::cause(&error)),
        })
    }
}

/// Adds the headers that every request has.
pub(super) fn complete(request: &mut Outgoing) {
    request.headers.entry(USER_AGENT).or_insert(AGENT);
    if request.body.is_empty() && matches!(request.method, Method::POST | Method::PUT | Method::PATCH) {
        // Some servers answer 411 without it.
        request.headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
    }
}

/// Points `request` at where `reply` redirects, if that is within its origin.
fn follow(request: &mut Outgoing, reply: &Reply) -> bool {
    let target = || {
        let location = std::str::from_utf8(reply.headers.get(LOCATION)?.as_bytes()).ok()?;
        let from = Url::parse(&request.url).ok()?;
        let mut target =
            from.join(location).ok().filter(|to| to.origin() == from.origin() && to.username().is_empty())?;
        target.set_fragment(None);
        Some(target)
    };
    let Some(target) = matches!(reply.status.as_u16(), 301 | 302 | 303 | 307 | 308).then(target).flatten() else {
        return false;
    };
    request.url = target.into();
    if reply.status == StatusCode::SEE_OTHER && request.method != Method::HEAD {
        (request.method, request.body) = (Method::GET, Bytes::new());
        request.headers.remove(CONTENT_TYPE);
    }
    true
}
