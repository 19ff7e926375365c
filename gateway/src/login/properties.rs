//! What holds for any input to the parsers of sign-in. The targets in `tests/fuzz` call these, and state them.

use toolgate_core::crypto::{digest, hex};
use url::Url;

pub use super::clients::properties::{client_document, client_id, redirect_uri};
use super::sign_in::{Kind, derive_token, parse_token};
use super::target::id_in;
use crate::pages::Params;

const PUBLIC_URL: &str = "https://mcp.example/base";

/// The input is a query or a form.
pub fn parameters(input: &[u8]) {
    let pairs: Vec<_> = form_urlencoded::parse(input).filter(|(_, value)| !value.is_empty()).collect();
    match Params::parse(input) {
        Ok(params) => assert!(pairs.iter().all(|(name, value)| params.get(name) == Some(value))),
        Err(_) => assert!(pairs.iter().any(|one| pairs.iter().any(|other| one.0 == other.0 && one.1 != other.1))),
    }
}

/// The input is a code or a refresh token. It is also the secret of a sign-in.
pub fn sign_in_token(input: &str) {
    if let Some((_, generation)) = parse_token(Kind::Code, input) {
        assert!(generation == 0 && parse_token(Kind::RefreshToken, input).is_none());
    }
    if let Some((id, generation)) = parse_token(Kind::RefreshToken, input) {
        assert!(generation > 0 && id.len() == 32 && u128::from_str_radix(id, 16).is_ok());
    }

    let (id, generation) = (hex(&digest(&[input.as_bytes()])[..16]), input.len() as u64);
    let (kind, other) =
        if generation == 0 { (Kind::Code, Kind::RefreshToken) } else { (Kind::RefreshToken, Kind::Code) };
    let token = derive_token(kind, &id, generation, input);
    assert_eq!((parse_token(kind, &token), parse_token(other, &token)), (Some((id.as_str(), generation)), None));
    assert_ne!(token, derive_token(kind, &id, generation, &format!("{input}!")));
}

/// The input is a `resource` for the gateway at `https://mcp.example/base`.
pub fn resource(input: &str) {
    let Some(id) = id_in(PUBLIC_URL, input) else { return };
    assert!(Url::parse(input).is_ok_and(|url| url.origin().ascii_serialization() == "https://mcp.example"), "{input}");
    let path = &input[PUBLIC_URL.len()..];
    let is_a_servers = ["", "/", "/sse"].iter().any(|suffix| path == format!("/server/{id}{suffix}"));
    assert!(if id.contains('/') { path == "/console" } else { is_a_servers }, "{input}");
}

#[cfg(test)]
mod tests {
    use super::*;

    const PIECES: [&str; 24] = [
        "/", ":", "@", "#", "?", "\\", ".", "..", "%2e", "%", "&", "=", "_", "+", "0", "80", " ", "\n", "\t", "\"",
        "é", "\u{200b}", "\u{202e}", "/sse",
    ];

    /// Checks `property` on `seed` with a few pieces put in, and a few characters taken out.
    fn holds_around(seed: &str, property: impl Fn(&str)) {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut input: Vec<char> = seed.chars().collect();
            for _ in 0..random.usize(..4) {
                let start = random.usize(..=input.len());
                let end = input.len().min(start + random.usize(..3));
                let piece = if random.bool() { PIECES[random.usize(..PIECES.len())] } else { "" };
                input.splice(start..end, piece.chars());
            }
            property(&String::from_iter(input));
        }
    }

    #[test]
    fn a_parameter_has_one_value() {
        holds_around("a=1&b=%32&a=1&b=2&c=", |input| parameters(input.as_bytes()));
    }

    #[test]
    fn a_client_id_is_read_as_it_was_written() {
        holds_around("https://app.example/a/client.json", client_id);
        holds_around("My \u{200b} agent\nhttp://localhost:80/callback", client_id);
    }

    #[test]
    fn a_document_speaks_only_for_its_own_url() {
        holds_around(
            r#"{"client_id":"https://app.example/client.json","client_name":"A \u200b  long\nname"}"#,
            client_document,
        );
    }

    #[test]
    fn matching_redirect_uris_differ_only_in_a_loopback_port() {
        holds_around("http://localhost/a\nhttp://localhost:80/a", redirect_uri);
        holds_around("http://[::1]:1\nhttp://[::1]:2/", redirect_uri);
    }

    #[test]
    fn a_code_is_never_a_refresh_token() {
        sign_in_token("");
        holds_around("tg_ac_0123456789abcdef0123456789abcdef_0_ab", sign_in_token);
        holds_around("tg_rt_0123456789abcdef0123456789abcdef_10_ab", sign_in_token);
    }

    #[test]
    fn a_resource_is_one_url_of_this_gateway() {
        holds_around("https://mcp.example/base/server/a", resource);
        holds_around("https://mcp.example/base/console", resource);
    }
}
