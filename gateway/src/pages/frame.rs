//! The frame around every page: the gateway's name and logo, and the headers that protect it.

use askama::Template;
use http::header::{CONTENT_SECURITY_POLICY, X_FRAME_OPTIONS};
use http::{HeaderValue, StatusCode};

use super::reply::{Reply, reply};
use crate::state::Settings;

/// There is no `form-action`: browsers apply it to the redirects that follow a form, which lead to other sites.
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    name: &'a str,
    has_logo: bool,
    root: &'a str,
    title: &'a str,
    content: String,
}

pub fn page(settings: &Settings, status: StatusCode, title: &str, content: &impl Template) -> Reply {
    let (name, has_logo) = (&settings.branding.name, settings.branding.logo.is_some());
    let root = root_path(settings);
    let html = content.render().and_then(|content| Frame { name, has_logo, root, title, content }.render());
    let Ok(html) = html else { return reply(StatusCode::INTERNAL_SERVER_ERROR, "text/plain", "The page failed\n") };
    let mut reply = reply(status, "text/html; charset=utf-8", html);
    reply.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    reply.headers_mut().insert(X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    reply
}

/// The path of `public_url`, which is empty or begins with a slash.
pub fn root_path(settings: &Settings) -> &str {
    let url = &settings.public_url;
    url.match_indices('/').nth(2).map_or("", |(start, _)| &url[start..])
}
