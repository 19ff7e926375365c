//! The gateway's cookies.

use cookie::SameSite;
use http::HeaderValue;
use http::header::{COOKIE, SET_COOKIE};

use super::reply::{Reply, Request};
use crate::state::Settings;

/// One cookie, which lasts until the browser is closed.
pub struct Cookie {
    name: String,
    is_secure: bool,
}

impl Cookie {
    pub fn named(name: &str, settings: &Settings) -> Self {
        // Only loopback has no TLS, and there Safari would drop a `Secure` cookie.
        let is_secure = settings.public_url.starts_with("https://");
        // The prefix keeps a sibling domain from setting it.
        Self { name: if is_secure { format!("__Host-{name}") } else { name.to_owned() }, is_secure }
    }

    pub fn read(&self, request: &Request) -> Option<String> {
        let headers = request.headers().get_all(COOKIE).into_iter();
        let texts = headers.map(|header| String::from_utf8_lossy(header.as_bytes()));
        let own = texts.flat_map(cookie::Cookie::split_parse).flatten().find(|cookie| cookie.name() == self.name)?;
        Some(own.value().to_owned())
    }

    pub fn set(&self, value: &str, reply: &mut Reply) {
        let cookie = cookie::Cookie::build((&self.name, value)).path("/").http_only(true).secure(self.is_secure);
        // `Strict` would leave it out when the provider sends the browser back.
        if let Ok(header) = HeaderValue::try_from(cookie.same_site(SameSite::Lax).to_string()) {
            reply.headers_mut().append(SET_COOKIE, header);
        }
    }
}
