//! The form of scopes, and the ones that a client is told to ask for.

use toolgate_core::settings::ConfigError;

/// Scopes from a spec or a token are added to a challenge up to this length. nginx takes 4 KiB of headers by default.
pub const MAX_SCOPE_BYTES: usize = 2048;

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

/// Adds those of `more` that belong in a challenge and are not there yet. Returns whether there was room for them all.
pub fn add_scopes<'a>(scopes: &mut Vec<String>, more: impl IntoIterator<Item = &'a String>) -> bool {
    let mut bytes: usize = scopes.iter().map(|scope| scope.len() + 1).sum();
    for scope in more {
        if !is_valid(scope) || scope == "offline_access" || scopes.contains(scope) {
            continue;
        }
        bytes += scope.len() + 1;
        if bytes > MAX_SCOPE_BYTES {
            return false;
        }
        scopes.push(scope.clone());
    }
    true
}

/// What a client should ask for to get the scopes `needed`. Its new token replaces the old one, so that includes those
/// `held`.
pub fn step_up_scopes(advertised: &[String], needed: &[String], held: &[String]) -> Vec<String> {
    let mut scopes = Vec::new();
    for scope in needed.iter().filter(|scope| is_valid(scope)) {
        let name = advertised_name(advertised, scope).unwrap_or(scope);
        if !scopes.contains(name) {
            scopes.push(name.clone());
        }
    }
    // An issuer that wants full names would take a short one for another API's, and refuse the whole request.
    let is_short = |scope: &String| advertised_name(advertised, scope).is_some_and(|name| name != scope);
    if needed.iter().chain(held).any(is_short) {
        add_scopes(&mut scopes, held.iter().filter_map(|scope| advertised_name(advertised, scope)));
    } else {
        add_scopes(&mut scopes, held);
    }
    scopes
}

/// Entra ID is asked for `api://orders/Orders.Read`, and writes `Orders.Read` in the token.
fn advertised_name<'a>(advertised: &'a [String], scope: &str) -> Option<&'a String> {
    let is_full_name = |name: &&String| name.strip_suffix(scope).is_some_and(|prefix| prefix.ends_with('/'));
    advertised.iter().find(|name| *name == scope).or_else(|| advertised.iter().find(is_full_name))
}

fn is_valid(scope: &str) -> bool {
    !scope.is_empty() && scope.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"' && byte != b'\\')
}
