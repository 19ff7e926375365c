//! Accepting connections and serving HTTP/1.1 and HTTP/2 on them.

use std::convert::Infallible;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use http::{Request, Version};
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

use super::watchdog::{Activity, Watched, WatchedBody};
use super::{Response, long_stream};
use crate::config::Limits;
use crate::mcp::Payload;

/// A request that a client sent just as its idle connection is closed would be lost, so a drain first lets it in.
const LAST_REQUEST_GRACE: Duration = Duration::from_millis(250);
/// An HTTP/2 client that is not using its connection may never acknowledge its end.
const LONGEST_GOODBYE: Duration = Duration::from_secs(3);
const MOST_HEAD_BYTES: u32 = 64 * 1024;
const MOST_QUEUED: usize = 4096;

pub trait Service: Send + Sync + 'static {
    fn respond(&self, request: Request<Incoming>) -> impl Future<Output = Response> + Send;

    fn limits(&self) -> Limits {
        Limits::default()
    }
}

pub struct Listener<S> {
    pub service: S,
    pub tls: Option<TlsAcceptor>,
    /// Stops the accepting, and closes each connection after its requests.
    pub closing: CancellationToken,
    pub tasks: TaskTracker,
}

impl<S: Service> Listener<S> {
    pub async fn run(self, socket: TcpListener) {
        let listener = Arc::new(self);
        while let Some(accepted) = listener.closing.run_until_cancelled(socket.accept()).await {
            match accepted {
                Ok((stream, _)) => _ = listener.tasks.spawn(listener.clone().accept(stream)),
                Err(error) => {
                    // Most likely there are too many open files, which takes time to pass.
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
        // The system has accepted these already, and would reset them with their requests.
        let Ok(socket) = socket.into_std() else { return };
        let queued = socket.incoming().map_while(Result::ok).take(MOST_QUEUED);
        for stream in queued.flat_map(|stream| stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)))
        {
            listener.tasks.spawn(listener.clone().accept(stream));
        }
    }

    async fn accept(self: Arc<Self>, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let limits = self.service.limits();
        match self.tls.clone() {
            // Boxed, or every connection would have room for a TLS session.
            Some(tls) => {
                let secure = async move {
                    if let Ok(Ok(stream)) = tokio::time::timeout(limits.request_head_time.0, tls.accept(stream)).await {
                        self.serve(stream, limits).await;
                    }
                };
                Box::pin(secure).await;
            }
            None => self.serve(stream, limits).await,
        }
    }

    async fn serve(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, limits: Limits) {
        let (stream, activity) = (Arc::new(stream.into()), Arc::<Activity>::default());
        // In a task of its own, so that serving a request polls no timer and no shared token.
        let (verdict, mut overstayed) = oneshot::channel();
        tokio::spawn(watch(activity.clone(), limits, self.closing.clone(), verdict));
        let lent = Watched::borrow(&stream, &activity).await;
        // Boxed, so that its memory is free again when a lasting reply is left.
        let lasting = Box::pin(self.answer_requests(lent, &limits, &mut overstayed)).await;
        if let Some(body) = lasting {
            let stream = Watched::borrow(&stream, &activity).await;
            tokio::select! {
                _ = long_stream::send_chunks(stream, body) => {}
                Ok(Ending::Abrupt) = overstayed => {}
            }
        }
    }

    /// Ends with the connection, or with the body of a lasting reply whose head has been sent.
    async fn answer_requests(
        self: Arc<Self>,
        stream: Watched<impl AsyncRead + AsyncWrite + Unpin + Send + 'static>,
        limits: &Limits,
        overstayed: &mut oneshot::Receiver<Ending>,
    ) -> Option<WatchedBody> {
        let (activity, lasting) = (stream.1.clone(), Arc::new(Mutex::new(None)));
        let (requests, shared) = (activity.clone(), Arc::new((self, lasting.clone())));
        let service = service_fn(move |request: Request<Incoming>| {
            let (shared, version) = (shared.clone(), request.version());
            let busy = requests.begin_request(version == Version::HTTP_2);
            async move {
                let (listener, lasting) = &*shared;
                let response = listener.service.respond(request).await;
                let is_closing = listener.closing.is_cancelled();
                let is_lasting = response.body().is_lasting && version == Version::HTTP_11 && !is_closing;
                let mut response = response.map(|body| WatchedBody::new(body, busy));
                if (is_closing || is_lasting) && version < Version::HTTP_2 {
                    response.headers_mut().insert(http::header::CONNECTION, http::HeaderValue::from_static("close"));
                }
                // A large reply is better written while the CPU's cache still holds it.
                if response.body().size_hint().lower() < Payload::SHARED_FROM as u64 {
                    yield_to_ready_tasks().await;
                }
                if is_lasting {
                    *lasting.lock() = Some(std::mem::take(response.body_mut()));
                }
                Ok::<_, Infallible>(response)
            }
        });
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http1().header_read_timeout(None);
        builder
            .http2()
            .timer(TokioTimer::new())
            .max_header_list_size(MOST_HEAD_BYTES)
            .keep_alive_interval(limits.idle_time.0);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(Coalescing(stream)), service));
        let served = poll_fn(|context| match connection.as_mut().poll(context) {
            Poll::Ready(_) => Poll::Ready(None),
            Poll::Pending if activity.is_write_blocked() => Poll::Pending,
            Poll::Pending => lasting.lock().take().map_or(Poll::Pending, |body| Poll::Ready(Some(body))),
        });
        let ending = tokio::select! {
            biased;
            body = served => return body,
            ending = overstayed => ending,
        };
        if ending == Ok(Ending::Graceful) {
            connection.as_mut().graceful_shutdown();
            tokio::select! {
                _ = connection => {}
                _ = Box::pin(activity.overstayed(limits, LONGEST_GOODBYE)) => {}
            }
        }
        None
    }
}

#[derive(PartialEq)]
enum Ending {
    Abrupt,
    /// After the requests that have begun.
    Graceful,
}

/// Says when to end a connection, and how.
async fn watch(
    activity: Arc<Activity>,
    limits: Limits,
    closing: CancellationToken,
    mut verdict: oneshot::Sender<Ending>,
) {
    let is_graceful = tokio::select! {
        () = verdict.closed() => return,
        was_idle = activity.overstayed(&limits, limits.idle_time.0) => was_idle,
        () = closing.cancelled() => {
            tokio::time::sleep(LAST_REQUEST_GRACE).await;
            activity.has_had_request()
        }
    };
    let _ = verdict.send(if is_graceful { Ending::Graceful } else { Ending::Abrupt });
}
