//! Accepting connections and serving HTTP/1.1 and HTTP/2 on them.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use http::header::CONNECTION;
use http::{HeaderValue, Request, Version};
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolgate_upstream::write_coalescing::{Coalescing, yield_to_ready_tasks};

use super::body::{Response, WatchedBody};
use super::connections::{Connections, Registration};
use super::long_stream;
use super::watchdog::{Activity, Timeout, WatchedStream};
use crate::config::Limits;
use crate::limits::max_connections;
use crate::mcp::Payload;

/// A request that a client sent just as its idle connection is closed would be lost, so a drain first lets it in.
const LAST_REQUEST_GRACE: Duration = Duration::from_millis(250);
/// An HTTP/2 client that is not using its connection may never acknowledge that it is being closed.
const SHUTDOWN_IDLE_TIMEOUT: Duration = Duration::from_secs(3);
/// Accepting most likely fails because too many files are open, which takes time to pass.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
const MAX_HTTP2_HEADER_BYTES: u32 = 64 * 1024;
/// How many connections are still taken from the socket's backlog when the listener closes.
const MAX_BACKLOG: usize = 4096;

pub trait Service: Send + Sync + 'static {
    /// `peer` is the other end of the connection.
    fn respond(&self, request: Request<Incoming>, peer: IpAddr) -> impl Future<Output = Response> + Send;

    fn limits(&self) -> Limits {
        Limits::default()
    }
}

pub struct Listener<S> {
    pub service: S,
    pub tls: Option<TlsAcceptor>,
    /// Cancelling this stops the accepting, and closes each connection after its requests.
    pub closing: CancellationToken,
    pub tasks: TaskTracker,
}

impl<S: Service> Listener<S> {
    pub async fn run(self, socket: TcpListener) {
        let listener = Arc::new(self);
        let connections = Connections::new(max_connections());
        while let Some(accepted) = listener.closing.run_until_cancelled(socket.accept()).await {
            match accepted {
                Ok((stream, _)) => {
                    listener.spawn_connection(stream, &connections);
                    // A connection that has to make room gets to close before the next is accepted.
                    tokio::task::yield_now().await;
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            }
        }
        listener.accept_backlog(socket, &connections);
    }

    /// Serves the connections that the system has already accepted. Closing the socket would reset them, and lose
    /// their requests.
    fn accept_backlog(self: &Arc<Self>, socket: TcpListener, connections: &Arc<Connections>) {
        // The socket stays non-blocking, so accepting fails once the backlog is empty.
        let Ok(socket) = socket.into_std() else { return };
        for stream in socket.incoming().map_while(Result::ok).take(MAX_BACKLOG) {
            if let Ok(stream) = into_async(stream) {
                self.spawn_connection(stream, connections);
            }
        }
    }

    fn spawn_connection(self: &Arc<Self>, stream: TcpStream, connections: &Arc<Connections>) {
        if let Some(registration) = connections.register() {
            self.tasks.spawn(self.clone().serve_tcp(stream, Arc::new(registration)));
        }
    }

    async fn serve_tcp(self: Arc<Self>, stream: TcpStream, registration: Arc<Registration>) {
        let _ = stream.set_nodelay(true);
        // It has none once it is reset.
        let Ok(peer) = stream.peer_addr().map(|address| address.ip().to_canonical()) else { return };
        let limits = self.service.limits();
        match self.tls.clone() {
            // This is boxed, or the task of every plain connection would have room for a TLS session.
            Some(tls) => Box::pin(self.serve_tls(tls, stream, peer, registration, limits)).await,
            None => self.serve(stream, peer, registration, limits).await,
        }
    }

    async fn serve_tls(
        self: Arc<Self>,
        tls: TlsAcceptor,
        stream: TcpStream,
        peer: IpAddr,
        registration: Arc<Registration>,
        limits: Limits,
    ) {
        let handshake = tokio::select! {
            handshake = tokio::time::timeout(limits.request_head_time.0, tls.accept(stream)) => handshake,
            () = registration.activity.evicted() => return,
        };
        if let Ok(Ok(stream)) = handshake {
            self.serve(stream, peer, registration, limits).await;
        }
    }

    async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: IpAddr,
        registration: Arc<Registration>,
        limits: Limits,
    ) {
        let stream = Arc::new(tokio::sync::Mutex::new(stream));
        let activity = registration.activity.clone();
        // The watchdog has a task of its own, so that serving a request polls no timer and no shared token.
        let (shutdown_sender, mut shutdown) = oneshot::channel();
        tokio::spawn(watch(activity.clone(), limits, self.closing.clone(), shutdown_sender));

        let watched = WatchedStream::borrow(&stream, &activity).await;
        // This is boxed, so that its memory is freed when only a long-lived stream is left.
        let Some(body) =
            Box::pin(self.serve_requests(watched, peer, registration.clone(), &limits, &mut shutdown)).await
        else {
            return;
        };

        let watched = WatchedStream::borrow(&stream, &activity).await;
        tokio::select! {
            _ = long_stream::send_chunks(watched, body) => {}
            Ok(Shutdown::Immediate) = shutdown => {}
        }
    }

    /// Runs hyper until the connection ends, or until it has sent the head of a long-lived stream. In that case the
    /// stream's body is returned, and is still to be sent.
    async fn serve_requests(
        self: Arc<Self>,
        stream: WatchedStream<impl AsyncRead + AsyncWrite + Unpin + Send + 'static>,
        peer: IpAddr,
        registration: Arc<Registration>,
        limits: &Limits,
        shutdown: &mut oneshot::Receiver<Shutdown>,
    ) -> Option<WatchedBody> {
        let state = Arc::new(ConnectionState { listener: self, peer, registration, long_stream: Mutex::new(None) });
        let service = {
            let state = state.clone();
            service_fn(move |request| state.clone().respond(request))
        };
        let builder = connection_builder(limits);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(Coalescing(stream)), service));
        let served = poll_fn(|context| match connection.as_mut().poll(context) {
            Poll::Ready(_) => Poll::Ready(None),
            Poll::Pending => state.poll_long_stream().map(Some),
        });
        let shutdown = tokio::select! {
            biased;
            body = served => return body,
            shutdown = shutdown => shutdown,
        };
        if shutdown == Ok(Shutdown::Graceful) {
            connection.as_mut().graceful_shutdown();
            tokio::select! {
                _ = connection => {}
                _ = Box::pin(state.registration.activity.timed_out(limits, SHUTDOWN_IDLE_TIMEOUT)) => {}
            }
        }
        None
    }
}

fn into_async(stream: std::net::TcpStream) -> io::Result<TcpStream> {
    stream.set_nonblocking(true)?;
    TcpStream::from_std(stream)
}

fn connection_builder(limits: &Limits) -> Builder<TokioExecutor> {
    let mut builder = Builder::new(TokioExecutor::new());
    // The watchdog times the head instead.
    builder.http1().header_read_timeout(None);
    builder
        .http2()
        .timer(TokioTimer::new())
        .max_header_list_size(MAX_HTTP2_HEADER_BYTES)
        .keep_alive_interval(limits.idle_time.0);
    builder
}

/// What the requests of one connection share.
struct ConnectionState<S> {
    listener: Arc<Listener<S>>,
    peer: IpAddr,
    registration: Arc<Registration>,
    /// The body of a long-lived stream waits here while hyper sends its head.
    long_stream: Mutex<Option<WatchedBody>>,
}

impl<S: Service> ConnectionState<S> {
    /// This is not an `async fn`, so that the request counts as begun before the future is first polled.
    fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> impl Future<Output = Result<http::Response<WatchedBody>, Infallible>> + Send {
        let version = request.version();
        let open_request = self.registration.activity.begin_request(version);
        async move {
            let response = self.listener.service.respond(request, self.peer).await;
            if response.body().is_for_caller() {
                self.registration.prove();
            }
            let is_closing = self.listener.closing.is_cancelled();
            let is_long_stream = response.body().is_long_stream && version == Version::HTTP_11 && !is_closing;
            let mut response = response.map(|body| WatchedBody::new(body, open_request));
            if (is_closing || is_long_stream) && version < Version::HTTP_2 {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            // Small responses wait for other tasks, so that their writes go out together. A large one is better
            // written at once, while the CPU's cache still holds it.
            if response.body().size_hint().lower() < Payload::MIN_SHARED_BYTES as u64 {
                yield_to_ready_tasks().await;
            }
            if is_long_stream {
                *self.long_stream.lock() = Some(response.body_mut().take());
            }
            Ok(response)
        }
    }

    /// Takes the body of a long-lived stream, once hyper has written its head. This needs no waker, because it is
    /// called after each poll of the connection.
    fn poll_long_stream(&self) -> Poll<WatchedBody> {
        if self.registration.activity.is_write_blocked() {
            return Poll::Pending;
        }
        match self.long_stream.lock().take() {
            Some(body) => Poll::Ready(body),
            None => Poll::Pending,
        }
    }
}

/// How a connection is to be closed.
#[derive(PartialEq)]
enum Shutdown {
    Immediate,
    /// The requests that have begun are answered first.
    Graceful,
}

/// Tells a connection to close when it times out or when the listener closes.
async fn watch(
    activity: Arc<Activity>,
    limits: Limits,
    closing: CancellationToken,
    mut sender: oneshot::Sender<Shutdown>,
) {
    let shutdown = tokio::select! {
        () = sender.closed() => return,
        timeout = activity.timed_out(&limits, limits.idle_time.0) => match timeout {
            Timeout::Idle => Shutdown::Graceful,
            Timeout::RequestHead | Timeout::Write => Shutdown::Immediate,
        },
        // A request may have begun since it was chosen.
        () = activity.evicted() => if activity.is_at_work() { Shutdown::Graceful } else { Shutdown::Immediate },
        () = closing.cancelled() => {
            tokio::time::sleep(LAST_REQUEST_GRACE).await;
            if activity.has_had_request() { Shutdown::Graceful } else { Shutdown::Immediate }
        }
    };
    let _ = sender.send(shutdown);
}
