//! Reading a bearer token from a request.

use http::HeaderValue;

const SCHEME: &[u8] = b"bearer";

/// Returns the token in an `Authorization` header, or `None` if the header has another scheme than `Bearer`.
///
/// The token is empty where the scheme is right but nothing usable follows it.
pub fn bearer_token(header: &HeaderValue) -> Option<&str> {
    let (scheme, rest) = header.as_bytes().split_at_checked(SCHEME.len())?;
    let scheme_ends_there = rest.first().is_none_or(|next| *next == b' ');
    if !scheme.eq_ignore_ascii_case(SCHEME) || !scheme_ends_there {
        return None;
    }
    Some(str::from_utf8(rest).unwrap_or_default().trim_ascii())
}
