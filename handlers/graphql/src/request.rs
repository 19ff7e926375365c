//! A GraphQL request over HTTP.

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Method};
use toolgate_upstream::{Effect, Outgoing};

/// A query is posted too, since not every service takes a GET and a URL has little room.
pub(crate) fn post(url: &str, body: Vec<u8>, effect: Effect) -> Outgoing {
    let mut request = Outgoing { body: body.into(), effect, ..Outgoing::new(Method::POST, url) };
    request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    request.headers.insert(ACCEPT, HeaderValue::from_static("application/graphql-response+json, application/json"));
    request
}
