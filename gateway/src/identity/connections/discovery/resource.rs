//! An MCP server's protected resource metadata (RFC 9728).

use serde_json::Value;
use toolgate_core::json;
use toolgate_core::settings::HttpUrl;
use toolgate_upstream::Challenge;

use super::error::{DiscoveryError, quoted, unusable};
use super::fetch::{at_path, first_document, trimmed_path};
use super::hosts::Hosts;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

pub(super) struct Resource {
    /// What tokens are asked for, as the MCP server writes it.
    pub id: String,
    pub issuers: Vec<String>,
    pub scopes: Vec<String>,
}

impl Resource {
    /// `None` if the server has no metadata, as in revision 2025-03-26.
    pub async fn fetch(hosts: &Hosts, challenge: &Challenge) -> Result<Option<Self>, DiscoveryError> {
        let (source, _) = &hosts.source;
        let mut urls = Vec::new();
        if let Some(named) = &challenge.resource_metadata {
            urls.push(hosts.url("resource_metadata", named)?);
        }
        for path in [&format!("{WELL_KNOWN}{}", trimmed_path(source)), WELL_KNOWN] {
            let url = at_path(source, path);
            if !urls.contains(&url) {
                urls.push(url);
            }
        }
        match (first_document(hosts, &urls).await?, &challenge.resource_metadata) {
            (Some(document), _) => Self::read(&document, source).map(Some),
            (None, Some(named)) => Err(unusable(format!("there is no resource metadata at {}", quoted(named)))),
            (None, None) => Ok(None),
        }
    }

    fn read(document: &Value, source: &HttpUrl) -> Result<Self, DiscoveryError> {
        let id = document["resource"].as_str().unwrap_or_default();
        // Otherwise the server could have the gateway fetch it tokens that are for another.
        if !covers(id, source) {
            return Err(unusable(format!("the metadata's `resource` is {}, which is not the source", quoted(id))));
        }
        let texts = |name: &str| json::strings(&document[name]).map(str::to_owned).collect();
        Ok(Self { id: id.to_owned(), issuers: texts("authorization_servers"), scopes: texts("scopes_supported") })
    }
}

/// Whether `resource` is the source's URL, or one that it is under.
fn covers(resource: &str, source: &HttpUrl) -> bool {
    let Ok(resource) = HttpUrl::try_from(resource.to_owned()) else { return false };
    let rest = trimmed_path(source).strip_prefix(trimmed_path(&resource));
    resource.0.origin() == source.0.origin()
        && resource.0.fragment().is_none()
        && resource.0.query().is_none_or(|query| source.0.query() == Some(query))
        && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_is_the_source_or_above_it() {
        let source = HttpUrl::try_from("https://a.example/team/mcp?x=1".to_owned()).unwrap();
        for resource in ["HTTPS://A.example:443/team/mcp/", "https://a.example/team/mcp?x=1", "https://a.example"] {
            assert!(covers(resource, &source), "{resource}");
        }
        let others = "https://a.example/te https://a.example/team/mcp/more https://a.example/team/../other \
                      http://a.example https://a.example:444 https://a.example.net https://a.example/team/mcp?x=2 mcp";
        for resource in others.split(' ') {
            assert!(!covers(resource, &source), "{resource}");
        }
    }
}
