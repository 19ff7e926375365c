//! One connection to a service, on hyper's own client or through a proxy.
//!
//! It carries one request at a time, on HTTP/2 too. So no call waits behind another tenant's, and cancelling a call
//! closes its connection.
//!
//! An HTTP/1 connection is driven by the call that is using it. A general client gives each connection a task and
//! passes the request and the reply between tasks, which is a measurable part of what a proxy spends on a call.

use std::error::Error;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http::header::HOST;
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Request, Response, Uri};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::Connection as _;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio::task::unconstrained;
use tower::ServiceExt;

use crate::failure::{Failure, root_cause};
use crate::message::Outgoing;
use crate::proxy::{CONNECT_TIMEOUT, ProxyConnection, ProxyConnector};
use crate::reach::Reach;
use crate::tcp::TcpConnector;
use crate::write_coalescing::Coalescing;

/// Hyper reads the reply's headers into the request's map, so the map is made with room for them.
const HEADER_CAPACITY: usize = 12;

pub(crate) type IncomingBody = Either<Incoming, reqwest::Body>;
type RequestBody = Full<Bytes>;
type Stream = TokioIo<Coalescing<TokioIo<MaybeHttpsStream<TokioIo<TcpStream>>>>>;
/// The future that does an HTTP/1 connection's reading and writing. It is `None` once the connection has closed.
type Driver = Option<Box<http1::Connection<Stream, RequestBody>>>;

/// The versions of HTTP that a new connection offers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Versions {
    Any,
    Http1,
}

pub(crate) enum Connector {
    Direct { any: HttpsConnector<TcpConnector>, http1: HttpsConnector<TcpConnector> },
    Proxied(Box<ProxyConnector>),
}

impl Connector {
    /// `reach` holds only without a proxy.
    pub fn new(mut tls: rustls::ClientConfig, proxy: Option<reqwest::Proxy>, reach: Reach) -> Self {
        if let Some(proxy) = proxy {
            return Self::Proxied(Box::new(ProxyConnector::new(tls, proxy)));
        }
        tls.alpn_protocols.clear();
        let builder = || HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
        Self::Direct {
            any: builder().enable_all_versions().wrap_connector(TcpConnector(reach)),
            http1: builder().enable_http1().wrap_connector(TcpConnector(reach)),
        }
    }

    pub async fn connect(&self, origin: &str, versions: Versions) -> Result<Connection, Failure> {
        match self {
            Self::Direct { any, http1 } => {
                let connector = if versions == Versions::Any { any } else { http1 };
                let opening = tokio::time::timeout(CONNECT_TIMEOUT, Connection::open(connector.clone(), origin));
                opening.await.unwrap_or_else(|_| Err(Failure::Unreachable("connecting took too long".into())))
            }
            Self::Proxied(connector) => connector.connection().map(Connection::Proxied),
        }
    }
}

pub(crate) enum Connection {
    Http1 { sender: http1::SendRequest<RequestBody>, driver: Driver, host: HeaderValue },
    Http2(http2::SendRequest<RequestBody>),
    Proxied(ProxyConnection),
}

impl Connection {
    async fn open(connector: HttpsConnector<TcpConnector>, origin: &str) -> Result<Self, Failure> {
        let uri = Uri::try_from(origin).map_err(|error| Failure::unreachable(&error))?;
        let authority = uri.authority().map_or("", Authority::as_str);
        let host = HeaderValue::from_str(authority).map_err(|error| Failure::unreachable(&error))?;
        let stream = connector.oneshot(uri).await.map_err(|error| Failure::unreachable(&*error))?;
        if stream.connected().is_negotiated_h2() {
            let handshake = http2::handshake(TokioExecutor::new(), stream);
            let (sender, driver) = handshake.await.map_err(|error| Failure::unreachable(&error))?;
            tokio::spawn(driver);
            return Ok(Self::Http2(sender));
        }
        let stream = TokioIo::new(Coalescing(TokioIo::new(stream)));
        let (sender, driver) = http1::handshake(stream).await.map_err(|error| Failure::unreachable(&error))?;
        Ok(Self::Http1 { sender, driver: Some(Box::new(driver)), host })
    }

    /// Sends a request, and waits for the reply's head. Its body arrives only through [`Connection::drive`].
    ///
    /// `target` is the URL's path and query.
    pub async fn send(&mut self, outgoing: &Outgoing, target: &str) -> Result<Response<IncomingBody>, Failure> {
        let response = match self {
            Self::Http1 { sender, driver, host } => {
                let sending = sender.try_send_request(http1_request(outgoing, target, host)?);
                let mut response = pin!(unconstrained(sending));
                // The reply comes only from the driver, so only the driver needs to wake this task.
                poll_fn(|context| {
                    drive(driver, context);
                    poll_without_waker(response.as_mut())
                })
                .await
            }
            // These futures are boxed, or that of every HTTP/1 call would have room for them.
            Self::Http2(sender) => Box::pin(sender.try_send_request(http2_request(outgoing, target)?)).await,
            Self::Proxied(proxy) => return Ok(Box::pin(proxy.send(outgoing.clone())).await?.map(Either::Right)),
        };
        Ok(response.map_err(send_failure)?.map(Either::Left))
    }

    /// Lets an HTTP/1 connection read and write. The others have a task for that.
    pub fn drive(&mut self, context: &mut Context<'_>) {
        if let Self::Http1 { driver, .. } = self {
            drive(driver, context);
        }
    }

    /// Is ready once the last request has been written whole, or never will be.
    pub fn poll_written(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.drive(context);
        match self {
            Self::Http1 { sender, driver: Some(_), .. } if !sender.is_ready() => Poll::Pending,
            _ => Poll::Ready(()),
        }
    }

    /// Whether another request can be sent. This also notices that the service has closed the connection, or has sent
    /// what was not asked for.
    pub fn is_usable(&mut self) -> bool {
        // A task that has used up its tokio budget would otherwise not look at the socket.
        let check = pin!(unconstrained(poll_fn(|context| {
            self.drive(context);
            Poll::Ready(self.is_ready())
        })));
        poll_without_waker(check) == Poll::Ready(true)
    }

    fn is_ready(&self) -> bool {
        match self {
            Self::Http1 { sender, .. } => sender.is_ready(),
            Self::Http2(sender) => sender.is_ready(),
            // It connects again by itself.
            Self::Proxied(_) => true,
        }
    }
}

fn drive(driver: &mut Driver, context: &mut Context<'_>) {
    if let Some(connection) = driver
        && Pin::new(&mut **connection).poll(context).is_ready()
    {
        *driver = None;
    }
}

fn poll_without_waker<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Hyper gives the request back if it wrote no byte of it.
fn send_failure(mut error: TrySendError<Request<RequestBody>>) -> Failure {
    match error.take_message() {
        Some(_) => Failure::unreachable(error.error()),
        None => refusal(error.error()).unwrap_or_else(|| Failure::broken(error.error())),
    }
}

/// The failure if the service has said that it did not process the request (RFC 9113, section 8.7). h2 fails a stream
/// with a GOAWAY only if the stream is after the last one that the GOAWAY names.
fn refusal(error: &hyper::Error) -> Option<Failure> {
    let cause = error.source()?.downcast_ref::<h2::Error>()?;
    if !cause.is_remote() {
        None
    } else if cause.reason() == Some(h2::Reason::HTTP_1_1_REQUIRED) {
        Some(Failure::NeedsHttp1)
    } else if cause.is_go_away() || cause.reason() == Some(h2::Reason::REFUSED_STREAM) {
        Some(Failure::Refused(root_cause(error)))
    } else {
        None
    }
}

fn http1_request(outgoing: &Outgoing, target: &str, host: &HeaderValue) -> Result<Request<RequestBody>, Failure> {
    let mut request = build_request(outgoing, target)?;
    request.headers_mut().entry(HOST).or_insert_with(|| host.clone());
    Ok(request)
}

/// HTTP/2 has the host in the URL, and forbids a header that differs from it.
fn http2_request(outgoing: &Outgoing, target: &str) -> Result<Request<RequestBody>, Failure> {
    let Some(host) = outgoing.headers.get(HOST) else { return build_request(outgoing, &outgoing.url) };
    let url = format!("https://{}{target}", String::from_utf8_lossy(host.as_bytes()));
    let mut request = build_request(outgoing, &url)?;
    request.headers_mut().remove(HOST);
    Ok(request)
}

fn build_request(outgoing: &Outgoing, uri: &str) -> Result<Request<RequestBody>, Failure> {
    let mut request = Request::new(Full::new(outgoing.body.clone()));
    *request.uri_mut() = Uri::try_from(uri).map_err(|error| Failure::Unsendable(error.to_string()))?;
    *request.method_mut() = outgoing.method.clone();
    *request.headers_mut() = HeaderMap::with_capacity(HEADER_CAPACITY);
    for (name, value) in &outgoing.headers {
        request.headers_mut().append(name, value.clone());
    }
    Ok(request)
}
