//! Reading Server Objects.

use serde_json::Value;
use toolgate_core::json;
use url::Url;

use crate::document::{Documents, SpecError, text_of};
use crate::operation::Server;

/// No more variables are filled in once a URL is this long.
const MAX_URL_BYTES: usize = 8192;

/// Each operation's servers are compared with the spec's, so only so many of a list count.
const MAX_SERVERS: usize = 32;

/// Reads a list of Server Objects.
pub(super) fn read(list: &Value, documents: &mut Documents<'_>) -> Result<Vec<Server>, SpecError> {
    let mut servers = Vec::new();
    for server in json::items(list).iter().take(MAX_SERVERS) {
        let Some(stated) = server["url"].as_str() else { continue };
        let filled = with_defaults(server);
        let whole = Url::parse(&filled).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = match &whole {
            // This leaves out any password.
            Some(url) => url.origin().ascii_serialization() + url.path(),
            None => filled,
        };
        documents.budget.keep_entry(&url)?;
        let is_fixed = whole.is_some() && !stated.contains('{');
        servers.push(Server { url: url.trim_end_matches('/').to_owned(), is_fixed });
    }
    Ok(servers)
}

/// A server's whole URL, without a trailing slash. A relative one needs a spec that came from a URL.
pub(super) fn url_of(server: Option<&Value>, spec_url: &Url) -> Option<String> {
    let stated = match server {
        Some(server) => with_defaults(server),
        None => "/".to_owned(),
    };
    let mut url = spec_url.join(&stated).ok()?;
    url.set_query(None);
    url.set_fragment(None);
    if !matches!(url.scheme(), "http" | "https") || url.authority().contains('@') || url.as_str().contains('{') {
        return None;
    }
    Some(url.as_str().trim_end_matches('/').to_owned())
}

/// The path of a server's URL, without a trailing slash, unless it is empty.
pub(super) fn path_of(server: &Value) -> Option<String> {
    // Any base will do for a relative URL, since only the path is kept.
    let url = Url::parse("http://host").ok()?.join(&with_defaults(server)).ok()?;
    match url.path().trim_end_matches('/') {
        "" => None,
        path => Some(path.to_owned()),
    }
}

/// Fills in each variable's default. It makes one pass, since a default that names other variables could otherwise
/// grow without bound.
fn with_defaults(server: &Value) -> String {
    let mut url = String::new();
    for piece in server["url"].as_str().unwrap_or_default().split_inclusive('}') {
        if url.len() < MAX_URL_BYTES
            && let Some(unclosed) = piece.strip_suffix('}')
            && let Some((before, name)) = unclosed.rsplit_once('{')
            && let Some(default) = text_of(&server["variables"][name]["default"])
        {
            url.push_str(before);
            url.push_str(&default);
        } else {
            url.push_str(piece);
        }
    }
    url
}
