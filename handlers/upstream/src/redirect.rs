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
    within_origin(&request.url, str::from_utf8(headers.get(LOCATION)?.as_bytes()).ok()?)
}

/// Where `location` leads from the URL `current`, unless that is another origin.
pub(crate) fn within_origin(current: &str, location: &str) -> Option<Url> {
    let current = Url::parse(current).ok()?;
    let mut destination = current.join(location).ok()?;
    // The authority has any user and password in it.
    if destination.scheme() != current.scheme() || destination.authority() != current.authority() {
        return None;
    }
    destination.set_fragment(None);
    Some(destination)
}

/// Gives `request` another URL. A credential in its query goes along.
pub(crate) fn point_at(request: &mut Outgoing, destination: Url) {
    let missing_key = request.query_key.take_if(|pair| !has_parameter(&destination, pair));
    request.url = destination.into();
    if let Some(pair) = missing_key {
        request.add_query_key(pair);
    }
}

/// Points `request` at `destination`. `status` is that of the redirect.
pub(crate) fn follow(request: &mut Outgoing, destination: Url, status: StatusCode) {
    point_at(request, destination);
    request.has_seen_other |= status == StatusCode::SEE_OTHER;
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
