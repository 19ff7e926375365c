//! A pool of kept-alive connections that go straight to services.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use http::Response;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use parking_lot::Mutex;
use tokio::time::Instant;
use toolgate_core::failure::{Classify, Retry};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::message::Outgoing;
use crate::write_coalescing::yield_to_ready_tasks;

/// This is under the 60 s and 75 s after which common proxies close an idle connection.
pub(crate) const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A busy connection would otherwise stay with an address that its host name no longer has.
const MAX_CONNECTION_AGE: Duration = Duration::from_secs(300);
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);
const TCP_KEEP_ALIVE: Duration = Duration::from_secs(15);

pub(crate) struct Pool {
    connector: HttpsConnector<HttpConnector>,
    idle: Arc<IdleConnections>,
}

/// The idle connections of each origin (scheme and authority), with the most recently used last. An origin has an
/// entry for exactly as long as its [`sweep`] task runs.
type IdleConnections = Mutex<HashMap<Box<str>, Vec<Box<PooledConnection>>>>;

/// Whether a request may use a connection that is already open.
#[derive(Clone, Copy)]
pub(crate) enum Reuse {
    IfIdle,
    Never,
}

/// This is always boxed, because it moves into and out of the pool and through futures on each call.
struct PooledConnection {
    connection: Connection,
    pool: Weak<IdleConnections>,
    origin: Box<str>,
    opened: Instant,
    /// Idle time is counted in sweeps, so that a call need not read the clock.
    idle_sweeps: u32,
}

/// A reply's body. Its connection goes back to the pool if it is read to its end.
pub(crate) struct PooledBody {
    body: Incoming,
    pooled: Option<Box<PooledConnection>>,
    has_ended: bool,
    is_success: bool,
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

    /// Writes `request` at most once.
    pub async fn send(&self, request: &Outgoing, reuse: Reuse) -> Result<Response<PooledBody>, Failure> {
        yield_to_ready_tasks().await;
        let (origin, target) = split_origin(&request.url);
        loop {
            let idle = match reuse {
                Reuse::IfIdle => self.take_idle(origin),
                Reuse::Never => None,
            };
            let is_reused = idle.is_some();
            let mut pooled = match idle {
                Some(pooled) => pooled,
                // This future is boxed, or that of every call would have room for a TLS handshake.
                None => Box::pin(self.connect(origin)).await?,
            };
            match pooled.connection.send(request, target).await {
                Ok(response) => return Ok(PooledBody::wrap(response, pooled)),
                // The service closed the connection while it was idle, and nothing was written. Try the next one.
                Err(failure) if is_reused && failure.retry() == Retry::Safe => {}
                Err(failure) => return Err(failure),
            }
        }
    }

    fn take_idle(&self, origin: &str) -> Option<Box<PooledConnection>> {
        self.idle.lock().get_mut(origin)?.pop()
    }

    async fn connect(&self, origin: &str) -> Result<Box<PooledConnection>, Failure> {
        let opening = Connection::open(self.connector.clone(), origin);
        let Ok(opened) = tokio::time::timeout(CONNECT_TIMEOUT, opening).await else {
            return Err(Failure::Unreachable("connecting took too long".into()));
        };
        Ok(Box::new(PooledConnection {
            connection: opened?,
            pool: Arc::downgrade(&self.idle),
            origin: origin.into(),
            opened: Instant::now(),
            idle_sweeps: 0,
        }))
    }
}

impl PooledConnection {
    fn return_to_pool(mut self: Box<Self>) {
        let Some(pool) = self.pool.upgrade() else { return };
        self.idle_sweeps = 0;
        let mut origins = pool.lock();
        match origins.get_mut(&self.origin) {
            Some(idle) => idle.push(self),
            None => {
                tokio::spawn(sweep(self.pool.clone(), self.origin.clone()));
                origins.insert(self.origin.clone(), vec![self]);
            }
        }
    }

    fn is_worth_keeping(&mut self) -> bool {
        SWEEP_INTERVAL * self.idle_sweeps < IDLE_TIMEOUT
            && self.opened.elapsed() < MAX_CONNECTION_AGE
            && self.connection.is_usable()
    }
}

/// Closes the connections to `origin` that are too old or have been idle for too long, or that the service has closed.
async fn sweep(pool: Weak<IdleConnections>, origin: Box<str>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut origins = pool.lock();
        let Some(idle) = origins.get_mut(&origin) else { return };
        idle.retain_mut(|pooled| {
            pooled.idle_sweeps += 1;
            pooled.is_worth_keeping()
        });
        if idle.is_empty() {
            origins.remove(&origin);
            return;
        }
    }
}

impl PooledBody {
    fn wrap(response: Response<Incoming>, pooled: Box<PooledConnection>) -> Response<Self> {
        let is_success = response.status().is_success();
        response.map(|body| Self { body, pooled: Some(pooled), has_ended: false, is_success })
    }
}

impl Body for PooledBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let this = self.get_mut();
        let Some(PooledConnection { connection, .. }) = this.pooled.as_deref_mut() else { return Poll::Ready(None) };
        if !this.has_ended {
            match ready!(poll_body(&mut this.body, connection, context)) {
                Some(frame) => {
                    this.has_ended = frame.is_ok() && this.body.is_end_stream();
                    return Poll::Ready(Some(frame));
                }
                None => this.has_ended = true,
            }
        }

        let mut is_usable = connection.is_usable();
        // A service may accept an upload before it has read it, and must still get all of it.
        if !is_usable && this.is_success {
            ready!(connection.poll_written(context));
            is_usable = connection.is_usable();
        }
        let finished = this.pooled.take();
        if is_usable && let Some(pooled) = finished {
            pooled.return_to_pool();
        }
        Poll::Ready(None)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// Polls for the next frame, and drives the connection only if no frame is waiting.
fn poll_body(
    body: &mut Incoming,
    connection: &mut Connection,
    context: &mut Context<'_>,
) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
    if let Poll::Ready(frame) = Pin::new(&mut *body).poll_frame(context) {
        return Poll::Ready(frame);
    }
    connection.drive(context);
    Pin::new(body).poll_frame(context)
}

/// Splits a URL into its origin and its path with the query. The path starts at the third slash.
fn split_origin(url: &str) -> (&str, &str) {
    match memchr::memchr_iter(b'/', url.as_bytes()).nth(2) {
        Some(path_start) => url.split_at(path_start),
        None => (url, "/"),
    }
}
