//! Requests and replies whose bodies are small enough to be held whole.

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, LOCATION, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, StatusCode};
use serde::Serialize;
use serde_json::Value;

pub type Request = http::Request<Bytes>;
pub type Reply = http::Response<Bytes>;

pub(super) fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Reply::new(body.into());
    *reply.status_mut() = status;
    let headers = [
        (CONTENT_TYPE, content_type),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // Under `no-referrer`, a browser would send its forms with `Origin: null`.
        (REFERRER_POLICY, "same-origin"),
    ];
    reply.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    reply
}

pub fn json_reply(status: StatusCode, value: &Value) -> Reply {
    serialized_reply(status, value)
}

pub fn serialized_reply(status: StatusCode, value: &impl Serialize) -> Reply {
    reply(status, "application/json", serde_json::to_vec(value).unwrap_or_default())
}

/// The status is 303, so that a browser never sends a form on to `url`.
pub fn redirect(url: &str) -> Reply {
    let Ok(location) = HeaderValue::from_str(url) else {
        return reply(StatusCode::INTERNAL_SERVER_ERROR, "text/plain", "The address to go on to is malformed\n");
    };
    let mut reply = reply(StatusCode::SEE_OTHER, "text/plain", "");
    reply.headers_mut().insert(LOCATION, location);
    reply
}
