//! Times for people, whose time zone a page without scripts does not know.

use toolgate_core::caller::now;

/// How long ago `time` was, which is in seconds since 1970.
pub(super) fn ago(time: u64) -> String {
    let elapsed = now().saturating_sub(time);
    let units = [(24 * 3600, "day"), (3600, "hour"), (60, "minute")];
    match units.into_iter().map(|(seconds, unit)| (elapsed / seconds, unit)).find(|(count, _)| *count > 0) {
        None => "just now".to_owned(),
        Some((1, unit)) => format!("1 {unit} ago"),
        Some((count, unit)) => format!("{count} {unit}s ago"),
    }
}
