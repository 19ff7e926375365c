//! The origin of a web page, a browser extension or an app's web view.

use schemars::JsonSchema;
use serde::Deserialize;
use toolgate_core::settings::ConfigError;
use url::Url;

/// A scheme, a host and perhaps a port, as a browser sends them in `Origin`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct BrowserOrigin(pub String);

impl TryFrom<String> for BrowserOrigin {
    type Error = ConfigError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.contains("${") {
            return Err(ConfigError::new("variables are not expanded; write the origin out"));
        }
        if text.contains('*') {
            return Err(ConfigError::new("an origin has no wildcard; list each one"));
        }
        let Some(url) = Url::parse(&text).ok().filter(Url::has_host) else {
            return Err(ConfigError::new("this is not an origin; write it as in https://app.example.com"));
        };
        // `Url::origin` knows only the web's own schemes.
        let mut origin = format!("{}://{}", url.scheme(), url.host_str().unwrap_or_default());
        if let Some(port) = url.port() {
            origin += &format!(":{port}");
        }
        if url.as_str().trim_end_matches('/') != origin {
            return Err(ConfigError::new("an origin is only a scheme, a host and a port"));
        }
        Ok(Self(origin))
    }
}
