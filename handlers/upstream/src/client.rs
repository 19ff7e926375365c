//! Sending a request, and the rules for sending it again.

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use toolgate_core::settings::{HttpUrl, Period, Size};
use url::Url;

use super::Streaming;
use super::body::{ReplyBody, read};
use super::pool::{CONNECT_TIMEOUT, IDLE_TIMEOUT, Pool};

const MOST_REDIRECTS: usize = 5;
const AGENT: HeaderValue = HeaderValue::from_static(concat!("toolgate/", env!("CARGO_PKG_VERSION")));

pub struct Client(Route);

enum Route {
    Direct(Pool),
    Proxied(reqwest::Client),
}

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub method: Method,
    /// Fully percent-encoded.
    pub url: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The `name=value` in `url` that is a credential. Like a header, it goes along when a redirect is followed.
    pub query_key: Option<Box<str>>,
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
    #[error("cannot be sent a request with such a URL")]
    Unsendable(String),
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
            Self::Unreachable(cause) | Self::Unsendable(cause) | Self::Broken(cause) => format!("{self}: {cause}"),
            _ => self.to_string(),
        }
    }

    /// For the model. `service` says what failed, without saying where it is.
    pub fn explain(&self, service: &str, is_read: bool) -> String {
        let advice = match self {
            Self::Unreachable(_) => "Nothing was sent. Try again later.",
            Self::Unsendable(_) => "Nothing was sent. A URL has less than 64 KiB, so give shorter arguments.",
            Self::TooLarge(_) if is_read => "Ask for less, with a filter or a smaller page.",
            _ if is_read => "Try again later.",
            _ => "The outcome is unknown: the request may have taken effect, so check before sending it again.",
        };
        format!("The {service} {self}. {advice}")
    }

    /// The innermost error: the outer ones repeat the URL, whose query may hold a key.
    pub(super) fn cause(error: &(dyn std::error::Error + 'static)) -> String {
        let innermost = std::iter::successors(Some(error), |error| error.source()).last();
        innermost
            .filter(|it| !it.is::<reqwest::Error>())
            .map_or_else(|| "no further detail".to_owned(), ToString::to_string)
    }
}

impl Outgoing {
    pub fn new(method: Method, url: impl Into<String>) -> Self {
        Self { method, url: url.into(), headers: HeaderMap::new(), body: Bytes::new(), query_key: None }
    }

    /// A POST of a form.
    pub fn form(url: &HttpUrl, fields: &[(&str, &str)]) -> Self {
        let mut request = Self::new(Method::POST, url.0.as_str());
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        request.headers.insert(http::header::ACCEPT, HeaderValue::from_static("application/json"));
        request.body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into();
        request
    }

    /// `pair` is an encoded `name=value`.
    pub(super) fn add_query_key(&mut self, pair: Box<str>) {
        self.url.push(if self.url.contains('?') { '&' } else { '?' });
        self.url += self.query_key.insert(pair);
    }

    pub fn is_read(&self) -> bool {
        is_read(&self.method)
    }
}

pub fn is_read(method: &Method) -> bool {
    matches!(method.as_str(), "GET" | "HEAD" | "OPTIONS" | "QUERY")
}

impl Client {
    pub(super) fn new(mut tls: rustls::ClientConfig, proxy: Option<reqwest::Proxy>) -> Result<Self, String> {
        let Some(proxy) = proxy else { return Ok(Self(Route::Direct(Pool::new(tls)))) };
        // Over HTTP/2, reqwest would queue all tenants' calls on one connection.
        tls.alpn_protocols = vec![b"http/1.1".to_vec()];
        let builder = reqwest::Client::builder()
            .no_proxy()
            .proxy(proxy)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .tls_backend_preconfigured(tls);
        builder.build().map(|client| Self(Route::Proxied(client))).map_err(|error| Failure::cause(&error))
    }

    /// Sends `request` and reads the reply. A read follows redirects within its origin, and is tried once more when
    /// its connection fails. A write is sent at most once.
    pub async fn exchange(&self, mut request: Outgoing, limit: Size, timeout: Period) -> Result<Reply, Failure> {
        complete(&mut request);
        let exchange = async {
            let (mut may_retry, mut redirects) = (true, 0);
            loop {
                // The other connections to a service are likely to have failed in the same way.
                match self.once(&request, may_retry, limit).await {
                    outcome if !request.is_read() => return outcome,
                    Err(Failure::Unreachable(_) | Failure::Broken(_)) if may_retry => may_retry = false,
                    Ok(reply) if redirects < MOST_REDIRECTS && follow(&mut request, &reply) => redirects += 1,
                    outcome => return outcome,
                }
            }
        };
        tokio::time::timeout(timeout.0, exchange).await.unwrap_or(Err(Failure::TimedOut(timeout)))
    }

    async fn once(&self, request: &Outgoing, may_reuse: bool, limit: Size) -> Result<Reply, Failure> {
        let response = self.send(request, may_reuse).await?;
        read(response, limit).await
    }

    /// Sends `request` once, and leaves its reply to be read.
    pub(super) async fn open(&self, mut request: Outgoing) -> Result<Streaming, Failure> {
        complete(&mut request);
        self.send(&request, true).await.map(Streaming::new)
    }

    async fn send(&self, request: &Outgoing, may_reuse: bool) -> Result<Response<ReplyBody>, Failure> {
        match &self.0 {
            Route::Direct(pool) => Ok(pool.send(request, may_reuse).await?.map(ReplyBody::Left)),
            Route::Proxied(client) => Box::pin(send_through_proxy(client, request.clone())).await,
        }
    }
}

async fn send_through_proxy(client: &reqwest::Client, request: Outgoing) -> Result<Response<ReplyBody>, Failure> {
    let Outgoing { method, url, headers, body, .. } = request;
    let url = Url::parse(&url).map_err(|error| Failure::Unsendable(error.to_string()))?;
    let mut request = reqwest::Request::new(method, url);
    *request.headers_mut() = headers;
    *request.body_mut() = (!body.is_empty()).then(|| body.into());
    match client.execute(request).await {
        Ok(response) => Ok(Response::from(response).map(ReplyBody::Right)),
        Err(error) if error.is_builder() => Err(Failure::Unsendable(Failure::cause(&error))),
        Err(error) if error.is_connect() => Err(Failure::Unreachable(Failure::cause(&error))),
        Err(error) => Err(Failure::Broken(Failure::cause(&error))),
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
    let is_in_target = |pair: &str| {
        form_urlencoded::parse(pair.as_bytes()).all(|(name, _)| target.query_pairs().any(|(other, _)| other == name))
    };
    let dropped = request.query_key.take_if(|pair| !is_in_target(pair));
    request.url = target.into();
    dropped.into_iter().for_each(|pair| request.add_query_key(pair));
    if reply.status == StatusCode::SEE_OTHER && request.method != Method::HEAD {
        (request.method, request.body) = (Method::GET, Bytes::new());
        request.headers.remove(CONTENT_TYPE);
    }
    true
}
