//! Who may use a console that has no `auth`.

use http::header::{HOST, ORIGIN};
use http::{HeaderValue, Request, StatusCode};

use crate::mcp::RpcError;
use crate::transport::http::names_host;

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
