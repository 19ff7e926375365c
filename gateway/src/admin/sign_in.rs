//! What the page needs in order to sign in as a client of the gateway's authorization server.

use http::HeaderValue;
use serde_json::{Value, json};
use url::Url;

use crate::identity::Guard;
use crate::state::Settings;

pub const PATH: &str = "/sign-in.json";

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; base-uri 'none'; \
    form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'; \
    connect-src 'self'";

/// A `login` is null where a token has to be pasted, and `management` where that API is off.
pub fn describe(settings: &Settings) -> Value {
    let url = &settings.public_url;
    let login = |guard: &Guard| {
        guard.login().map(|_| json!({"issuer": url, "resource": format!("{url}{}", guard.server().id)}))
    };
    let management = settings.management.as_ref().map(|guard| json!({"login": login(guard)}));
    json!({"login": settings.console.as_ref().and_then(login), "management": management})
}

/// The content security policy. With sign-in, the page may also reach the three endpoints that a client posts to.
pub fn policy(settings: &Settings) -> HeaderValue {
    let mut policy = POLICY.to_owned();
    if let Some(issuer) = issuer(settings) {
        for url in ["register", "token", "revoke"].iter().flat_map(|name| Url::parse(&format!("{issuer}/{name}"))) {
            // These two would end the directive.
            policy += &format!(" {}", url.as_str().replace(';', "%3B").replace(',', "%2C"));
        }
    }
    HeaderValue::try_from(policy).unwrap_or(HeaderValue::from_static(POLICY))
}

fn issuer(settings: &Settings) -> Option<&str> {
    settings.console.iter().chain(&settings.management).find_map(Guard::login)?;
    Some(&settings.public_url)
}
