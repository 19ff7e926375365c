//! Handing a request to the authorization server.

use std::sync::Arc;

use http::Request;
use hyper::body::Incoming;
use toolgate_core::settings::Size;

use super::body::{Response, read_unreserved};
use crate::config::Limits;
use crate::login::{AuthorizationServer, Route};

/// Anyone may send one, and no memory is reserved for it. An assertion with many claims fits.
const MAX_FORM: Size = Size(48 << 10);

pub(super) async fn respond(
    server: &Arc<AuthorizationServer>,
    route: Route,
    request: Request<Incoming>,
    limits: Limits,
) -> Response {
    let (head, body) = request.into_parts();
    match read_unreserved(body, &Limits { request_body: MAX_FORM, ..limits }).await {
        Ok(body) => route.respond(server, Request::from_parts(head, body)).await.map(Into::into),
        Err(error) => error.into(),
    }
}
