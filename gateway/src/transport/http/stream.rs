//! Answering a POST as JSON, or as a stream of events where there is more to send than the answer.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, StatusCode};
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use super::body::{Response, events};
use super::head::accepts;
use crate::mcp::{self, Answer, Exchange, Incoming, Message, mirror, outlet};

pub(super) async fn respond(exchange: Exchange, incoming: Incoming) -> Response {
    let may_have_messages = exchange.session.is_some()
        || incoming.request().is_some_and(|request| request.is_listen() || request.is_call_with_progress())
        || exchange.context.server.may_stream();
    if may_have_messages && exchange.headers.as_ref().is_some_and(|headers| accepts(headers, "text/event-stream")) {
        // Boxed, so that a plain call's future stays small.
        return Box::pin(respond_perhaps_with_events(exchange, incoming)).await;
    }
    Framing::of(&exchange).respond(InProgress::begin(exchange, incoming).await)
}

/// The response is a stream only if a message comes before the answer.
async fn respond_perhaps_with_events(mut exchange: Exchange, mut incoming: Incoming) -> Response {
    let is_owed_answer = incoming.request().is_some_and(|request| request.id.is_some());
    let framing = Framing::of(&exchange);
    let mut is_listen = false;
    if let Incoming::One(Message::Request(request)) = &mut incoming
        && request.is_listen()
    {
        is_listen = true;
        **request = request.copy_for_listening();
        exchange.headers = exchange.headers.as_ref().map(copy_mirror_headers);
    }
    let (outlet, mut messages) = outlet(exchange.context.reservation.clone());
    exchange.outlet = Some(outlet.clone());
    let tasks = exchange.context.gateway.tasks.clone();
    let mut in_progress = InProgress::begin(exchange, incoming);
    let first = tokio::select! {
        biased;
        Some(first) = messages.recv() => first,
        answer = &mut in_progress => match (messages.try_recv(), answer) {
            (Ok(first), answer) => {
                in_progress.work = Some(Box::pin(async { answer }));
                first
            }
            // A request that was cancelled has no answer, which only a stream can say.
            (Err(_), None) if is_owed_answer => return events(None, messages),
            (Err(_), answer) => return framing.respond(answer),
        },
    };
    tasks.spawn(async move {
        let answer = tokio::select! {
            answer = in_progress => answer,
            () = outlet.closed() => None,
        };
        if let Some(answer) = answer {
            outlet.send_answer(answer).await;
        }
    });
    let response = events(Some(("message", first)), messages);
    if is_listen { long_lived(response) } else { response }
}

/// Headers are slices of the connection's buffer, which a listener must not keep for hours.
fn copy_mirror_headers(headers: &HeaderMap) -> HeaderMap {
    let mut copies = HeaderMap::new();
    for name in [mirror::VERSION, mirror::METHOD] {
        for copy in headers.get_all(&name).iter().flat_map(|value| HeaderValue::from_bytes(value.as_bytes())) {
            copies.append(&name, copy);
        }
    }
    copies
}

/// Marks a stream whose client only listens, and may do so for hours.
pub(super) fn long_lived(mut response: Response) -> Response {
    response.body_mut().is_long_stream = true;
    response
}

/// How an answer is sent when no message comes before it.
#[derive(Clone, Copy, PartialEq)]
enum Framing {
    Json,
    /// For a client that accepts nothing else.
    Event,
}

impl Framing {
    fn of(exchange: &Exchange) -> Self {
        let accepts_json = exchange.headers.as_ref().is_none_or(|headers| accepts(headers, "application/json"));
        if accepts_json { Self::Json } else { Self::Event }
    }

    fn respond(self, answer: Option<Answer>) -> Response {
        match answer {
            None => empty(StatusCode::ACCEPTED),
            // Clients read no stream under any other status.
            Some(answer) if self == Self::Event && answer.status == StatusCode::OK => {
                let (_, no_more) = mpsc::channel(1);
                events(Some(("message", answer.payload.into_bytes())), no_more)
            }
            Some(answer) => answer.into(),
        }
    }
}

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

/// A message that is being answered. It is dropped when its client hangs up.
struct InProgress {
    work: Option<BoxFuture<'static, Option<Answer>>>,
    /// A modern client cancels by hanging up. An older one does not mean that, so its work is finished here.
    background: Option<TaskTracker>,
}

impl InProgress {
    fn begin(exchange: Exchange, incoming: Incoming) -> Self {
        let background = exchange.legacy.is_some().then(|| exchange.context.gateway.tasks.clone());
        Self { work: Some(Box::pin(async move { mcp::respond(&exchange, incoming).await })), background }
    }
}

impl Future for InProgress {
    type Output = Option<Answer>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(work) = &mut self.work else { return Poll::Ready(None) };
        let answer = ready!(work.as_mut().poll(context));
        self.work = None;
        Poll::Ready(answer)
    }
}

impl Drop for InProgress {
    fn drop(&mut self) {
        if let Some(work) = self.work.take()
            && let Some(background) = &self.background
            && !std::thread::panicking()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            background.spawn_on(work, &runtime);
        }
    }
}
