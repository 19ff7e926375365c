//! How operators and models name the fields of a result.

use toolgate_core::json;
use toolgate_core::settings::ConfigError;

const MAX_QUOTED_PATH_BYTES: usize = 100;
const MAX_KEYS: usize = 256;
const MAX_PATH_BYTES: usize = 1024;

/// Keys with dots between them. `*` is any key, and an array stands for each of its items.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldPath(Vec<String>);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("`{text}` is not a path of fields such as `items.user.name`, with whole keys or `*` and no positions")]
pub struct InvalidFieldPath {
    text: String,
}

impl From<InvalidFieldPath> for ConfigError {
    fn from(error: InvalidFieldPath) -> Self {
        Self::new(error.to_string())
    }
}

impl FieldPath {
    /// Refuses the syntax of other tools, which would match nothing and so remove nothing.
    pub fn parse(text: &str) -> Result<Self, InvalidFieldPath> {
        let invalid = || InvalidFieldPath { text: json::excerpt(text, MAX_QUOTED_PATH_BYTES).into_owned() };
        if text.len() > MAX_PATH_BYTES {
            return Err(invalid());
        }
        // People also write `items.id` as `$.items[*].id` and as `.items[].id`.
        let without_arrays = text.replace("[]", "").replace("[*]", "");
        let dotted = without_arrays.strip_prefix("$.").unwrap_or(&without_arrays).trim_start_matches('.');
        let keys: Vec<String> = dotted.split('.').take(MAX_KEYS + 1).map(|key| key.trim().to_owned()).collect();
        if text.starts_with('/') || keys.len() > MAX_KEYS || !keys.iter().all(|key| is_valid_key(key)) {
            return Err(invalid());
        }
        Ok(Self(keys))
    }

    pub fn keys(&self) -> &[String] {
        &self.0
    }
}

fn is_valid_key(key: &str) -> bool {
    key == "*" || (!key.is_empty() && !key.contains(['*', '[', ',']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn syntax_that_would_match_nothing_is_refused() {
        for text in ["", "a..b", "**.email", "*_url", "items[0].id", "/user/email", "id,name", &"a.a".repeat(400)] {
            assert!(FieldPath::parse(text).is_err(), "{text}");
        }
        assert_eq!(FieldPath::parse("$.items[*].id"), FieldPath::parse("items.id"));
    }
}
