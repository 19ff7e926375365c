//! Finding the served tools that cannot work: by a defect of the spec, or under their source's settings.

use toolgate_core::handler::ToolWarning;
use toolgate_core::json::excerpt;
use toolgate_core::tool::Location;

use crate::document::MAX_QUOTED_BYTES;
use crate::operation::{Operation, Server};
use crate::spec::Spec;

/// `is_served` takes the index of a tool, and `preset` has the parameters that the source's settings give.
pub(crate) fn warnings(
    spec: &Spec,
    is_served: &dyn Fn(usize) -> bool,
    base_url: Option<&str>,
    preset: &[(Location, String)],
) -> Vec<ToolWarning> {
    let served = |index: usize| spec.operations.get(index).filter(|_| is_served(index));
    let meant = base_url.and_then(|url| meant_servers(spec, url, served));
    // Where `base_url` stands for other servers than the whole spec's, any tool may be at the wrong one.
    let is_general = meant.is_none_or(|servers| servers == spec.servers);
    let suspects = if is_general { spec.with_findings.clone() } else { (0..spec.operations.len()).collect() };
    let mut warnings = Vec::new();
    for index in suspects {
        let Some(operation) = served(index) else { continue };
        let mut warn = |message| warnings.push(ToolWarning { index, message });
        for defect in &operation.defects {
            warn(format!("cannot work: {defect}; correct the spec with an overlay, or `exclude` the tool"));
        }
        for (_, name) in operation.needed_settings.iter().filter(|needed| !is_given(needed, preset)) {
            let name = excerpt(name, MAX_QUOTED_BYTES);
            warn(format!(
                "cannot work without `{name}`, which no caller may set; give it by `credential` or `headers`"
            ));
        }
        let servers = servers_of(spec, operation);
        if let (Some(base_url), Some(first)) = (base_url, servers.first())
            && meant != Some(servers)
            && !is_among(base_url, servers)
        {
            let is_refused = known_other_server(spec, operation, base_url).is_some();
            warn(format!(
                "served by the API at `{}/`, so calls {}; `exclude` the tool here, and add a second source with that \
                 `base_url` and an `include` for it",
                excerpt(&first.url, MAX_QUOTED_BYTES),
                if is_refused { "are refused" } else { "to `base_url` may fail" },
            ));
        }
    }
    warnings
}

/// The operation's own server, if `base_url` is certainly another one. Any other base URL may be a proxy for both.
pub(crate) fn known_other_server<'a>(spec: &Spec, operation: &'a Operation, base_url: &str) -> Option<&'a Server> {
    let own = operation.own_servers.first()?;
    let is_certain = operation.own_servers.iter().all(|server| server.is_fixed)
        && !is_among(base_url, &operation.own_servers)
        && spec.servers.iter().any(|general| general.is_fixed && general.url == base_url);
    is_certain.then_some(own)
}

/// The servers that `base_url` stands for: those that name it, or the whole spec's, or the only ones in use.
fn meant_servers<'a>(
    spec: &'a Spec,
    base_url: &str,
    served: impl Fn(usize) -> Option<&'a Operation>,
) -> Option<&'a [Server]> {
    if spec.servers.iter().any(|general| general.url == base_url) {
        return Some(&spec.servers);
    }
    let own_lists = spec.with_findings.iter().filter_map(|index| Some(served(*index)?.own_servers.as_slice()));
    if let Some(naming) = own_lists.clone().find(|servers| servers.iter().any(|server| server.url == base_url)) {
        return Some(naming);
    }
    if (0..spec.operations.len()).filter_map(&served).any(|operation| operation.own_servers.is_empty()) {
        return Some(&spec.servers);
    }
    let first = own_lists.clone().next()?;
    own_lists.into_iter().all(|other| other == first).then_some(first)
}

fn servers_of<'a>(spec: &'a Spec, operation: &'a Operation) -> &'a [Server] {
    if operation.own_servers.is_empty() { &spec.servers } else { &operation.own_servers }
}

/// The scheme does not count, and a server that is only a path may be on any host.
fn is_among(base_url: &str, servers: &[Server]) -> bool {
    let place = without_scheme(base_url);
    let path = place.find('/').map_or("", |at| &place[at..]);
    servers.iter().any(|server| without_scheme(&server.url) == place || server.url == path)
}

fn without_scheme(url: &str) -> &str {
    url.split_once("://").map_or(url, |(_, rest)| rest)
}

fn is_given((location, name): &(Location, String), preset: &[(Location, String)]) -> bool {
    let is_cookie = |location: &Location, name: &str| *location == Location::Cookie || name == "cookie";
    preset.iter().any(|(given_location, given)| {
        (given_location == location && given == name) || (is_cookie(location, name) && is_cookie(given_location, given))
    })
}
