//! The scopes that a server tells clients to ask for.

use toolgate_core::settings::ConfigError;

use super::profile::Profile;
use super::source::ServedSource;
use crate::identity::{MAX_SCOPE_BYTES, add_scopes};
use crate::policy::SpecScopes;

/// Those of `advertised_scopes`. By default they are those of the rules, and enough for each tool under
/// `scopes_from_spec`.
pub(super) fn advertised_scopes(
    profile: &Profile,
    sources: &[ServedSource],
    warnings: &mut Vec<ConfigError>,
) -> Vec<String> {
    let Some(guard) = &profile.guard else { return Vec::new() };
    let mut scopes = guard.scopes().to_vec();
    if guard.states_scopes() {
        return scopes;
    }
    let sources = sources.iter().filter(|source| source.spec_scopes == SpecScopes::Required);
    let mut choices: Vec<&[Vec<String>]> =
        sources.flat_map(|source| source.view.catalogue.by_security()).map(|(alternatives, _)| alternatives).collect();
    // What a tool needs in any case may spare another tool its scopes. The order is also the same on every replica.
    choices.sort_unstable_by_key(|alternatives| (alternatives.len(), *alternatives));
    for alternatives in choices {
        let count_missing = |needed: &&Vec<String>| needed.iter().filter(|scope| !scopes.contains(scope)).count();
        let Some(nearest) = alternatives.iter().min_by_key(count_missing) else { continue };
        if !add_scopes(&mut scopes, nearest) {
            let message = format!(
                "the spec's scopes take over {MAX_SCOPE_BYTES} bytes, so clients are told of only some, and will not see \
                 every tool; list those that they need in `advertised_scopes`"
            );
            warnings.push(ConfigError::new(message).at("auth"));
            break;
        }
    }
    scopes
}
