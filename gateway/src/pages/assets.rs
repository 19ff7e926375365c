//! The style sheet and the logo.

use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY};
use http::{HeaderValue, StatusCode};

use super::reply::{Reply, reply};
use crate::state::Settings;

/// The file at `path`, if there is one.
pub fn asset(settings: &Settings, path: &str) -> Option<Reply> {
    let mut reply = match (path, &settings.branding.logo) {
        ("/assets/page.css", _) => reply(StatusCode::OK, "text/css; charset=utf-8", include_str!("page.css")),
        ("/assets/logo", Some(logo)) => reply(StatusCode::OK, logo.content_type, logo.bytes.clone()),
        _ => return None,
    };
    reply.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("max-age=300"));
    // An SVG that is opened by itself could run a script.
    reply.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    Some(reply)
}
