//! A server's URL: Streamable HTTP, for both eras.

use std::sync::Arc;

use http::header::{ACCEPT, ALLOW, AUTHORIZATION, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, Method, Request, StatusCode};
use hyper::body::Incoming;
use toolgate_core::Caller;
use toolgate_upstream::media;

use super::sessions::{self, SESSION_ID};
use super::{Response, body, stream};
use crate::dispatch::Exchange;
use crate::identity::{Check, bearer_token};
use crate::mcp;
use crate::mcp::{RpcError, mirror};
use crate::state::{Gateway, Profile};
use crate::telemetry::Outcome;

/// Which of a server's URLs a request is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Endpoint {
    Streamable,
    /// The stream of HTTP+SSE.
    Events,
    /// Where HTTP+SSE posts.
    Messages,
}

/// `exchange` has no caller yet.
pub async fn respond(mut exchange: Exchange, endpoint_kind: Endpoint, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    let (profile, limits) = (&exchange.server.profile, &exchange.settings.limits);
    let (caller, refusal) = match authenticate(&exchange.gateway, profile, &head).await {
        Ok(caller) => (
            caller,
            check_head(endpoint_kind, &head.method, &head.headers, profile)
                .err()
                .map(|error| (Outcome::Invalid, error)),
        ),
        Err(error) => (None, Some((Outcome::Unauthenticated, error))),
    };
    let (sessions, is_get) = (profile.sessions, head.method == Method::GET);
    (exchange.caller, exchange.legacy, exchange.headers) =
        (caller, mirror::legacy_revision(&head.headers), Some(head.headers));
    if let Some((outcome, error)) = refusal {
        body::discard(body, limits);
        return if head.method == Method::POST { refuse(&exchange, outcome, error) } else { error.into() };
    }
    let incoming = match body::read(body, limits).await {
        Ok(bytes) if head.method == Method::POST => mcp::parse(&bytes, limits.json_depth),
        Ok(_) => Ok(mcp::Incoming::Batch(Vec::new())),
        Err(error) => return refuse(&exchange, Outcome::Invalid, error),
    };
    let takes_events =
        |exchange: &Exchange| exchange.headers.as_ref().is_some_and(|headers| accepts(headers, "text/event-stream"));
    // The futures of sessions are boxed, so that a stateless request's stays small.
    let answered = match (endpoint_kind, incoming, sessions) {
        (Endpoint::Messages, incoming, Some(config)) => {
            Box::pin(sessions::post_sse(exchange, &head.uri, incoming, &config)).await
        }
        (_, Err(error), _) => return refuse(&exchange, Outcome::Invalid, error),
        (_, Ok(incoming), None) => {
            let may_stream = sessions::needs_stream(&exchange, &incoming) && takes_events(&exchange);
            return stream::respond(exchange, incoming, may_stream).await;
        }
        (Endpoint::Events, _, Some(config)) => Box::pin(sessions::open_sse(exchange, &config)).await,
        (_, _, Some(config)) if head.method != Method::POST => {
            Box::pin(sessions::manage(exchange, &head.method, &config)).await
        }
        (_, Ok(incoming), Some(config)) => {
            let may_stream = takes_events(&exchange);
            Box::pin(sessions::post(exchange, incoming, may_stream, &config)).await
        }
    };
    let mut response = answered.unwrap_or_else(Response::from);
    response.body_mut().is_lasting |= is_get && response.status() == StatusCode::OK;
    response
}

async fn authenticate(gateway: &Gateway, profile: &Profile, head: &Parts) -> Result<Option<Arc<Caller>>, RpcError> {
    let Some(guard) = &profile.guard else { return Ok(None) };
    let challenge = |status, code: Option<&str>, why: &str| {
        RpcError::http(status, why).with_challenge(&profile.challenge(code.map(|code| (code, why)), guard.scopes()))
    };
    let mut stated = head.headers.get_all(AUTHORIZATION).into_iter();
    let Some(token) = stated.next().and_then(bearer_token) else {
        return Err(challenge(StatusCode::UNAUTHORIZED, None, "This server needs a bearer token"));
    };
    let is_in_query = |query: &str| form_urlencoded::parse(query.as_bytes()).any(|(key, _)| key == "access_token");
    if token.is_empty() || stated.next().is_some() || head.uri.query().is_some_and(is_in_query) {
        let cure = "Send one token, in one Authorization header and nowhere else";
        return Err(challenge(StatusCode::BAD_REQUEST, Some("invalid_request"), cure));
    }
    guard.admit(token, &gateway.tokens).await.map(Some).map_err(|rejection| {
        tracing::debug!(server = &*profile.id, "a token was refused: {}", rejection.detail);
        let fault = rejection.check.fault();
        match rejection.check {
            // RFC 6750 wants a challenge here too. It has no error code, since each would make a client sign in again.
            Check::Claims => RpcError::http(StatusCode::FORBIDDEN, fault).with_challenge(&profile.challenge(None, &[])),
            Check::Provider => RpcError::http(StatusCode::SERVICE_UNAVAILABLE, fault).retry_after(5),
            _ => challenge(StatusCode::UNAUTHORIZED, Some("invalid_token"), fault),
        }
    })
}

fn check_head(
    endpoint_kind: Endpoint,
    method: &Method,
    headers: &HeaderMap,
    profile: &Profile,
) -> Result<(), RpcError> {
    let has_session =
        || profile.sessions.is_some() && headers.contains_key(SESSION_ID) && mirror::legacy_revision(headers).is_some();
    let wrong_method = |allowed: &str| {
        RpcError::http(StatusCode::METHOD_NOT_ALLOWED, format!("Use {allowed} here")).with_header(ALLOW, allowed)
    };
    match (endpoint_kind, method) {
        (Endpoint::Events, &Method::GET) => return Ok(()),
        (Endpoint::Events, _) => return Err(wrong_method("GET")),
        (Endpoint::Streamable, &Method::GET | &Method::DELETE) if has_session() => return Ok(()),
        (_, &Method::POST) => {}
        _ => return Err(wrong_method("POST")),
    }
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if content_type != "application/json" && media::essence(content_type) != "application/json" {
        return Err(RpcError::http(StatusCode::UNSUPPORTED_MEDIA_TYPE, "The body must be application/json"));
    }
    match endpoint_kind == Endpoint::Messages || accepts(headers, "application/json") {
        true => Ok(()),
        false => Err(RpcError::http(StatusCode::NOT_ACCEPTABLE, "The client must accept application/json")),
    }
}

/// As in RFC 9110, the most specific range that covers `media_type` decides, and a weight of 0 refuses.
fn accepts(headers: &HeaderMap, media_type: &str) -> bool {
    // What nearly every client sends.
    if headers.get(ACCEPT).is_some_and(|ranges| ranges == "application/json, text/event-stream") {
        return true;
    }
    let major = media_type.split('/').next().unwrap_or_default();
    let verdict = |range: &str| {
        let mut parts = range.split(';').map(str::trim_ascii);
        let specificity = match parts.next()? {
            name if name.eq_ignore_ascii_case(media_type) => 2,
            name if name.strip_suffix("/*").is_some_and(|own| own.eq_ignore_ascii_case(major)) => 1,
            "*/*" => 0,
            _ => return None,
        };
        let weight = parts.find_map(|part| part.strip_prefix(['q', 'Q'])?.strip_prefix('=')?.parse::<f32>().ok());
        Some((specificity, weight != Some(0.0)))
    };
    let ranges = headers.get_all(ACCEPT).into_iter().flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let mut ranges = ranges.peekable();
    ranges.peek().is_none() || ranges.filter_map(verdict).max().is_some_and(|(_, is_wanted)| is_wanted)
}

/// Refuses a POST whose body was not understood. Unless its headers rule that out, it may have been a call.
pub(super) fn refuse(exchange: &Exchange, outcome: Outcome, error: RpcError) -> Response {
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
