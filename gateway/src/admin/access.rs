//! Who may use the console.

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::{HeaderMap, HeaderValue, Request, StatusCode};

use crate::identity::{Check, Guard, VerifiedTokens, bearer_token};
use crate::mcp::RpcError;
use crate::transport::http::names_host;

/// By the realm, the page tells a refusal of its own token from that of a caller's in a tried call.
const CHALLENGE: &str = r#"Bearer realm="toolgate console""#;

/// Without a token to prove it, a request must show that it comes from this machine and from no other page.
pub fn check_local<B>(request: &Request<B>) -> Result<(), RpcError> {
    let headers = request.headers();
    let is_own_page = |origin: &HeaderValue| match (origin.to_str(), headers.get(HOST)) {
        (Ok(origin), Some(own_host)) => origin.split_once("://").is_some_and(|(_, host)| own_host == host),
        _ => false,
    };
    if names_host(request, None) && headers.get_all(ORIGIN).iter().all(is_own_page) {
        return Ok(());
    }
    Err(RpcError::http(StatusCode::FORBIDDEN, "The console answers only its own page, on a loopback host"))
}

pub async fn check_token(headers: &HeaderMap, guard: &Guard, tokens: &VerifiedTokens) -> Result<(), RpcError> {
    let refuse = |status, message: &str| RpcError::http(status, message).with_challenge(CHALLENGE);
    let Some(token) = headers.get(AUTHORIZATION).and_then(bearer_token) else {
        return Err(refuse(StatusCode::UNAUTHORIZED, "The console needs a token"));
    };
    let Err(rejection) = guard.admit(token, tokens).await else { return Ok(()) };
    tracing::debug!("a token for the console was refused: {}", rejection.detail);
    Err(match rejection.check {
        Check::IssuerReachable => {
            RpcError::http(StatusCode::SERVICE_UNAVAILABLE, rejection.check.caller_message()).with_retry_of(&rejection)
        }
        Check::Claims => refuse(StatusCode::FORBIDDEN, "The token lacks the claims that the console asks for"),
        Check::Block => refuse(StatusCode::FORBIDDEN, Check::Block.caller_message()),
        Check::Audience => refuse(StatusCode::UNAUTHORIZED, "The token is not meant for the console"),
        check => refuse(StatusCode::UNAUTHORIZED, check.caller_message()),
    })
}
