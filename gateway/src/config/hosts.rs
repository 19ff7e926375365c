//! The hosts that a tenant's URL may be on.

use toolgate_core::settings::{At, ConfigError, HttpUrl};
use wildmatch::WildMatch;

pub const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
/// Starts a template's glob whose hosts may be reached without TLS.
const PLAIN_HTTP: &str = "http://";

/// Whether what is sent to `url` is encrypted, or stays on this machine.
pub fn is_secure(url: &HttpUrl) -> bool {
    url.0.scheme() == "https" || LOOPBACK_HOSTS.contains(&url.0.host_str().unwrap_or_default())
}

/// What a glob over hosts is matched with: the URL's host without its port, and with it.
pub fn host_forms(url: &HttpUrl) -> [String; 2] {
    let host = url.0.host_str().unwrap_or_default();
    [host.to_owned(), format!("{host}:{}", url.0.port_or_known_default().unwrap_or_default())]
}

/// Checks a template's `hosts`.
pub(super) fn check_globs(globs: &[String]) -> Result<(), ConfigError> {
    if globs.is_empty() {
        return Err(ConfigError::new("list at least one host"));
    }
    match globs.iter().position(|glob| host_of(glob).is_empty() || host_of(glob).contains('/')) {
        Some(position) => {
            Err(ConfigError::new("write `host` or `host:port`, after `http://` if it needs no TLS")).at(position)
        }
        None => Ok(()),
    }
}

/// Checks a tenant's URL against its template's `hosts`.
pub(super) fn check_url(url: &HttpUrl, globs: &[String]) -> Result<(), ConfigError> {
    let forms = host_forms(url);
    let has_host = |glob: &&String| forms.iter().any(|host| WildMatch::new(host_of(glob)).matches(host));
    let matching: Vec<&String> = globs.iter().filter(has_host).collect();
    if matching.is_empty() {
        return Err(ConfigError::new(format!("the URL is on none of the template's `hosts`: {globs:?}")));
    }
    if !is_secure(url) && !matching.iter().any(|glob| glob.starts_with(PLAIN_HTTP)) {
        return Err(ConfigError::new(
            "secrets would cross the network in clear; use `https://`, or have the template's `hosts` list the host \
             with `http://`",
        ));
    }
    Ok(())
}

fn host_of(glob: &str) -> &str {
    glob.strip_prefix(PLAIN_HTTP).unwrap_or(glob)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_loopback_and_for_hosts_that_are_listed_with_it() {
        let globs = ["*.example.com", "api.test:80", "127.0.0.1", "http://*.svc:8080"].map(String::from);
        let check = |url: &str| check_url(&url.to_owned().try_into().unwrap(), &globs).map_err(|error| error.message);
        for url in ["https://a.example.com", "http://127.0.0.1:81", "http://a.svc:8080", "https://a.svc:8080"] {
            assert_eq!(check(url), Ok(()), "{url}");
        }
        for url in
            ["http://a.example.com", "HTTP://a.example.com:443", "http://api.test", "http://127.0.0.1.example.com"]
        {
            assert!(check(url).unwrap_err().contains("in clear"), "{url}");
        }
        for url in ["http://a.svc", "http://localhost", "https://example.com"] {
            assert!(check(url).unwrap_err().contains("none of"), "{url}");
        }
    }

    #[test]
    fn a_glob_that_no_host_could_match_is_refused() {
        assert!(check_globs(&["*.example.com".into(), "http://*.svc:80".into()]).is_ok());
        for glob in ["", "http://", "https://api.example.com", "api.example.com/v1"] {
            assert!(check_globs(&[glob.into()]).is_err(), "{glob}");
        }
    }
}
