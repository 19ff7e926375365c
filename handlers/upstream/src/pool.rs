//! Kept-alive connections straight to services.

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

use super::connection::Connection;
use super::{Failure, Outgoing};
use crate::write_coalescing::yield_to_ready_tasks;

/// Under the 60 s and 75 s after which common proxies close an idle connection.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A busy connection would otherwise stay with an address that its host name no longer has.
const LONGEST_LIFE: Duration = Duration::from_secs(300);
const SWEEP: Duration = Duration::from_secs(5);
const TCP_KEEP_ALIVE: Duration = Duration::from_secs(15);

pub(super) struct Pool {
    connector: HttpsConnector<HttpConnector>,
    idle: Arc<Origins>,
}

/// By scheme and authority, with the most recently used last. An origin is here for as long as its sweeper runs.
type Origins = Mutex<HashMap<Box<str>, Vec<Box<Member>>>>;

struct Member {
    connection: Connection,
    home: Weak<Origins>,
    origin: Box<str>,
    opened: Instant,
    idle_sweeps: u32,
}

/// A reply's body. Its connection goes back to the pool if it is read to its end.
pub(super) struct PooledBody {
    body: Incoming,
    member: Option<Box<Member>>,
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

    /// Writes `request` at most once, to a new connection unless it `may_reuse` one.
    pub async fn send(&self, request: &Outgoing, may_reuse: bool) -> Result<Response<PooledBody>, Failure> {
        yield_to_ready_tasks().await;
        let (origin, target) = split(&request.url);
        loop {
            let kept = may_reuse.then(|| self.idle.lock().get_mut(origin)?.pop()).flatten();
            let (mut member, is_new) = match kept {
                Some(member) => (member, false),
                None => (Box::pin(self.connect(origin)).await?, true),
            };
            match member.connection.send(request, target).await {
                // The service had closed it meanwhile.
                Err(Failure::Unreachable(_)) if !is_new => {}
                Err(failure) => return Err(failure),
                Ok(response) => {
                    let (member, is_success) = (Some(member), response.status().is_success());
                    return Ok(response.map(|body| PooledBody { body, member, has_ended: false, is_success }));
                }
            }
        }
    }

    async fn connect(&self, origin: &str) -> Result<Box<Member>, Failure> {
        let opening = tokio::time::timeout(CONNECT_TIMEOUT, Connection::open(self.connector.clone(), origin));
        let connection = opening.await.map_err(|_| Failure::Unreachable("connecting took too long".into()))??;
        let home = Arc::downgrade(&self.idle);
        Ok(Box::new(Member { connection, home, origin: origin.into(), opened: Instant::now(), idle_sweeps: 0 }))
    }
}

impl Member {
    fn go_home(mut self: Box<Self>) {
        let Some(home) = self.home.upgrade() else { return };
        self.idle_sweeps = 0;
        let mut origins = home.lock();
        match origins.get_mut(&self.origin) {
            Some(idle) => idle.push(self),
            None => {
                tokio::spawn(sweep(self.home.clone(), self.origin.clone()));
                origins.insert(self.origin.clone(), vec![self]);
            }
        }
    }
}

/// Closes the connections to `origin` that are too old or have been idle for too long, or that the service has closed.
async fn sweep(origins: Weak<Origins>, origin: Box<str>) {
    loop {
        tokio::time::sleep(SWEEP).await;
        let Some(origins) = origins.upgrade() else { return };
        let mut origins = origins.lock();
        let Some(idle) = origins.get_mut(&origin) else { return };
        idle.retain_mut(|member| {
            member.idle_sweeps += 1;
            SWEEP * member.idle_sweeps < IDLE_TIMEOUT
                && member.opened.elapsed() < LONGEST_LIFE
                && member.connection.is_usable()
        });
        if idle.is_empty() {
            origins.remove(&origin);
            return;
        }
    }
}

impl Body for PooledBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { body, member, has_ended, is_success } = self.get_mut();
        let Some(Member { connection, .. }) = member.as_deref_mut() else { return Poll::Ready(None) };
        if !*has_ended {
            let frame = match Pin::new(&mut *body).poll_frame(context) {
                Poll::Ready(frame) => frame,
                Poll::Pending => {
                    connection.drive(context);
                    ready!(Pin::new(&mut *body).poll_frame(context))
                }
            };
            *has_ended = frame.as_ref().is_none_or(|frame| frame.is_ok() && body.is_end_stream());
            if frame.is_some() {
                return Poll::Ready(frame);
            }
        }
        let mut is_usable = connection.is_usable();
        // A service may accept an upload before it has read it, and must still get all of it.
        if !is_usable && *is_success {
            ready!(connection.poll_written(context));
            is_usable = connection.is_usable();
        }
        member.take().filter(|_| is_usable).into_iter().for_each(Member::go_home);
        Poll::Ready(None)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A URL's origin, and its path with the query.
fn split(url: &str) -> (&str, &str) {
    memchr::memchr_iter(b'/', url.as_bytes()).nth(2).map_or((url, "/"), |slash| url.split_at(slash))
}
