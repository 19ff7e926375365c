//! A server's URL: Streamable HTTP, for both eras.

use http::header::AUTHORIZATION;
use http::{Method, Request};
use hyper::body::Incoming;

use super::authenticate::authenticate;
use super::body::{self, Response};
use super::head::{self, Endpoint};
use super::{legacy_sse, sessions, stream};
use crate::call::CallContext;
use crate::mcp::{self, Exchange, RpcError, mirror};
use crate::telemetry::Outcome;

/// `context` has no caller yet.
pub async fn respond(context: CallContext, endpoint: Endpoint, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    let mut exchange = Exchange::new(context);
    let checked = match authenticate(&exchange.context, &head).await {
        Ok(caller) => {
            exchange.context.caller = caller;
            let checked = head::check(endpoint, &head.method, &head.headers, &exchange.context.server.profile);
            checked.map_err(|error| (Outcome::Invalid, error))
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
    let bytes = match body::read(body, limits).await {
        Ok(bytes) => bytes,
        Err(error) => return refuse(&exchange, Outcome::Invalid, error),
    };

    // The futures of sessions are boxed, so that a stateless request's stays small.
    let answered = match (endpoint, exchange.context.server.profile.sessions) {
        (Endpoint::SseEvents, Some(config)) => Box::pin(legacy_sse::open(exchange.context, &config)).await,
        (Endpoint::SseMessages, Some(config)) => {
            let incoming = mcp::parse(&bytes, limits.json_depth);
            Box::pin(legacy_sse::post(exchange, &head.uri, incoming, &config)).await
        }
        (_, Some(config)) if head.method == Method::GET => Box::pin(sessions::listen(exchange, &config)).await,
        (_, Some(config)) if head.method == Method::DELETE => Box::pin(sessions::end(&exchange, &config)).await,
        (_, config) => {
            let incoming = match mcp::parse(&bytes, limits.json_depth) {
                Ok(incoming) => incoming,
                Err(error) => return refuse(&exchange, Outcome::Invalid, error),
            };
            // A listener must not keep the connection's buffer.
            drop(bytes);
            match config {
                Some(config) => Box::pin(sessions::post(exchange, incoming, &config)).await,
                None => return stream::respond(exchange, incoming).await,
            }
        }
    };
    answered.unwrap_or_else(Response::from)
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
