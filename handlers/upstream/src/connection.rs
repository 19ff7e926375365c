//! One connection to a service, on hyper's own client.
//!
//! It carries one request at a time, on HTTP/2 too. So no call waits behind another tenant's, and a call that is given
//! up takes its connection with it.
//!
//! An HTTP/1 connection is driven by the call that is using it. A general client gives each a task, and passes the
//! request and the reply between tasks, at a cost that shows in a proxy.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http::header::HOST;
use http::{HeaderMap, HeaderValue, Request, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::{Connection as _, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio::task::unconstrained;
use tower::ServiceExt;

use super::{Failure, Outgoing};
use crate::write_coalescing::Coalescing;

/// Hyper reads the reply's headers into the request's map.
const ROOM_FOR_HEADERS: usize = 12;

type Body = Full<Bytes>;
type Stream = TokioIo<Coalescing<TokioIo<MaybeHttpsStream<TokioIo<TcpStream>>>>>;
/// `None` once it has closed.
type Driver = Option<Box<http1::Connection<Stream, Body>>>;

pub(super) enum Connection {
    Http1 { sender: http1::SendRequest<Body>, driver: Driver, host: HeaderValue },
    Http2(http2::SendRequest<Body>),
}

impl Connection {
    pub async fn open(connector: HttpsConnector<HttpConnector>, origin: &str) -> Result<Self, Failure> {
        let unreachable = |error: &(dyn std::error::Error + 'static)| Failure::Unreachable(Failure::cause(error));
        let uri = Uri::try_from(origin).map_err(|error| unreachable(&error))?;
        let host =
            HeaderValue::from_str(uri.authority().map_or("", |it| it.as_str())).map_err(|it| unreachable(&it))?;
        let stream = connector.oneshot(uri).await.map_err(|error| unreachable(&*error))?;
        if stream.connected().is_negotiated_h2() {
            let (sender, driver) =
                http2::handshake(TokioExecutor::new(), stream).await.map_err(|it| unreachable(&it))?;
            tokio::spawn(driver);
            return Ok(Self::Http2(sender));
        }
        let stream = TokioIo::new(Coalescing(TokioIo::new(stream)));
        let (sender, driver) = http1::handshake(stream).await.map_err(|error| unreachable(&error))?;
        Ok(Self::Http1 { sender, driver: Some(driver.into()), host })
    }

    /// `target` is the URL's path and query. [`Failure::Unreachable`] says that no byte of the request was written.
    /// The reply's body moves on only with [`Connection::drive`].
    pub async fn send(&mut self, outgoing: &Outgoing, target: &str) -> Result<Response<Incoming>, Failure> {
        let response = match self {
            Self::Http1 { sender, driver, host } => {
                let mut response = pin!(unconstrained(sender.try_send_request(for_http1(outgoing, target, host)?)));
                // The reply comes only from the driver, so only the driver needs to wake this task.
                poll_fn(|context| {
                    drive(driver, context);
                    response.as_mut().poll(&mut Context::from_waker(Waker::noop()))
                })
                .await
            }
            Self::Http2(sender) => Box::pin(sender.try_send_request(for_http2(outgoing, target)?)).await,
        };
        response.map_err(|mut error: TrySendError<_>| match error.take_message() {
            Some(_) => Failure::Unreachable(Failure::cause(error.error())),
            None => Failure::Broken(Failure::cause(error.error())),
        })
    }

    pub fn drive(&mut self, context: &mut Context<'_>) {
        if let Self::Http1 { driver, .. } = self {
            drive(driver, context);
        }
    }

    /// Ready once the last request has been written whole, or never will be.
    pub fn poll_written(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.drive(context);
        match self {
            Self::Http1 { sender, driver: Some(_), .. } if !sender.is_ready() => Poll::Pending,
            _ => Poll::Ready(()),
        }
    }

    /// Also notices that the service has closed the connection, or has sent what was not asked for.
    pub fn is_usable(&mut self) -> bool {
        let mut look = pin!(unconstrained(poll_fn(|context| {
            self.drive(context);
            Poll::Ready(match self {
                Self::Http1 { sender, .. } => sender.is_ready(),
                Self::Http2(sender) => sender.is_ready(),
            })
        })));
        look.as_mut().poll(&mut Context::from_waker(Waker::noop())) == Poll::Ready(true)
    }
}

fn drive(driver: &mut Driver, context: &mut Context<'_>) {
    driver.take_if(|driver| Pin::new(&mut **driver).poll(context).is_ready());
}

fn for_http1(outgoing: &Outgoing, target: &str, host: &HeaderValue) -> Result<Request<Body>, Failure> {
    let mut request = build(outgoing, target)?;
    request.headers_mut().entry(HOST).or_insert_with(|| host.clone());
    Ok(request)
}

/// HTTP/2 has the host in the URL, and forbids a header that differs from it.
fn for_http2(outgoing: &Outgoing, target: &str) -> Result<Request<Body>, Failure> {
    let host = outgoing.headers.get(HOST).map(|host| String::from_utf8_lossy(host.as_bytes()));
    let mut request =
        build(outgoing, &host.map_or_else(|| outgoing.url.clone(), |host| format!("https://{host}{target}")))?;
    request.headers_mut().remove(HOST);
    Ok(request)
}

fn build(outgoing: &Outgoing, uri: &str) -> Result<Request<Body>, Failure> {
    let mut request = Request::new(Full::new(outgoing.body.clone()));
    *request.uri_mut() = Uri::try_from(uri).map_err(|error| Failure::Unsendable(error.to_string()))?;
    *request.method_mut() = outgoing.method.clone();
    *request.headers_mut() = HeaderMap::with_capacity(ROOM_FOR_HEADERS);
    for (name, value) in &outgoing.headers {
        request.headers_mut().append(name, value.clone());
    }
    Ok(request)
}
