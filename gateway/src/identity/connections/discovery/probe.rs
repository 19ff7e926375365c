//! Having an MCP server state its challenge, by a request without a token.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Method, StatusCode};
use toolgate_core::settings::HttpUrl;
use toolgate_upstream::credential::Identity;
use toolgate_upstream::{Challenge, Effect, Outgoing, Upstream};

const TIMEOUT: Duration = Duration::from_secs(5);
/// Some servers let anyone initialize, and that would also begin a session.
const REQUEST: Bytes = Bytes::from_static(br#"{"jsonrpc":"2.0","id":0,"method":"tools/list"}"#);

/// A server that gives none may still have metadata at the well-known URLs.
pub(super) async fn challenge_of(upstream: &Upstream, url: &HttpUrl, server: &str) -> Challenge {
    let mut post = Outgoing::new(Method::POST, url.0.as_str());
    post.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    post.body = REQUEST;
    // The URL of an HTTP+SSE stream takes only GET.
    for mut request in [post, Outgoing::new(Method::GET, url.0.as_str())] {
        request.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let opening = upstream.open(request, Effect::Read, Identity { server, ..Identity::default() }, None, |_| {});
        let Ok(Ok(reply)) = tokio::time::timeout(TIMEOUT, opening).await else { break };
        match reply.status() {
            StatusCode::UNAUTHORIZED => return Challenge::in_headers(reply.headers()),
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => {}
            _ => break,
        }
    }
    Challenge::default()
}
