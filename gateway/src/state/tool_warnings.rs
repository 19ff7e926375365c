//! Telling the operator of the served tools that cannot work, by the names that they are served under.

use indexmap::IndexMap;
use toolgate_core::Handler;
use toolgate_core::settings::ConfigError;

use crate::catalogue::Catalogue;

/// Each server keeps its own warnings, so their number and their length have a bound.
const MAX_WARNINGS: usize = 32;
const MAX_NAMED: usize = 20;

/// One warning for each cause.
pub(super) fn of(handler: &dyn Handler, catalogue: &Catalogue) -> Vec<ConfigError> {
    // A tool's position in a catalogue is its index in its handler's set.
    let found = handler.tool_warnings(&|index| catalogue.served_positions().contains(index));
    let mut by_message = IndexMap::<&str, Vec<usize>>::new();
    for warning in &found {
        by_message.entry(&warning.message).or_default().push(warning.index);
    }
    let mut warnings = Vec::new();
    for (message, positions) in by_message.iter().take(MAX_WARNINGS) {
        warnings.push(ConfigError::new(format!("{}: {message}", names(catalogue, positions))));
    }
    let others: Vec<usize> = by_message.into_values().skip(MAX_WARNINGS).flatten().collect();
    if !others.is_empty() {
        warnings.push(ConfigError::new(format!("{}: may not work, for further causes", names(catalogue, &others))));
    }
    warnings
}

fn names(catalogue: &Catalogue, positions: &[usize]) -> String {
    let named: Vec<String> = positions.iter().take(MAX_NAMED).map(|position| catalogue.name(*position)).collect();
    match positions.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
