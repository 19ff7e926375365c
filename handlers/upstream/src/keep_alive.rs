//! The `Keep-Alive` header, in which a service says when it closes an idle connection.

use std::time::Duration;

use http::{HeaderMap, HeaderName};

static KEEP_ALIVE: HeaderName = HeaderName::from_static("keep-alive");
/// A request that is sent any closer to the timeout may cross the service's close, and then its outcome is unknown.
const MARGIN: Duration = Duration::from_secs(1);

/// For how long after a reply with these headers its connection can take another request, if they say.
pub(crate) fn reuse_time(headers: &HeaderMap) -> Option<Duration> {
    let values = headers.get_all(&KEEP_ALIVE).into_iter().filter_map(|value| value.to_str().ok());
    let seconds = values.flat_map(|value| value.split([',', ';'])).find_map(timeout_seconds)?;
    Some(Duration::from_secs(seconds.into()).saturating_sub(MARGIN))
}

fn timeout_seconds(parameter: &str) -> Option<u32> {
    let (name, value) = parameter.split_once('=')?;
    if !name.trim().eq_ignore_ascii_case("timeout") {
        return None;
    }
    value.trim().trim_matches('"').split('.').next()?.parse().ok()
}
