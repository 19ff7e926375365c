//! Comparing redirect URIs. They are compared as text, so that no parser's leniency can make two the same.

use url::Url;

use super::well_known;
use crate::identity::login::Login;

const LOOPBACK_ORIGINS: [&str; 3] = ["http://localhost", "http://127.0.0.1", "http://[::1]"];
const MAX_URI_BYTES: usize = 512;

/// Where a code goes, as the consent page puts it.
pub struct Destination {
    pub label: String,
    /// Whether it is a program on the person's computer, which nothing vouches for.
    pub is_local: bool,
}

impl Destination {
    pub fn of(redirect_uri: &str) -> Self {
        let Ok(url) = Url::parse(redirect_uri) else { return Self { label: redirect_uri.to_owned(), is_local: true } };
        if matches!(url.scheme(), "http" | "https") {
            Self { label: url.authority().to_owned(), is_local: without_port(redirect_uri).is_some() }
        } else {
            Self { label: format!("{}://{}", url.scheme(), url.authority()), is_local: true }
        }
    }
}

/// Whether a client that the operator has not listed may have a code sent to `uri`.
pub fn is_allowed(uri: &str, login: &Login) -> bool {
    without_port(uri).is_some() || well_known::is_redirect_uri(uri) || login.redirect_uris.iter().any(|own| own == uri)
}

/// They must be equal, but for the port on loopback (RFC 8252, section 7.3).
pub fn matches(registered: &str, asked: &str) -> bool {
    registered == asked || without_port(registered).is_some_and(|parts| without_port(asked) == Some(parts))
}

/// What stands before and after the port of a loopback URI. `None` for any other.
pub(super) fn without_port(uri: &str) -> Option<(&str, &str)> {
    if uri.len() > MAX_URI_BYTES || !uri.bytes().all(|byte| byte.is_ascii_graphic() && !b"#\\".contains(&byte)) {
        return None;
    }
    let (origin, rest) = LOOPBACK_ORIGINS.into_iter().find_map(|origin| Some((origin, uri.strip_prefix(origin)?)))?;
    let (port, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let is_number = |digits: &str| !digits.starts_with('+') && digits.parse::<u16>().is_ok();
    let is_port = port.is_empty() || port.strip_prefix(':').is_some_and(is_number);
    is_port.then_some((origin, if path.is_empty() { "/" } else { path }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_port_of_a_loopback_uri_may_differ() {
        assert!(matches("http://localhost/callback", "http://localhost:5123/callback"));
        assert!(matches("http://127.0.0.1:33418/", "http://127.0.0.1:1"));
        for asked in [
            "http://127.0.0.1/callback",
            "http://localhost/callback/",
            "http://localhost/callback#x",
            "http://localhost:1@example.com/callback",
            "http://localhost.example.com/callback",
            "http://localhost:1\\@example.com/callback",
            "http://localhost:99999/callback",
            " http://localhost/callback",
        ] {
            assert!(!matches("http://localhost/callback", asked), "{asked}");
        }
        assert!(!matches("https://example.com/callback", "https://example.com:8443/callback"));
    }
}
