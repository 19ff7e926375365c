//! Finding the settings of a source that its other settings leave without effect.

use toolgate_core::settings::{ConfigError, HttpUrl, WordOr};
use toolgate_upstream::Tls;
use toolgate_upstream::credential::{CredentialSettings, KeyLocation, UserToken};

use super::documents::DocumentList;
use super::source::SourceConfig;
use super::source_kind::MIN_REFRESH;
use crate::config::Selector;

const NO_HTTPS: &str = "this has no effect, because no URL here begins with `https://`";

impl SourceConfig {
    /// A warning for each.
    pub fn idle_settings(&self) -> Vec<ConfigError> {
        let mut warnings = Vec::new();
        if self.tls.as_ref().is_some_and(|tls| **tls != Tls::default()) && !self.may_use_tls() {
            warnings.push(ConfigError::new(NO_HTTPS).at("tls"));
        }
        // A GraphQL source refuses them where they would be idle.
        if !self.spec_headers.is_empty()
            && self.graphql.is_none()
            && !self.spec_location().is_some_and(|location| location.contains("://"))
        {
            let message = "these have no effect, because they go only to the spec's origin, and the spec has no URL";
            warnings.push(ConfigError::new(message).at("spec_headers"));
        }
        if self.refresh.is_some_and(|refresh| refresh.0 < MIN_REFRESH) {
            let message = format!("this is below the minimum, so {MIN_REFRESH:?} is used");
            warnings.push(ConfigError::new(message).at("refresh"));
        }
        if self.unbound.as_ref().is_some_and(|selector| **selector == Selector::default()) {
            let message = "this selects every tool; if that is meant, write `names: [\"*\"]`";
            warnings.push(ConfigError::new(message).at("unbound"));
        }
        let Some(credential) = &self.credential else { return warnings };
        if let Some(key) = grant_with_idle_tls(credential) {
            warnings.push(ConfigError::new(NO_HTTPS).at("tls").at(key).at("credential"));
        }
        if let Some(header) = header_of(credential)
            && let Some(name) = self.headers.keys().find(|name| name.eq_ignore_ascii_case(header))
        {
            let message = "`credential` sets this header too, and only one of them is sent";
            warnings.push(ConfigError::new(message).at(name).at("headers"));
        }
        warnings
    }

    fn spec_location(&self) -> Option<&str> {
        match &self.openapi {
            Some(WordOr::Word(location)) => Some(location),
            Some(WordOr::Other(_)) | None => None,
        }
    }

    fn may_use_tls(&self) -> bool {
        // Without one, the spec says where the API is.
        let Some(upstream) = self.upstream_url() else { return true };
        // A document from any URL may refer to others.
        let of_graphql = self.operations.iter().chain(&self.schema).flat_map(DocumentList::locations);
        let mut documents =
            self.spec_location().into_iter().chain(self.overlays.iter().map(String::as_str)).chain(of_graphql);
        is_https(upstream)
            || self.proxy.as_ref().is_some_and(|proxy| is_https(&proxy.url))
            || documents.any(|location| location.contains("://"))
    }
}

/// The key of a credential that has `tls` for a token endpoint without it.
fn grant_with_idle_tls(credential: &CredentialSettings) -> Option<&'static str> {
    let (token_url, tls, proxy) = match credential {
        CredentialSettings::UserOAuth(oauth) => (oauth.token_url.as_ref()?, &oauth.tls, &oauth.proxy),
        other => other.token_request().map(|request| (&request.token_url, &request.tls, &request.proxy))?,
    };
    let uses_tls = is_https(token_url) || proxy.as_ref().is_some_and(|proxy| is_https(&proxy.url));
    if *tls == Tls::default() || uses_tls { None } else { Some(credential.kind()) }
}

fn header_of(credential: &CredentialSettings) -> Option<&str> {
    match credential {
        CredentialSettings::ApiKey(key) if key.location == KeyLocation::Header => Some(&key.name),
        CredentialSettings::ApiKey(_) => None,
        CredentialSettings::UserToken(UserToken { header: Some(name), .. }) => Some(name),
        _ => Some("authorization"),
    }
}

fn is_https(url: &HttpUrl) -> bool {
    url.0.scheme() == "https"
}
