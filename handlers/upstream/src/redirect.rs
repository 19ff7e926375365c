//! Following redirects. Only those within a request's origin are followed, so no credential goes to another host.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, LOCATION};
use http::{HeaderMap, Method, StatusCode};
use url::Url;

use crate::message::Outgoing;

/// Where a reply redirects `request`, if it is a redirect that may be followed.
pub(crate) fn destination(request: &Outgoing, status: StatusCode, headers: &HeaderMap) -> Option<Url> {
    if !matches!(status.as_u16(), 301 | 302 | 303 | 307 | 308) {
        return None;
    }
    let location = str::from_utf8(headers.get(LOCATION)?.as_bytes()).ok()?;
    let current = Url::parse(&request.url).ok()?;
    let mut destination = current.join(location).ok()?;
    if destination.origin() != current.origin() || !destination.username().is_empty() {
        return None;
    }
    destination.set_fragment(None);
    Some(destination)
}

/// Points `request` at `destination`. `status` is that of the redirect.
pub(crate) fn follow(request: &mut Outgoing, destination: Url, status: StatusCode) {
    let missing_key = request.query_key.take_if(|pair| !has_parameter(&destination, pair));
    request.url = destination.into();
    if let Some(pair) = missing_key {
        request.add_query_key(pair);
    }
    if status == StatusCode::SEE_OTHER && request.method != Method::HEAD {
        request.method = Method::GET;
        request.body = Bytes::new();
        request.headers.remove(CONTENT_TYPE);
    }
}

/// Whether `url` has a query parameter with the name in `pair`, which is an encoded `name=value`.
fn has_parameter(url: &Url, pair: &str) -> bool {
    form_urlencoded::parse(pair.as_bytes()).all(|(name, _)| url.query_pairs().any(|(other, _)| other == name))
}
