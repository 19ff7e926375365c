//! The keys of a selector, and finding its values that match no tool.

use toolgate_core::Tool;
use toolgate_core::settings::{ConfigError, did_you_mean};

use crate::config::Selector;

pub const COMMON_METHODS: [&str; 9] = ["GET", "PUT", "POST", "HEAD", "PATCH", "DELETE", "OPTIONS", "QUERY", "TRACE"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SelectorKey {
    Names,
    Sources,
    Tags,
    Methods,
    Paths,
}

impl SelectorKey {
    pub const ALL: [Self; 5] = [Self::Names, Self::Sources, Self::Tags, Self::Methods, Self::Paths];

    /// The key as the configuration writes it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Names => "names",
            Self::Sources => "sources",
            Self::Tags => "tags",
            Self::Methods => "methods",
            Self::Paths => "paths",
        }
    }

    /// Returns `None` if `selector` does not have this key.
    pub fn get(self, selector: &Selector) -> Option<&[String]> {
        match self {
            Self::Names => selector.names.as_deref(),
            Self::Sources => selector.sources.as_deref(),
            Self::Tags => selector.tags.as_deref(),
            Self::Methods => selector.methods.as_deref(),
            Self::Paths => selector.paths.as_deref(),
        }
    }

    pub fn set(self, selector: &mut Selector, values: Option<Vec<String>>) {
        match self {
            Self::Names => selector.names = values,
            Self::Sources => selector.sources = values,
            Self::Tags => selector.tags = values,
            Self::Methods => selector.methods = values,
            Self::Paths => selector.paths = values,
        }
    }
}

/// An error for each value of `key` for which `has_match` fails, even when it stands alone. `tools` are those to
/// suggest another value from, each with the name under which it is served.
pub fn unmatched_values<'a, I: Iterator<Item = (String, &'a Tool)>>(
    selector: &Selector,
    key: SelectorKey,
    has_match: impl Fn(&Selector) -> bool,
    tools: impl Fn() -> I,
) -> Vec<ConfigError> {
    let mut errors = Vec::new();
    for value in key.get(selector).unwrap_or_default() {
        // A list such as `[PUT, PATCH, DELETE]` means all writes, whichever of them an API has.
        let is_common_method =
            key == SelectorKey::Methods && COMMON_METHODS.iter().any(|method| method.eq_ignore_ascii_case(value));
        // The names of sources are checked without tools.
        if is_common_method || key == SelectorKey::Sources {
            continue;
        }
        let mut alone = Selector::default();
        key.set(&mut alone, Some(vec![value.clone()]));
        if !has_match(&alone) {
            if key == SelectorKey::Names
                && let Some((name, _)) = tools().find(|(_, tool)| tool.id == *value)
            {
                errors.push(served_as(value, &name));
                continue;
            }
            let hint = did_you_mean(value, suggestions(key, tools()).iter().map(String::as_str));
            errors.push(ConfigError::new(format!("`{value}` matches no tool.{hint}")).at(key.as_str()));
        }
    }
    errors
}

/// The error for a `value` of `names` that means the tool which is served as `name`.
pub(super) fn served_as(value: &str, name: &str) -> ConfigError {
    ConfigError::new(format!("`{value}` matches no tool, because that tool is served as `{name}`")).at("names")
}

/// The values that may be suggested in place of a mistyped value of `key`.
fn suggestions<'a>(key: SelectorKey, tools: impl Iterator<Item = (String, &'a Tool)>) -> Vec<String> {
    match key {
        SelectorKey::Names => tools.map(|(name, _)| name).collect(),
        SelectorKey::Tags => tools.flat_map(|(_, tool)| tool.tags.iter().cloned()).collect(),
        SelectorKey::Sources | SelectorKey::Methods | SelectorKey::Paths => Vec::new(),
    }
}
