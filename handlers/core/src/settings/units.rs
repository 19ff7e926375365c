//! Durations, sizes and URLs, as written in configuration.

use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::error::ConfigError;

/// Periods are bounded so that adding one to a clock cannot overflow.
const MAX_PERIOD: Duration = Duration::from_secs(366 * 24 * 3600);

/// A duration such as `250ms`, `30s` or `5m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Period(pub Duration);

impl Period {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl TryFrom<String> for Period {
    type Error = ConfigError;

    fn try_from(text: String) -> Result<Self, ConfigError> {
        let Ok(duration) = humantime::parse_duration(&text) else {
            let message = format!("`{text}` is not a duration; write a number and a unit, as in 250ms, 30s or 5m");
            return Err(ConfigError::new(message));
        };
        if duration > MAX_PERIOD {
            return Err(ConfigError::new(format!("`{text}` is longer than a year")));
        }
        Ok(Self(duration))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(formatter)
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        period.to_string()
    }
}

/// A number of bytes such as `512KiB` or `8MiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Size(pub usize);

impl Size {
    pub const fn mebibytes(count: usize) -> Self {
        Self(count << 20)
    }
}

impl TryFrom<String> for Size {
    type Error = ConfigError;

    fn try_from(text: String) -> Result<Self, ConfigError> {
        if let Ok(size) = text.parse::<ByteSize>()
            && let Ok(bytes) = u32::try_from(size.as_u64())
            && bytes > 0
        {
            return Ok(Self(bytes as usize));
        }
        Err(ConfigError::new(format!("`{text}` is not a size between 1B and 4GiB; write it as in 512KiB or 8MiB")))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&crate::files::size_text(self.0))
    }
}

impl From<Size> for String {
    fn from(size: Size) -> Self {
        format!("{}B", size.0)
    }
}

/// An http or https URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct HttpUrl(pub Url);

impl TryFrom<String> for HttpUrl {
    type Error = ConfigError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text)
    }
}

impl HttpUrl {
    /// The errors do not repeat the text, which may hold a password.
    fn parse(text: &str) -> Result<Self, ConfigError> {
        if text.contains("${") {
            return Err(ConfigError::new("variables are not expanded; write the URL out"));
        }
        let url = match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => return Err(ConfigError::new("this is not a whole URL; write it as in https://api.example.com/v1")),
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(ConfigError::new("a URL cannot hold a user name or password; give them as a secret"));
        }
        Ok(Self(url))
    }

    /// The URL without a slash at its end, such as the one that parsing gives to an empty path.
    pub fn trimmed(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }
}

impl From<HttpUrl> for String {
    fn from(url: HttpUrl) -> Self {
        url.0.into()
    }
}
