//! The form of the scopes that a configuration names.

use toolgate_core::settings::ConfigError;

/// Refuses a scope that could not be put into a challenge, or that no token could hold, such as one with a space.
pub fn check_scopes(scopes: &[String]) -> Result<(), ConfigError> {
    for scope in scopes {
        if !is_valid(scope) {
            let message = format!("{scope:?} is not one scope; list each by itself, as in [read, write]");
            return Err(ConfigError::new(message));
        }
    }
    Ok(())
}

fn is_valid(scope: &str) -> bool {
    !scope.is_empty() && scope.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"' && byte != b'\\')
}
