//! Answering with a stream of events, where there is more to send than the answer.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderValue, StatusCode};
use tokio_util::task::TaskTracker;

use super::body::{Response, events};
use crate::dispatch::{Exchange, Outlet, outlet};
use crate::mcp::{Answer, Incoming, Message, Request, mirror};

type Work = BoxFuture<'static, Option<Answer>>;

/// Answers as JSON, or as a stream if `may_stream` and a message comes before the answer.
/// A modern client cancels by hanging up. An older one does not mean that.
pub(super) async fn respond(mut exchange: Exchange, mut incoming: Incoming, may_stream: bool) -> Response {
    let mut is_lasting = false;
    if may_stream
        && let Incoming::One(Message::Request(request)) = &mut incoming
        && is_listen(request)
    {
        keep_little(&mut exchange, request);
        is_lasting = true;
    }
    let is_owed_answer = may_stream && incoming.request().is_some_and(|request| request.id.is_some());
    let channel = may_stream.then(outlet);
    exchange.outlet = channel.as_ref().map(|(outlet, _)| outlet.clone());
    let (tasks, outlives_client) = (exchange.gateway.tasks.clone(), exchange.legacy.is_some());
    let work = Some(Box::pin(async move { exchange.respond(incoming).await }) as Work);
    let mut work = Running { work, outlives_client, tasks };
    let Some((outlet, mut messages)) = channel else { return plain(work.await) };
    let (first, answer) = tokio::select! {
        biased;
        Some(first) = messages.recv() => (first, None),
        answer = &mut work => match messages.try_recv() {
            Ok(first) => (first, Some(answer)),
            // A request that was cancelled has no answer, which only a stream can say.
            Err(_) if answer.is_none() && is_owed_answer => return events(None, messages),
            Err(_) => return plain(answer),
        },
    };
    work.tasks.clone().spawn(async move {
        let answer = match answer {
            Some(answer) => answer,
            None => tokio::select! {
                answer = work => answer,
                () = outlet.closed() => None,
            },
        };
        send(&outlet, answer).await;
    });
    let mut response = events(Some(("message", &first)), messages);
    response.body_mut().is_lasting = is_lasting;
    response
}

pub(super) fn is_listen(request: &Request) -> bool {
    request.method.as_str() == "subscriptions/listen"
}

/// A request and its headers are slices of the connection's buffer. A listener stays for hours, so it takes copies of
/// the little that it needs, and the buffer can be used again.
fn keep_little(exchange: &mut Exchange, request: &mut Request) {
    let (copy, whole) = (|text: &Bytes| Bytes::copy_from_slice(text), std::mem::take(request));
    request.set_param("notifications", &whole.param("notifications"));
    (request.id, request.meta.capabilities) = (whole.id.as_ref().map(copy), whole.meta.capabilities.as_ref().map(copy));
    (request.method, request.meta.version) = (whole.method, whole.meta.version);
    exchange.headers = exchange.headers.take().map(|headers| {
        let mirrors = headers.iter().filter(|(name, _)| [mirror::VERSION, mirror::METHOD].contains(name));
        mirrors
            .filter_map(|(name, value)| Some((name.clone(), HeaderValue::from_bytes(value.as_bytes()).ok()?)))
            .collect()
    });
}

pub(super) async fn send(outlet: &Outlet, answer: Option<Answer>) {
    if let Some(answer) = answer {
        answer.send_to(outlet).await;
    }
}

pub(super) fn plain(answer: Option<Answer>) -> Response {
    answer.map_or_else(|| empty(StatusCode::ACCEPTED), Response::from)
}

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

/// If it `outlives_client`, it finishes its work in the background when it is dropped.
struct Running {
    work: Option<Work>,
    outlives_client: bool,
    tasks: TaskTracker,
}

impl Future for Running {
    type Output = Option<Answer>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let answer = ready!(self.work.as_mut().map_or(Poll::Ready(None), |work| work.as_mut().poll(context)));
        self.work = None;
        Poll::Ready(answer)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let work = self.work.take().filter(|_| self.outlives_client && !std::thread::panicking());
        if let Some((work, runtime)) = work.and_then(|work| Some((work, tokio::runtime::Handle::try_current().ok()?))) {
            self.tasks.spawn_on(work, &runtime);
        }
    }
}
