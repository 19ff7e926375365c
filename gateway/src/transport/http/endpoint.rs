//! A server's URL: Streamable HTTP, for both eras.

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Method, Request};
use hyper::body::Incoming;
use toolgate_core::memory::NoRoom;

use super::authenticate::authenticate;
use super::body::{self, ReadError, Response};
use super::head::{self, Endpoint};
use super::{legacy_sse, sessions, stream};
use crate::call::{self, CallContext};
use crate::mcp::{self, Exchange, Outline, RpcError, mirror};
use crate::telemetry::{Action, Outcome};

/// A larger body is parsed in the pool, as it could hold up an I/O worker for over a millisecond.
const MAX_INLINE_BYTES: usize = 128 * 1024;

/// `context` has no caller yet.
pub async fn respond(context: CallContext, endpoint: Endpoint, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    let mut exchange = Exchange::new(context);
    let admitted = authenticate(&mut exchange.context, &head).await;
    let checked = head::check(endpoint, &head.method, &head.headers, &exchange.context.server.profile);
    exchange.legacy = mirror::legacy_revision(&head.headers);
    exchange.headers = Some(head.headers);
    let limits = &exchange.context.settings.limits;
    if let Err(error) = admitted {
        body::discard(body, limits);
        if head.method == Method::POST {
            return refuse_stranger(&exchange, Outcome::Unauthenticated, error);
        }
        audit_refused_request(&exchange, Outcome::Unauthenticated, &error);
        return error.into();
    }
    if let Err(error) = checked {
        body::discard(body, limits);
        return if head.method == Method::POST { refuse(&exchange, Outcome::Invalid, error) } else { error.into() };
    }
    exchange.context.reservation = call::reserve(&exchange.context).ok();
    let read = match &exchange.context.reservation {
        Some(reservation) => body::read(body, limits, Some(reservation)).await,
        None => Err(ReadError::no_room(&[], body)),
    };
    let incoming = match read {
        Ok(bytes) if head.method == Method::POST => parse(&exchange, bytes).await,
        // The body of a GET or a DELETE is not looked at.
        Ok(_) => Ok(mcp::Incoming::Batch(Vec::new())),
        // An older client's call is refused by a result, which needs its id.
        Err(ReadError::NoRoom(unread)) if head.method == Method::POST && exchange.legacy.is_some() => {
            let (outline, rest) = *unread;
            match Box::pin(body::finish_outline(outline, rest, limits)).await.into_refused_call(&NoRoom.into()) {
                Some(call) => Ok(call),
                None => return refuse(&exchange, Outcome::Overloaded, NoRoom.into()),
            }
        }
        Err(error) if head.method != Method::POST => return error.into_refusal(limits).into(),
        Err(error) => return refuse_unread(&exchange, error.into_refusal(limits)),
    };

    // The futures of sessions are boxed, so that a stateless request's stays small.
    let answered = match (endpoint, exchange.context.server.profile.sessions) {
        (Endpoint::SseEvents, Some(config)) => Box::pin(legacy_sse::open(exchange.context, &config)).await,
        (Endpoint::SseMessages, Some(config)) => {
            Box::pin(legacy_sse::post(exchange, &head.uri, incoming, &config)).await
        }
        (_, Some(config)) if head.method == Method::GET => Box::pin(sessions::listen(exchange, &config)).await,
        (_, Some(config)) if head.method == Method::DELETE => Box::pin(sessions::end(&exchange, &config)).await,
        (_, config) => {
            let incoming = match incoming {
                Ok(incoming) => incoming,
                Err(error) => return refuse_unread(&exchange, error),
            };
            match config {
                Some(config) => Box::pin(sessions::post(exchange, incoming, &config)).await,
                None => return stream::respond(exchange, incoming).await,
            }
        }
    };
    answered.unwrap_or_else(Response::from)
}

/// It takes `bytes`, since a listener must not keep the connection's buffer.
async fn parse(exchange: &Exchange, bytes: Bytes) -> Result<mcp::Incoming, RpcError> {
    let context = &exchange.context;
    let max_depth = context.settings.limits.json_depth;
    if bytes.len() <= MAX_INLINE_BYTES {
        return mcp::parse(&bytes, max_depth);
    }
    let text = bytes.clone();
    let work = move || mcp::parse(&text, max_depth);
    let job = context.run_in_pool(work);
    let error = match Box::pin(job).await {
        Ok(parsed) => return parsed,
        Err(error) => RpcError::from(error),
    };
    if !error.is_overload() || exchange.legacy.is_none() {
        return Err(error);
    }
    let mut outline = Outline::default();
    for part in bytes.chunks(MAX_INLINE_BYTES) {
        outline.push(part);
        tokio::task::yield_now().await;
    }
    outline.into_refused_call(&error).ok_or(error)
}

fn refuse_unread(exchange: &Exchange, error: RpcError) -> Response {
    refuse(exchange, if error.is_overload() { Outcome::Overloaded } else { Outcome::Invalid }, error)
}

/// Refuses a POST whose body was not understood. Unless its headers rule that out, it is audited as a call.
fn refuse(exchange: &Exchange, outcome: Outcome, error: RpcError) -> Response {
    if may_be_call(exchange) {
        exchange.context.record(exchange.header(&mirror::NAME)).outcome = outcome;
    }
    error.into()
}

/// Refuses a POST from someone who has not been let in.
pub(super) fn refuse_stranger(exchange: &Exchange, outcome: Outcome, error: RpcError) -> Response {
    if may_be_call(exchange) {
        let mut record = exchange.context.record(exchange.header(&mirror::NAME));
        record.outcome = outcome;
        record.is_by_stranger = true;
    } else {
        audit_refused_request(exchange, outcome, &error);
    }
    error.into()
}

/// Whoever tries a good token on another tenant's server seldom gets as far as a call.
fn audit_refused_request(exchange: &Exchange, outcome: Outcome, error: &RpcError) {
    let context = &exchange.context;
    if context.caller.is_some() {
        let event = context.event(Action::Request).outcome(outcome).with("method", exchange.header(&mirror::METHOD));
        context.gateway.telemetry.audit_event(event.with("reason", error.to_string()));
    }
}

fn may_be_call(exchange: &Exchange) -> bool {
    match exchange.header(&mirror::METHOD) {
        Some(method) => method == "tools/call",
        // A client's first request has no token and no version yet. It is how the client finds the issuer.
        None => {
            exchange.header(&AUTHORIZATION).is_some()
                || exchange.header(&mirror::VERSION).is_some()
                || exchange.context.server.profile.guard.is_none()
        }
    }
}
