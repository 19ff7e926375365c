//! Times for people, whose time zone is not known. Each `time` is in seconds since 1970.

use toolgate_core::caller::now;

pub fn ago(time: u64) -> String {
    length(now().saturating_sub(time)).map_or_else(|| "just now".to_owned(), |length| format!("{length} ago"))
}

pub fn within(time: u64) -> String {
    format!("in {}", length(time.saturating_sub(now())).as_deref().unwrap_or("under a minute"))
}

pub fn in_utc(time: u64) -> String {
    let time = jiff::Timestamp::from_second(time.cast_signed()).unwrap_or_default();
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// In its largest whole unit. `None` under a minute.
fn length(seconds: u64) -> Option<String> {
    let units = [(24 * 3600, "day"), (3600, "hour"), (60, "minute")];
    let (count, unit) = units.into_iter().map(|(size, unit)| (seconds / size, unit)).find(|(count, _)| *count > 0)?;
    Some(format!("{count} {unit}{}", if count == 1 { "" } else { "s" }))
}
