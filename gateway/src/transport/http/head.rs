//! What the head of a request must say: its host, its method and its media types.

use std::net::IpAddr;

use http::header::{ACCEPT, ALLOW, CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderName, Method, Request, StatusCode};
use toolgate_upstream::media;

use crate::mcp::{RpcError, mirror};
use crate::state::Profile;

pub(super) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");

/// Which of a server's URLs a request is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Endpoint {
    Streamable,
    /// The stream of HTTP+SSE.
    SseEvents,
    /// Where HTTP+SSE posts.
    SseMessages,
}

pub(super) fn check(
    endpoint: Endpoint,
    method: &Method,
    headers: &HeaderMap,
    profile: &Profile,
) -> Result<(), RpcError> {
    let has_session =
        || profile.sessions.is_some() && headers.contains_key(SESSION_ID) && mirror::legacy_revision(headers).is_some();
    match (endpoint, method) {
        (Endpoint::SseEvents, &Method::GET) => return Ok(()),
        (Endpoint::SseEvents, _) => return Err(wrong_method("GET")),
        (Endpoint::Streamable, &Method::GET | &Method::DELETE) if has_session() => return Ok(()),
        (_, &Method::POST) => {}
        _ => return Err(wrong_method("POST")),
    }
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if content_type != "application/json" && media::essence(content_type) != "application/json" {
        return Err(RpcError::http(StatusCode::UNSUPPORTED_MEDIA_TYPE, "The body must be application/json"));
    }
    // HTTP+SSE answers on its stream.
    if endpoint != Endpoint::SseMessages
        && !accepts(headers, "application/json")
        && !accepts(headers, "text/event-stream")
    {
        let message = "The client must accept application/json or text/event-stream";
        return Err(RpcError::http(StatusCode::NOT_ACCEPTABLE, message));
    }
    Ok(())
}

fn wrong_method(allowed: &str) -> RpcError {
    RpcError::http(StatusCode::METHOD_NOT_ALLOWED, format!("Use {allowed} here")).with_header(ALLOW, allowed)
}

/// As in RFC 9110, the most specific range that covers `media_type` decides, and a weight of 0 refuses.
pub(super) fn accepts(headers: &HeaderMap, media_type: &str) -> bool {
    match headers.get(ACCEPT) {
        None => return true,
        // What nearly every client sends.
        Some(ranges) if ranges == "application/json, text/event-stream" => return true,
        Some(_) => {}
    }
    let ranges = headers.get_all(ACCEPT).into_iter().flat_map(|value| value.to_str().unwrap_or_default().split(','));
    ranges.filter_map(|range| covering(range, media_type)).max().is_some_and(|range| range.is_accepted)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CoveringRange {
    specificity: u8,
    is_accepted: bool,
}

fn covering(range: &str, media_type: &str) -> Option<CoveringRange> {
    let major = media_type.split('/').next().unwrap_or_default();
    let mut parts = range.split(';').map(str::trim_ascii);
    let specificity = match parts.next()? {
        name if name.eq_ignore_ascii_case(media_type) => 2,
        name if name.strip_suffix("/*").is_some_and(|own| own.eq_ignore_ascii_case(major)) => 1,
        "*/*" => 0,
        _ => return None,
    };
    let weight = parts.find_map(|part| part.strip_prefix(['q', 'Q'])?.strip_prefix('=')?.parse::<f32>().ok());
    Some(CoveringRange { specificity, is_accepted: weight != Some(0.0) })
}

/// Whether the request is addressed to a loopback host, or to `other`.
pub fn names_host<B>(request: &Request<B>, other: Option<&str>) -> bool {
    let authority = match request.uri().authority() {
        Some(authority) => authority.as_str(),
        None => request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default(),
    };
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => authority,
    };
    // The first comparison saves most requests the parsing.
    host == "127.0.0.1"
        || host.eq_ignore_ascii_case("localhost")
        || other.is_some_and(|other| host.eq_ignore_ascii_case(other))
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
