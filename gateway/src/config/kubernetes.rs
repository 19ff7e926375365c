//! What the main configuration grants the namespaces whose `McpServer` resources it serves.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KubernetesConfig {
    /// By namespace, or by a glob over namespaces. A namespace's own entry counts, or else the first that matches.
    pub namespaces: IndexMap<String, Grant>,
}

/// Every value is a glob, in which `{namespace}` stands for the resource's namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Grant {
    /// The server ids, and so the resource names, that the namespace may have.
    pub servers: Vec<String>,
    /// Where its specs, upstreams, token endpoints and proxies may be: `host` for any port, or `host:port`.
    pub hosts: Vec<String>,
    /// The hosts for which it may use `signed_identity`.
    pub signs_for: Vec<String>,
    /// The issuers that it may name.
    pub issuers: Vec<String>,
    /// The audiences that it may accept, besides each server's own URL.
    pub audiences: Vec<String>,
    /// Whether it may have servers without tokens.
    pub anonymous: bool,
}

impl Default for Grant {
    fn default() -> Self {
        Self {
            // A namespace's name has no dot, so no two namespaces have any of these in common.
            servers: vec!["{namespace}".into(), "{namespace}.*".into()],
            hosts: Vec::new(),
            signs_for: Vec::new(),
            issuers: vec!["*".into()],
            audiences: Vec::new(),
            anonymous: false,
        }
    }
}

impl KubernetesConfig {
    pub fn grant(&self, namespace: &str) -> Option<&Grant> {
        let matching = || self.namespaces.iter().find(|(glob, _)| WildMatch::new(glob).matches(namespace));
        self.namespaces.get(namespace).or_else(|| matching().map(|(_, grant)| grant))
    }

    /// `None` for all of them, which takes cluster-wide rights.
    pub fn watched_namespaces(&self) -> Option<std::collections::BTreeSet<String>> {
        self.namespaces.keys().map(|name| (!name.contains(['*', '?'])).then(|| name.clone())).collect()
    }
}
