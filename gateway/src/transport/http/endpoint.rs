//! A server's URL: Streamable HTTP, for both eras.

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Method, Request};
use hyper::body::Incoming;

use super::authenticate::authenticate;
use super::body::{self, Response};
use super::head::{self, Endpoint};
use super::{legacy_sse, sessions, stream};
use crate::call::{self, CallContext};
use crate::limits::POOL_STEPS;
use crate::mcp::{self, Exchange, RpcError, mirror};
use crate::telemetry::Outcome;

/// A larger body is parsed in the pool, as it could hold up an I/O worker for over a millisecond.
const MAX_INLINE_BYTES: usize = 128 * 1024;

/// `context` has no caller yet.
pub async fn respond(context: CallContext, endpoint: Endpoint, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    let mut exchange = Exchange::new(context);
    let checked = match authenticate(&exchange.context, &head).await {
        Ok(caller) => {
            exchange.context.caller = caller;
            match head::check(endpoint, &head.method, &head.headers, &exchange.context.server.profile) {
                Ok(()) => reserve(&mut exchange.context),
                Err(error) => Err((Outcome::Invalid, error)),
            }
        }
        Err(error) => Err((Outcome::Unauthenticated, error)),
    };
    exchange.legacy = mirror::legacy_revision(&head.headers);
    exchange.headers = Some(head.headers);
    let limits = &exchange.context.settings.limits;
    if let Err((outcome, error)) = checked {
        body::discard(body, limits);
        return if head.method == Method::POST { refuse(&exchange, outcome, error) } else { error.into() };
    }
    let bytes = match body::read(body, limits, exchange.context.reservation.as_ref()).await {
        Ok(bytes) => bytes,
        Err(error) if exchange.context.found_no_room() => return refuse(&exchange, Outcome::Overloaded, error),
        Err(error) => return refuse(&exchange, Outcome::Invalid, error),
    };

    // The futures of sessions are boxed, so that a stateless request's stays small.
    let answered = match (endpoint, exchange.context.server.profile.sessions) {
        (Endpoint::SseEvents, Some(config)) => Box::pin(legacy_sse::open(exchange.context, &config)).await,
        (Endpoint::SseMessages, Some(config)) => {
            let incoming = parse(&exchange.context, bytes).await;
            Box::pin(legacy_sse::post(exchange, &head.uri, incoming, &config)).await
        }
        (_, Some(config)) if head.method == Method::GET => Box::pin(sessions::listen(exchange, &config)).await,
        (_, Some(config)) if head.method == Method::DELETE => Box::pin(sessions::end(&exchange, &config)).await,
        (_, config) => {
            let incoming = match parse(&exchange.context, bytes).await {
                Ok(incoming) => incoming,
                Err(error) => return refuse(&exchange, Outcome::Invalid, error),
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
async fn parse(context: &CallContext, bytes: Bytes) -> Result<mcp::Incoming, RpcError> {
    let max_depth = context.settings.limits.json_depth;
    if bytes.len() <= MAX_INLINE_BYTES {
        return mcp::parse(&bytes, max_depth);
    }
    // A job that has begun outlives its request, and so must what is reserved for it.
    let reservation = context.reservation.clone();
    let work = move || {
        let _reservation = reservation;
        mcp::parse(&bytes, max_depth)
    };
    let job = context.gateway.pool.run(&context.server.profile.id, context.caller(), POOL_STEPS, work);
    Box::pin(job).await?
}

fn reserve(context: &mut CallContext) -> Result<(), (Outcome, RpcError)> {
    let reservation = call::reserve(context).map_err(|error| (Outcome::Overloaded, error.into()))?;
    context.reservation = Some(reservation);
    Ok(())
}

/// Refuses a POST whose body was not understood. Unless its headers rule that out, it is audited as a call.
pub(super) fn refuse(exchange: &Exchange, outcome: Outcome, error: RpcError) -> Response {
    let may_be_call = match exchange.header(&mirror::METHOD) {
        Some(method) => method == "tools/call",
        // A client's first request has no token and no version yet. It is how the client finds the issuer.
        None => {
            exchange.header(&AUTHORIZATION).is_some()
                || exchange.header(&mirror::VERSION).is_some()
                || exchange.context.server.profile.guard.is_none()
        }
    };
    if may_be_call {
        exchange.context.record(exchange.header(&mirror::NAME)).outcome = outcome;
    }
    error.into()
}
