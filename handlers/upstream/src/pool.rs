//! A pool of kept-alive connections to services.

use std::error::Error;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use http::{HeaderMap, Response};
use hyper::body::{Body, Frame, SizeHint};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::connection::{Connection, Connector, IncomingBody, Versions};
use crate::failure::Failure;
use crate::keep_alive;
use crate::message::Outgoing;
use crate::places::{PLACES, Place};
use crate::write_coalescing::yield_to_ready_tasks;

/// This is under the 60 s and 75 s after which common proxies close an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
/// A busy connection would otherwise stay with an address that its host name no longer has.
const MAX_CONNECTION_AGE: Duration = Duration::from_secs(300);
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);
/// How often a request that HTTP/2 turned away is sent again.
const MAX_RESENDS: usize = 2;

/// Descriptors belong to the process, so an idle connection of any pool gives way to a new one of any other.
static POOLS: Mutex<Vec<Weak<IdleConnections>>> = Mutex::new(Vec::new());
static OPEN_CONNECTIONS: AtomicUsize = AtomicUsize::new(0);

type NextFrame = Option<Result<Frame<Bytes>, Box<dyn Error + Send + Sync>>>;

pub(crate) struct Pool {
    connector: Connector,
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
    /// How many sweeps it has been idle for.
    idle_sweeps: u32,
    /// What the service's last `Keep-Alive` allows, and when its last reply began.
    reuse_time: Option<(Duration, Instant)>,
    _descriptor: Descriptor,
}

/// Counts as one of [`OPEN_CONNECTIONS`].
struct Descriptor;

/// A reply's body. Its connection goes back to the pool if it is read to its end.
pub(crate) struct PooledBody {
    body: IncomingBody,
    pooled: Option<Box<PooledConnection>>,
    has_ended: bool,
    is_success: bool,
    /// This is set if the body outlives the function that sent the request.
    pub place: Option<Place>,
}

impl Pool {
    pub fn new(connector: Connector) -> Self {
        let idle = Arc::default();
        let mut pools = POOLS.lock();
        pools.retain(|pool| pool.strong_count() > 0);
        pools.push(Arc::downgrade(&idle));
        Self { connector, idle }
    }

    /// Has the service process `request` at most once.
    pub async fn send(&self, request: &Outgoing, mut reuse: Reuse) -> Result<Response<PooledBody>, Failure> {
        yield_to_ready_tasks().await;
        let (origin, target) = split_origin(&request.url);
        let mut resends = 0;
        let mut versions = Versions::Any;
        loop {
            let idle = match reuse {
                Reuse::IfIdle => self.take_idle(origin),
                Reuse::Never => None,
            };
            // A proxied connection is unreachable only after it has tried to connect anew.
            let may_have_closed = idle.is_some() && matches!(self.connector, Connector::Direct { .. });
            let mut pooled = match idle {
                Some(pooled) => pooled,
                // This future is boxed, or that of every call would have room for a TLS handshake.
                None => Box::pin(self.connect(origin, versions)).await?,
            };
            match pooled.connection.send(request, target).await {
                Ok(response) => return Ok(PooledBody::wrap(response, pooled)),
                // The service closed the connection while it was idle, and nothing was written. Try the next one.
                Err(Failure::Unreachable(_)) if may_have_closed => {}
                Err(Failure::Refused(_)) if resends < MAX_RESENDS => {
                    resends += 1;
                    reuse = Reuse::Never;
                }
                // The new connection joins the pool, and so serves the next requests too.
                Err(Failure::NeedsHttp1) if versions == Versions::Any => {
                    versions = Versions::Http1;
                    reuse = Reuse::Never;
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    fn take_idle(&self, origin: &str) -> Option<Box<PooledConnection>> {
        loop {
            let pooled = self.idle.lock().get_mut(origin)?.pop()?;
            if !pooled.is_past_keep_alive() {
                return Some(pooled);
            }
        }
    }

    async fn connect(&self, origin: &str, versions: Versions) -> Result<Box<PooledConnection>, Failure> {
        let descriptor = Descriptor::take();
        Ok(Box::new(PooledConnection {
            connection: self.connector.connect(origin, versions).await?,
            pool: Arc::downgrade(&self.idle),
            origin: origin.into(),
            opened: Instant::now(),
            idle_sweeps: 0,
            reuse_time: None,
            _descriptor: descriptor,
        }))
    }
}

impl Descriptor {
    /// Each connection in use has a place, so any beyond the number of places is idle, and can be closed.
    fn take() -> Self {
        if OPEN_CONNECTIONS.fetch_add(1, Ordering::Relaxed) >= PLACES.limit {
            close_an_idle_connection();
        }
        Self
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        OPEN_CONNECTIONS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Closes the least recently used connection of the origin that has the most idle ones.
fn close_an_idle_connection() {
    let pools = POOLS.lock();
    let most_idle = |pool: &Arc<IdleConnections>| pool.lock().values().map(Vec::len).max();
    let Some(pool) = pools.iter().filter_map(Weak::upgrade).max_by_key(most_idle) else { return };
    let mut origins = pool.lock();
    if let Some(idle) = origins.values_mut().max_by_key(|idle| idle.len())
        && !idle.is_empty()
    {
        idle.remove(0);
    }
}

impl PooledConnection {
    fn return_to_pool(mut self: Box<Self>) {
        // A connection that is always in use would never meet a sweep.
        if self.is_too_old() {
            return;
        }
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

    fn is_too_old(&self) -> bool {
        self.opened.elapsed() >= MAX_CONNECTION_AGE
    }

    /// The time counts from a reply's head, as the service may have sent its end long before that is read.
    fn note_keep_alive(&mut self, headers: &HeaderMap) {
        let earlier = self.reuse_time.map(|(time, _)| time);
        self.reuse_time = keep_alive::reuse_time(headers).or(earlier).map(|time| (time, Instant::now()));
    }

    fn is_past_keep_alive(&self) -> bool {
        self.reuse_time.is_some_and(|(time, since)| since.elapsed() >= time)
    }

    fn is_worth_keeping(&mut self) -> bool {
        SWEEP_INTERVAL * self.idle_sweeps < IDLE_TIMEOUT
            && !self.is_too_old()
            && !self.is_past_keep_alive()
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
    fn wrap(response: Response<IncomingBody>, mut pooled: Box<PooledConnection>) -> Response<Self> {
        pooled.note_keep_alive(response.headers());
        let is_success = response.status().is_success();
        response.map(|body| Self { body, pooled: Some(pooled), has_ended: false, is_success, place: None })
    }
}

impl Body for PooledBody {
    type Data = Bytes;
    type Error = Box<dyn Error + Send + Sync>;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<NextFrame> {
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
fn poll_body(body: &mut IncomingBody, connection: &mut Connection, context: &mut Context<'_>) -> Poll<NextFrame> {
    if let Poll::Ready(frame) = Pin::new(&mut *body).poll_frame(context) {
        return Poll::Ready(frame);
    }
    connection.drive(context);
    Pin::new(body).poll_frame(context)
}

/// Splits a URL into its origin and its path with the query. The path starts at the third slash.
pub(crate) fn split_origin(url: &str) -> (&str, &str) {
    match memchr::memchr_iter(b'/', url.as_bytes()).nth(2) {
        Some(path_start) => url.split_at(path_start),
        None => (url, "/"),
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use http::Method;
    use http_body_util::{BodyExt, Full};
    use hyper::service::service_fn;
    use hyper_util::rt::{TokioExecutor, TokioIo};
    use tokio::net::TcpListener;

    use super::*;

    /// Starts a service that answers with the number of the connection, and returns its URL.
    async fn numbering_service() -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(async move {
            for number in 0..u8::MAX {
                let stream = TokioIo::new(listener.accept().await.unwrap().0);
                let answer =
                    move |_| async move { Ok::<_, Infallible>(Response::new(Full::new(Bytes::from(vec![number])))) };
                tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(stream, service_fn(answer)));
            }
        });
        url
    }

    fn pool(proxy: Option<reqwest::Proxy>) -> Pool {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let tls = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let tls = tls.unwrap().with_root_certificates(rustls::RootCertStore::empty()).with_no_client_auth();
        Pool::new(Connector::new(tls, proxy, crate::reach::Reach::Anywhere))
    }

    /// The replies to three requests, of which the second lasts for as long as a connection may.
    async fn replies_around_retirement(pool: &Pool, url: String) -> Vec<u8> {
        let request = Outgoing::new(Method::GET, url);
        let mut numbers = Vec::new();
        for duration in [Duration::ZERO, MAX_CONNECTION_AGE, Duration::ZERO] {
            let response = pool.send(&request, Reuse::IfIdle).await.unwrap();
            tokio::time::pause();
            tokio::time::advance(duration).await;
            tokio::time::resume();
            numbers.extend(response.into_body().collect().await.unwrap().to_bytes());
        }
        numbers
    }

    #[tokio::test]
    async fn a_connection_that_is_in_use_at_every_sweep_still_retires() {
        for is_proxied in [false, true] {
            let url = numbering_service().await;
            let proxy = if is_proxied { Some(reqwest::Proxy::all(&url).unwrap()) } else { None };
            assert_eq!(replies_around_retirement(&pool(proxy), url).await, [0, 0, 1], "proxied: {is_proxied}");
        }
    }

    #[tokio::test]
    async fn a_busy_http_2_connection_finishes_its_request_and_is_then_closed() {
        const ON_HTTP_2: u8 = u8::MAX;
        let (near, far) = tokio::io::duplex(4096);
        let answer = |_| async { Ok::<_, Infallible>(Response::new(Full::new(Bytes::from_static(&[ON_HTTP_2])))) };
        let service = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
        let serving = tokio::spawn(service.serve_connection(TokioIo::new(far), service_fn(answer)));
        let handshake = hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(near));
        let (sender, driver) = handshake.await.unwrap();
        tokio::spawn(driver);

        // HTTP/2 is negotiated only over TLS, so this connection takes the place of one that the pool has opened.
        let (pool, url) = (pool(None), numbering_service().await);
        let mut pooled = pool.connect(split_origin(&url).0, Versions::Any).await.unwrap();
        pooled.connection = Connection::Http2(sender);
        pooled.return_to_pool();

        assert_eq!(replies_around_retirement(&pool, url).await, [ON_HTTP_2, ON_HTTP_2, 1]);
        assert!(tokio::time::timeout(Duration::from_secs(60), serving).await.is_ok());
    }
}
