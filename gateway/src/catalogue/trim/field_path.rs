//! How operators and models name the fields of a result.

use toolgate_core::json;
use toolgate_core::settings::ConfigError;

const MAX_QUOTED_PATH_BYTES: usize = 100;
pub(super) const MAX_PICKED_PATHS: usize = 1000;
const MAX_KEYS: usize = 256;
const MAX_PATH_BYTES: usize = 1024;

/// Keys with dots between them. `*` is any key, and an array stands for each of its items.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldPath(Vec<String>);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum InvalidFieldPath {
    #[error("`{text}` is not a path of fields such as `items.user.name`, with whole keys or `*` and no positions")]
    Syntax { text: String },
    #[error("there are more than {MAX_PICKED_PATHS} paths")]
    TooMany,
}

impl InvalidFieldPath {
    fn of(text: &str) -> Self {
        Self::Syntax { text: json::excerpt(text, MAX_QUOTED_PATH_BYTES).into_owned() }
    }
}

impl From<InvalidFieldPath> for ConfigError {
    fn from(error: InvalidFieldPath) -> Self {
        Self::new(error.to_string())
    }
}

impl FieldPath {
    /// Refuses the syntax of other tools, which would match nothing and so remove nothing.
    pub fn parse(text: &str) -> Result<Self, InvalidFieldPath> {
        let invalid = || InvalidFieldPath::of(text);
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

    /// Also takes the notation in which a result's fields are described: `user{login, email}` is two paths.
    pub fn parse_group(text: &str) -> Result<Vec<Self>, InvalidFieldPath> {
        // A brace after a slash is part of a key, as in `/orders/{id}`.
        if !text.contains(['{', '}']) || text.contains("/{") || text.len() > MAX_PATH_BYTES {
            return Ok(vec![Self::parse(text)?]);
        }
        let paths = expand_braces(text).ok_or_else(|| InvalidFieldPath::of(text))?;
        paths.iter().map(|path| Self::parse(path)).collect()
    }

    pub fn keys(&self) -> &[String] {
        &self.0
    }

    /// The same path inside the member `key`.
    pub(super) fn below(&self, key: &str) -> Self {
        Self([&[key.to_owned()], self.keys()].concat())
    }

    pub(super) fn quoted(&self) -> String {
        format!("`{}`", json::excerpt(&self.0.join("."), MAX_QUOTED_PATH_BYTES))
    }
}

/// Returns `None` if the braces do not pair up, or if a name is missing.
fn expand_braces(text: &str) -> Option<Vec<String>> {
    const MARKS: [char; 3] = ['{', '}', ','];
    let mut paths = Vec::new();
    let mut parents = Vec::new();
    let mut follows_group = false;
    for piece in text.trim().split_inclusive(MARKS) {
        let name = piece.trim_end_matches(MARKS).trim().trim_end_matches("[]");
        if follows_group {
            if !name.is_empty() || piece.ends_with('{') {
                return None;
            }
        } else if piece.ends_with('{') {
            parents.push(name.trim_end_matches('.'));
        } else if name.is_empty() {
            return None;
        } else {
            let last = if matches!(name, "…" | "...") { "*" } else { name };
            let keys: Vec<&str> = parents.iter().copied().filter(|key| !key.is_empty()).chain([last]).collect();
            paths.push(keys.join("."));
        }
        follows_group = piece.ends_with('}');
        if follows_group {
            parents.pop()?;
        }
    }
    if parents.is_empty() { Some(paths) } else { None }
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
