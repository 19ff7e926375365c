//! What a service says in `WWW-Authenticate` about the bearer token that it wants (RFC 6750, RFC 9728).

use http::HeaderMap;
use http::header::WWW_AUTHENTICATE;
use http_auth::ChallengeParser;

const MAX_HEADER_BYTES: usize = 8 << 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Challenge {
    pub is_insufficient_scope: bool,
    pub scopes: Vec<String>,
    pub resource_metadata: Option<String>,
}

impl Challenge {
    /// The first `Bearer` challenge. Without one that can be read, it says nothing.
    pub fn in_headers(headers: &HeaderMap) -> Self {
        let values = headers.get_all(WWW_AUTHENTICATE).into_iter().filter(|value| value.len() <= MAX_HEADER_BYTES);
        let texts = values.filter_map(|value| value.to_str().ok());
        let mut challenges = texts.flat_map(|text| ChallengeParser::new(text).map_while(Result::ok));
        let Some(bearer) = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
            return Self::default();
        };
        let parameter = |wanted: &str| {
            let (_, value) = bearer.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
            Some(value.to_unescaped())
        };
        Self {
            is_insufficient_scope: parameter("error").is_some_and(|error| error == "insufficient_scope"),
            scopes: parameter("scope").unwrap_or_default().split_ascii_whitespace().map(str::to_owned).collect(),
            resource_metadata: parameter("resource_metadata"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(values: &[&str]) -> Challenge {
        Challenge::in_headers(&values.iter().map(|value| (WWW_AUTHENTICATE, value.parse().unwrap())).collect())
    }

    #[test]
    fn only_the_parameters_of_the_bearer_challenge_count() {
        let among_others =
            r#"DPoP scope="no", bearer error_description="scope=\"no\"", Scope="a b", error=insufficient_scope"#;
        let expected =
            Challenge { is_insufficient_scope: true, scopes: vec!["a".into(), "b".into()], resource_metadata: None };
        assert_eq!(read(&[r#"Basic realm="unclosed"#, among_others]), expected);
        assert_eq!(read(&[r#"Basic scope="no""#]), Challenge::default());
    }
}
