//! Comparing the `prompts` and `resources` of rules with what a server's MCP sources list.

use std::time::Duration;

use tokio::time::timeout;
use toolgate_core::handler::ToolListing;
use toolgate_core::lists::ListKind;
use toolgate_core::settings::ConfigError;

use crate::call::UPSTREAM_LIST_TIMEOUT;
use crate::policy::Feature;
use crate::state::Server;

/// A warning for each glob that matches nothing. The lists are fetched only if there is a glob for them.
pub async fn unmatched(server: &Server) -> Vec<ConfigError> {
    let policy = &server.profile.policy;
    let mut warnings = Vec::new();
    // Without any such source, the server has a warning of its own.
    if server.prompts_and_resources().next().is_none()
        || server.sources.iter().any(|source| source.handler.tool_listing() == ToolListing::PerCaller)
    {
        return warnings;
    }
    if policy.states_globs(Feature::Prompts)
        && let Some(prompts) = names(server, ListKind::Prompts).await
    {
        warnings.extend(policy.unmatched_globs(Feature::Prompts, &prompts, &[]));
    }
    if policy.states_globs(Feature::Resources)
        && let Some(uris) = names(server, ListKind::Resources).await
    {
        // Many servers do not have the method that lists templates.
        let templates = names(server, ListKind::Templates).await.unwrap_or_default();
        warnings.extend(policy.unmatched_globs(Feature::Resources, &uris, &templates));
    }
    warnings
}

/// `None` if a source does not answer, which its handler logs.
async fn names(server: &Server, kind: ListKind) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for (prefix, source) in server.prompts_and_resources() {
        let list = timeout(UPSTREAM_LIST_TIMEOUT, source.list(kind, None, Duration::ZERO)).await.ok()?.ok()?;
        let prefix = if kind == ListKind::Prompts { prefix } else { "" };
        names.extend(list.items.iter().map(|item| format!("{prefix}{}", item.name)));
    }
    Some(names)
}
