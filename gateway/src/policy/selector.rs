//! The checks of a selector that need no tools.

use toolgate_core::settings::{ConfigError, did_you_mean};

use crate::catalogue::{COMMON_METHODS, SelectorKey};
use crate::config::Selector;

/// Refuses an empty list, a mistyped method and a source that the server does not have.
pub fn check_selector(selector: &Selector, source_names: &[&str]) -> Result<(), ConfigError> {
    for key in SelectorKey::ALL {
        if let Some([]) = key.get(selector) {
            return Err(
                ConfigError::new("an empty list matches no tool; give it a value, or remove it").at(key.as_str())
            );
        }
    }
    for method in selector.methods.as_deref().unwrap_or_default() {
        if let Some(meant) = correct_method(method) {
            return Err(ConfigError::new(format!("`{method}` is not a method. Did you mean `{meant}`?")).at("methods"));
        }
    }
    for name in selector.sources.as_deref().unwrap_or_default() {
        if !source_names.contains(&name.as_str()) {
            let hint = did_you_mean(name, source_names.iter().copied());
            return Err(ConfigError::new(format!("no source has the `name` `{name}`.{hint}")).at("sources"));
        }
    }
    Ok(())
}

/// OpenAPI 3.2 allows any method, so only a word that is one typo away from a common method is taken for an error.
fn correct_method(method: &str) -> Option<&'static str> {
    let method = method.to_uppercase();
    if COMMON_METHODS.contains(&method.as_str()) {
        return None;
    }
    COMMON_METHODS.into_iter().filter(|common| strsim::damerau_levenshtein(&method, common) == 1).min()
}
