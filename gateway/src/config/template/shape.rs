//! What a value must be in one place.

use http::HeaderValue;
use serde_json::{Value, json};
use toolgate_core::json;
use toolgate_core::settings::{ConfigError, Period, Size};

use crate::config::values::Setting;

/// Those that admit less come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Url,
    Period,
    Size,
    Count,
    Flag,
    Texts,
    /// A secret of any lines, such as a key.
    Pem,
    Secret,
    /// One line of text, or a secret.
    Header,
    Text,
    Scalar,
    /// A scalar, or a list of them.
    Claim,
    Any,
}

impl Shape {
    pub fn check(self, setting: &Setting) -> Result<(), ConfigError> {
        let is_line = |text: &str| HeaderValue::from_str(text).is_ok();
        let value = match setting {
            Setting::Data(value) => value,
            Setting::SecretText(text) if self != Self::Pem && !is_line(text.trim()) => {
                return Err(ConfigError::new("the secret has a line break or another control character"));
            }
            Setting::SecretText(_) | Setting::SecretAt(_) => return Ok(()),
        };
        let text = || value.as_str().unwrap_or_default().to_owned();
        let is_scalar = |value: &Value| value.is_string() || value.is_number() || value.is_boolean();
        let is_list_of = |test: fn(&Value) -> bool| value.as_array().is_some_and(|items| items.iter().all(test));
        let (fits, wanted) = match self {
            // A URL has been checked against its hosts, and a secret is not data.
            Self::Any | Self::Url | Self::Secret | Self::Pem => return Ok(()),
            Self::Period => (Period::try_from(text()).is_ok_and(|period| !period.0.is_zero()), "a time, as in 30s"),
            Self::Size => (Size::try_from(text()).is_ok(), "a size, as in 64KiB"),
            Self::Count => {
                (value.as_u64().is_some_and(|count| (1..=u32::MAX.into()).contains(&count)), "a whole number from 1")
            }
            Self::Flag => (value.is_boolean(), "true or false"),
            Self::Texts => (is_list_of(Value::is_string), "a list of texts"),
            Self::Header => (value.as_str().is_some_and(is_line), "one line of text"),
            Self::Text => (value.is_string(), "text"),
            Self::Scalar => (is_scalar(value), "text, a number or a boolean"),
            Self::Claim => (
                is_scalar(value) || (is_list_of(is_scalar) && !json::items(value).is_empty()),
                "text, a number, a boolean or a list of them",
            ),
        };
        if fits { Ok(()) } else { Err(ConfigError::new(format!("give {wanted}"))) }
    }

    /// Each `seed` gives another value.
    pub fn example(self, seed: usize) -> Value {
        let number = 1001 + seed;
        match self {
            Self::Url => format!("https://example{seed}.invalid").into(),
            Self::Period => format!("{number}s").into(),
            Self::Size => format!("{number}KiB").into(),
            Self::Count => number.into(),
            Self::Flag => true.into(),
            Self::Texts => json!([format!("example{seed}")]),
            _ => format!("example{seed}").into(),
        }
    }
}
