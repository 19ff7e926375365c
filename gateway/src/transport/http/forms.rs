//! Handing a request, with its small body, to the authorization server, a page or the registry.

use std::net::IpAddr;

use http::Request;
use hyper::body::Incoming;
use toolgate_core::settings::Size;

use super::body::{Response, read_unreserved};
use crate::config::Limits;
use crate::pages;

/// Anyone may send one, and no memory is reserved for it. An assertion with many claims fits.
const MAX_FORM: Size = Size(48 << 10);

pub(super) async fn respond<F: Future<Output = pages::Reply>>(
    request: Request<Incoming>,
    peer: IpAddr,
    limits: Limits,
    answer: impl FnOnce(pages::Request) -> F,
) -> Response {
    let (mut head, body) = request.into_parts();
    head.extensions.insert(peer);
    match read_unreserved(body, &Limits { request_body: MAX_FORM, ..limits }).await {
        Ok(body) => answer(Request::from_parts(head, body)).await.map(Into::into),
        Err(error) => error.into(),
    }
}
