//! Kept-alive connections straight to a service, on hyper's own client.
//!
//! An HTTP/1 connection is driven by the call that is using it. A general client gives each a task, and passes
//! the request and the reply between tasks, at a cost that shows in a proxy.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Weak};
use std::task::{Context, Waker};
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use http::header::HOST;
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::{Connection as _, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tower::ServiceExt;

use super::body::collect;
use super::{Failure, Outgoing, Reply};
use crate::settings::Size;

/// Under the 60 s and 75 s after which common proxies close an idle connection.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
const SWEEP: Duration = Duration::from_secs(5);
const TCP_KEEP_ALIVE: Duration = Duration::from_secs(15);

type Body = Full<Bytes>;

pub(super) struct Pool {
    connector: HttpsConnector<HttpConnector>,
    /// By scheme and authority. An origin is here for as long as its sweeper runs.
    idle: Arc<Origins>,
}

/// The most recently used connection is last.
type Origins = Mutex<HashMap<Box<str>, Vec<Box<Connection>>>>;

struct Connection {
    protocol: Protocol,
    idle_sweeps: u32,
}

enum Protocol {
    Http1(Http1),
    /// Shared by all calls, so it stays in the pool while it is used.
    Http2(http2::SendRequest<Body>),
}

struct Http1 {
    sender: http1::SendRequest<Body>,
    /// `None` once it has closed.
    driver: Option<Box<http1::Connection<MaybeHttpsStream<TokioIo<TcpStream>>, Body>>>,
    host: HeaderValue,
}

impl Pool {
    pub fn new(mut tls: rustls::ClientConfig) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEP_ALIVE));
        tls.alpn_protocols.clear();
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_all_versions();
        Self { connector: connector.wrap_connector(tcp), idle: Arc::default() }
    }

    /// Sends `request` once. The reply's body is as it came, and so may be compressed.
    pub async fn send(&self, request: &Outgoing, limit: Size) -> Result<Reply, Failure> {
        // Under load, requests then leave in bursts. Their reader is woken once for many, which saves a tenth of a call.
        tokio::task::yield_now().await;
        let (origin, target) = split(&request.url);
        let mut connection = match self.take(origin) {
            Some(connection) => connection,
            None => Box::pin(self.connect(origin)).await?,
        };
        match &mut connection.protocol {
            Protocol::Http1(own) => {
                let reply = own.exchange(build(request, target)?, limit).await?;
                if own.is_usable() {
                    self.keep(origin, connection);
                }
                Ok(reply)
            }
            Protocol::Http2(sender) => Box::pin(read(sender.send_request(build(request, &request.url)?), limit)).await,
        }
    }

    fn take(&self, origin: &str) -> Option<Box<Connection>> {
        loop {
            let mut connection = {
                let mut origins = self.idle.lock();
                let idle = origins.get_mut(origin)?;
                match idle.last_mut()?.share() {
                    Some(shared) => return Some(shared),
                    None => idle.pop()?,
                }
            };
            if connection.is_usable() {
                return Some(connection);
            }
        }
    }

    fn keep(&self, origin: &str, mut connection: Box<Connection>) {
        connection.idle_sweeps = 0;
        let mut origins = self.idle.lock();
        match origins.get_mut(origin) {
            Some(idle) => idle.push(connection),
            None => {
                origins.insert(origin.into(), vec![connection]);
                tokio::spawn(sweep(Arc::downgrade(&self.idle), origin.into()));
            }
        }
    }

    async fn connect(&self, origin: &str) -> Result<Box<Connection>, Failure> {
        let unreachable = |error: &(dyn std::error::Error + 'static)| Failure::Unreachable(Failure::cause(error));
        let uri = Uri::try_from(origin).map_err(|error| unreachable(&error))?;
        let host =
            HeaderValue::from_str(uri.authority().map_or("", |it| it.as_str())).map_err(|it| unreachable(&it))?;
        let stream = self.connector.clone().oneshot(uri).await.map_err(|error| unreachable(&*error))?;
        let protocol = if stream.connected().is_negotiated_h2() {
            let (sender, driver) =
                http2::handshake(TokioExecutor::new(), stream).await.map_err(|it| unreachable(&it))?;
            tokio::spawn(driver);
            self.keep(origin, Connection::new(Protocol::Http2(sender.clone())));
            Protocol::Http2(sender)
        } else {
            let (sender, driver) = http1::handshake(stream).await.map_err(|error| unreachable(&error))?;
            Protocol::Http1(Http1 { sender, driver: Some(driver.into()), host })
        };
        Ok(Connection::new(protocol))
    }
}

/// Closes the connections to `origin` that have been idle for too long, or that the service has closed.
async fn sweep(origins: Weak<Origins>, origin: Box<str>) {
    loop {
        tokio::time::sleep(SWEEP).await;
        let Some(origins) = origins.upgrade() else { return };
        let mut origins = origins.lock();
        let Some(idle) = origins.get_mut(&origin) else { return };
        idle.retain_mut(|connection| {
            connection.idle_sweeps += 1;
            SWEEP * connection.idle_sweeps < IDLE_TIMEOUT && connection.is_usable()
        });
        if idle.is_empty() {
            origins.remove(&origin);
            return;
        }
    }
}

impl Connection {
    fn new(protocol: Protocol) -> Box<Self> {
        Box::new(Self { protocol, idle_sweeps: 0 })
    }

    fn share(&mut self) -> Option<Box<Self>> {
        let Protocol::Http2(sender) = &self.protocol else { return None };
        self.idle_sweeps = 0;
        sender.is_ready().then(|| Self::new(Protocol::Http2(sender.clone())))
    }

    fn is_usable(&mut self) -> bool {
        match &mut self.protocol {
            Protocol::Http1(own) => own.is_usable(),
            Protocol::Http2(sender) => sender.is_ready(),
        }
    }
}

impl Http1 {
    async fn exchange(&mut self, mut request: Request<Body>, limit: Size) -> Result<Reply, Failure> {
        request.headers_mut().entry(HOST).or_insert_with(|| self.host.clone());
        let mut reply = pin!(tokio::task::unconstrained(read(self.sender.send_request(request), limit)));
        // The reply moves on only when the driver does, so only the driver needs to wake this task.
        poll_fn(|context| {
            self.drive(context);
            reply.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        })
        .await
    }

    fn drive(&mut self, context: &mut Context<'_>) {
        self.driver.take_if(|driver| Pin::new(&mut **driver).poll(context).is_ready());
    }

    /// Also notices that the service has closed the connection, or has sent what was not asked for.
    fn is_usable(&mut self) -> bool {
        let mut look = pin!(tokio::task::unconstrained(poll_fn(|context| {
            self.drive(context);
            std::task::Poll::Ready(self.sender.is_ready())
        })));
        look.as_mut().poll(&mut Context::from_waker(Waker::noop())) == std::task::Poll::Ready(true)
    }
}

async fn read(
    response: impl Future<Output = hyper::Result<Response<Incoming>>>,
    limit: Size,
) -> Result<Reply, Failure> {
    let (head, body) = response.await.map_err(|error| Failure::Broken(Failure::cause(&error)))?.into_parts();
    Ok(Reply { status: head.status, headers: head.headers, body: collect(body, limit).await? })
}

/// A URL's origin, and its path with the query.
fn split(url: &str) -> (&str, &str) {
    url.split_at(memchr::memchr_iter(b'/', url.as_bytes()).nth(2).unwrap_or(url.len()))
}

fn build(outgoing: &Outgoing, target: &str) -> Result<Request<Body>, Failure> {
    let mut request = Request::new(Full::new(outgoing.body.clone()));
    let target = if target.is_empty() { "/" } else { target };
    *request.uri_mut() = target.parse().map_err(|error| Failure::Unreachable(format!("the URL: {error}")))?;
    (*request.method_mut(), *request.headers_mut()) = (outgoing.method.clone(), outgoing.headers.clone());
    Ok(request)
}
