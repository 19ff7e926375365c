//! A server's URL: Streamable HTTP, for both eras.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use futures_util::future::BoxFuture;
use http::header::{ACCEPT, ALLOW, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, Method, Request, StatusCode};
use hyper::body::Incoming;
use tokio_util::task::TaskTracker;
use toolgate_handlers::Caller;
use toolgate_handlers::upstream::media;

use super::{Response, body};
use crate::auth::Check;
use crate::dispatch::{Exchange, Gateway};
use crate::mcp::{self, Answer, RpcError, mirror};
use crate::snapshot::{Profile, Server, Settings};
use crate::telemetry::Outcome;

pub async fn respond(
    gateway: &Arc<Gateway>,
    settings: Arc<Settings>,
    server: Arc<Server>,
    request: Request<Incoming>,
) -> Response {
    let started = Instant::now();
    let (head, body) = request.into_parts();
    let (caller, refusal) = match authenticate(gateway, &server.profile, &head.headers).await {
        Ok(caller) => (caller, check_head(&head.method, &head.headers).err().map(|error| (Outcome::Invalid, error))),
        Err(error) => (None, Some((Outcome::Unauthenticated, error))),
    };
    let legacy = mirror::legacy_revision(&head.headers);
    let exchange =
        Exchange { gateway: gateway.clone(), settings, server, caller, headers: Some(head.headers), legacy, started };
    let limits = &exchange.settings.limits;
    if let Some((outcome, error)) = refusal {
        body::discard(body, limits);
        return if head.method == Method::POST { refuse(&exchange, outcome, error) } else { error.into() };
    }
    let incoming = match body::read(body, limits).await.and_then(|bytes| mcp::parse(&bytes, limits.json_depth)) {
        Ok(incoming) => incoming,
        Err(error) => return refuse(&exchange, Outcome::Invalid, error),
    };
    let work = Box::pin(async move {
        match incoming {
            mcp::Incoming::One(message) => exchange.answer(message).await,
            mcp::Incoming::Batch(messages) => Box::pin(exchange.answer_batch(messages)).await,
        }
    });
    // A modern client cancels by hanging up. An older one does not mean that.
    let answer = if legacy.is_some() { RunToEnd(Some(work), &gateway.tasks).await } else { work.await };
    answer.map_or_else(accepted, Response::from)
}

fn accepted() -> Response {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::ACCEPTED;
    response
}

async fn authenticate(
    gateway: &Gateway,
    profile: &Profile,
    headers: &HeaderMap,
) -> Result<Option<Arc<Caller>>, RpcError> {
    let Some(guard) = &profile.guard else { return Ok(None) };
    let challenge = |status, code: Option<&str>, why: &str| {
        RpcError::http(status, why).with_challenge(&profile.challenge(code.map(|code| (code, why)), guard.scopes()))
    };
    let mut stated = headers.get_all(AUTHORIZATION).into_iter();
    let bearer = stated
        .next()
        .and_then(|value| value.as_bytes().split_at_checked(6))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer"));
    let Some((_, rest)) = bearer else {
        return Err(challenge(StatusCode::UNAUTHORIZED, None, "This server needs a bearer token"));
    };
    let token = std::str::from_utf8(rest).ok().and_then(|rest| rest.strip_prefix(' ')).map(str::trim_ascii);
    let Some(token) = token.filter(|token| !token.is_empty() && stated.next().is_none()) else {
        return Err(challenge(
            StatusCode::BAD_REQUEST,
            Some("invalid_request"),
            "Send one Authorization header, with one token",
        ));
    };
    guard.admit(token, &gateway.tokens).await.map(Some).map_err(|rejection| {
        tracing::debug!(server = &*profile.id, "a token was refused: {}", rejection.detail);
        let fault = rejection.check.fault();
        match rejection.check {
            Check::Claims => RpcError::http(StatusCode::FORBIDDEN, fault),
            Check::Provider => RpcError::http(StatusCode::SERVICE_UNAVAILABLE, fault).retry_after(5),
            _ => challenge(StatusCode::UNAUTHORIZED, Some("invalid_token"), fault),
        }
    })
}

fn check_head(method: &Method, headers: &HeaderMap) -> Result<(), RpcError> {
    if method != Method::POST {
        return Err(
            RpcError::http(StatusCode::METHOD_NOT_ALLOWED, "Send MCP messages by POST").with_header(ALLOW, "POST")
        );
    }
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if content_type != "application/json" && media::essence(content_type) != "application/json" {
        return Err(RpcError::http(StatusCode::UNSUPPORTED_MEDIA_TYPE, "The body must be application/json"));
    }
    match accepts(headers, "application/json") {
        true => Ok(()),
        false => Err(RpcError::http(StatusCode::NOT_ACCEPTABLE, "The client must accept application/json")),
    }
}

fn accepts(headers: &HeaderMap, media_type: &str) -> bool {
    let ranges = headers.get_all(ACCEPT).into_iter().flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let mut ranges = ranges.map(|range| range.split(';').next().unwrap_or_default().trim()).peekable();
    let covers =
        |range: &str| range.strip_suffix('*').is_some_and(|major| major == "*/" || media_type.starts_with(major));
    ranges.peek().is_none() || ranges.any(|range| range.eq_ignore_ascii_case(media_type) || covers(range))
}

/// Refuses a POST whose body was not understood. Unless its headers rule that out, it may have been a call.
fn refuse(exchange: &Exchange, outcome: Outcome, error: RpcError) -> Response {
    let header = |name| exchange.headers.as_ref()?.get(name)?.to_str().ok();
    // A client's first request, which has no token and no version yet, is how it finds the issuer.
    let has_begun = || {
        header(AUTHORIZATION).is_some() || header(mirror::VERSION).is_some() || exchange.server.profile.guard.is_none()
    };
    if header(mirror::METHOD).map_or_else(has_begun, |method| method == "tools/call") {
        exchange.record(header(mirror::NAME)).outcome = outcome;
    }
    error.into()
}

/// Finishes its work in the background if it is dropped.
struct RunToEnd<'a>(Option<BoxFuture<'static, Option<Answer>>>, &'a TaskTracker);

impl Future for RunToEnd<'_> {
    type Output = Option<Answer>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let answer = ready!(self.0.as_mut().map_or(Poll::Ready(None), |work| work.as_mut().poll(context)));
        self.0 = None;
        Poll::Ready(answer)
    }
}

impl Drop for RunToEnd<'_> {
    fn drop(&mut self) {
        if let (Some(work), Ok(runtime)) =
            (self.0.take().filter(|_| !std::thread::panicking()), tokio::runtime::Handle::try_current())
        {
            self.1.spawn_on(work, &runtime);
        }
    }
}
