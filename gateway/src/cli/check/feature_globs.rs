//! Comparing the `prompts` and `resources` of rules with what MCP sources list.

use std::time::Duration;

use foldhash::HashSet;
use tokio::time::timeout;
use toolgate_core::handler::ToolListing;
use toolgate_core::lists::{ListKind, PromptsAndResources};
use toolgate_core::settings::ConfigError;

use crate::call::UPSTREAM_LIST_TIMEOUT;
use crate::policy::Feature;
use crate::state::{Server, Snapshot};

const FEATURES: [Feature; 2] = [Feature::Prompts, Feature::Resources];

/// A warning for each glob of the server's own rules that matches nothing. Lists are fetched only for a glob.
pub async fn unmatched(server: &Server) -> Vec<ConfigError> {
    let mut warnings = Vec::new();
    // Without any such source, the server has a warning of its own.
    if server.prompts_and_resources().next().is_none() {
        return warnings;
    }
    for feature in FEATURES {
        let globs = server.profile.policy.stated_globs(feature);
        if !globs.is_empty()
            && let Some(Listed { names, templates }) = listed(&[server], feature).await
        {
            warnings.extend(globs.unmatched(&names, &templates));
        }
    }
    warnings
}

/// A warning for each glob of the top-level rules that matches nothing on any server.
pub async fn unmatched_at_top_level(snapshot: &Snapshot) -> Vec<ConfigError> {
    let servers: Vec<&Server> = snapshot.loaded().map(|server| &**server).collect();
    let mut warnings = Vec::new();
    for feature in FEATURES {
        let globs = snapshot.settings.top_level_rules.stated_globs(feature);
        if !globs.is_empty()
            && let Some(Listed { names, templates }) = listed(&servers, feature).await
        {
            warnings.extend(globs.unmatched(&names, &templates));
        }
    }
    warnings
}

#[derive(Default)]
struct Listed {
    names: Vec<String>,
    templates: Vec<String>,
}

/// `None` if a source may have more than can be listed here.
async fn listed(servers: &[&Server], feature: Feature) -> Option<Listed> {
    let mut sources = servers.iter().flat_map(|server| &server.sources);
    if sources.any(|source| source.handler.tool_listing() == ToolListing::PerCaller) {
        return None;
    }
    let mut listed = Listed::default();
    // Servers may share a source.
    let mut asked = HashSet::default();
    for (prefix, source) in servers.iter().flat_map(|server| server.prompts_and_resources()) {
        if !asked.insert((prefix, std::ptr::from_ref(source).addr())) {
            continue;
        }
        match feature {
            Feature::Prompts => listed.names.extend(names(source, ListKind::Prompts, prefix).await?),
            Feature::Resources => {
                listed.names.extend(names(source, ListKind::Resources, "").await?);
                // Many servers do not have the method that lists templates.
                listed.templates.extend(names(source, ListKind::Templates, "").await.unwrap_or_default());
            }
        }
    }
    Some(listed)
}

/// `None` if the source does not answer, which its handler logs.
async fn names(source: &dyn PromptsAndResources, kind: ListKind, prefix: &str) -> Option<Vec<String>> {
    let list = timeout(UPSTREAM_LIST_TIMEOUT, source.list(kind, None, Duration::ZERO)).await.ok()?.ok()?;
    Some(list.items.iter().map(|item| format!("{prefix}{}", item.name)).collect())
}
