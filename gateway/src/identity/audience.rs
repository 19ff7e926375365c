//! Comparing the audience that a token names with one that a server accepts.

/// The comparison is exact, except that the scheme and host of a URL may be in either case.
pub fn is_same_audience(accepted: &str, named: &str) -> bool {
    if accepted == named {
        return true;
    }
    if !accepted.starts_with("http") || !accepted.eq_ignore_ascii_case(named) {
        return false;
    }
    path_start(accepted).is_some_and(|start| accepted.get(start..) == named.get(start..))
}

/// Returns the offset at which a URL's host ends, or `None` if the text is not a URL.
fn path_start(url: &str) -> Option<usize> {
    let (_, after_scheme) = url.split_once("://")?;
    let host_start = url.len() - after_scheme.len();
    let host_length = after_scheme.find('/').unwrap_or(after_scheme.len());
    Some(host_start + host_length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_scheme_and_host_of_a_url_may_differ_in_case() {
        assert!(is_same_audience("https://example.com/a", "HTTPS://Example.com/a"));
        assert!(is_same_audience("https://example.com", "https://EXAMPLE.com"));
        assert!(!is_same_audience("https://example.com/a", "https://example.com/A"));
        assert!(!is_same_audience("api://orders", "api://Orders"));
        assert!(!is_same_audience("httpbin", "HTTPBIN"));
    }
}
