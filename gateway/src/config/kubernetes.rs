//! What the main configuration grants the namespaces whose `McpServer` resources it serves.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use toolgate_core::settings::{Period, Size};
use wildmatch::WildMatch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KubernetesConfig {
    /// By namespace, or by a glob over namespaces. A namespace's own entry counts, or else the longest that matches.
    #[serde(deserialize_with = "by_namespace")]
    pub namespaces: IndexMap<String, Grant>,
}

/// Every list holds globs, in which `{namespace}` stands for the resource's namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Grant {
    /// The server ids, and so the resource names, that the namespace may have.
    pub servers: Vec<String>,
    /// Where its specs, upstreams, token endpoints and proxies may be: `host` for any port, or `host:port`.
    pub hosts: Vec<String>,
    /// The hosts for which it may use `signed_identity`.
    pub signs_for: Vec<String>,
    /// The gateway's token files with which it may assume AWS roles. These are whole paths, and no globs.
    pub web_identity_files: Vec<String>,
    /// The longest `timeout` of a source or a tool. By default there is no bound.
    pub max_timeout: Option<Period>,
    /// The issuers that it may name.
    pub issuers: Vec<String>,
    /// The audiences that it may accept, besides each server's own URL.
    pub audiences: Vec<String>,
    /// The templates that its resources may be tenants of.
    pub templates: Vec<String>,
    /// Whether it may have servers without tokens.
    pub anonymous: bool,
    /// Whether it may list its servers in the MCP registry.
    pub registry: bool,
    /// How many servers it may have. The oldest are served.
    pub max_servers: usize,
    /// How large its distinct specs may be together, with their overlays and the documents that they refer to.
    pub total_spec_size: Size,
}

impl Default for Grant {
    fn default() -> Self {
        Self {
            // A namespace's name has no dot, so no two namespaces have any of these in common.
            servers: vec!["{namespace}".into(), "{namespace}.*".into()],
            hosts: Vec::new(),
            signs_for: Vec::new(),
            web_identity_files: Vec::new(),
            max_timeout: None,
            issuers: vec!["*".into()],
            audiences: Vec::new(),
            templates: Vec::new(),
            anonymous: false,
            registry: false,
            max_servers: 100,
            total_spec_size: Size::mebibytes(64),
        }
    }
}

impl KubernetesConfig {
    /// Returns the namespace's own entry, or else that of the longest glob that matches it.
    pub fn grant(&self, namespace: &str) -> Option<&Grant> {
        if let Some(own) = self.namespaces.get(namespace) {
            return Some(own);
        }
        // The order of the entries cannot decide, because Helm sorts keys, which puts `*` before all others.
        let matching = self.namespaces.iter().filter(|(glob, _)| WildMatch::new(glob).matches(namespace));
        let (_, closest) = matching.max_by_key(|(glob, _)| (glob.replace('*', "").len(), *glob))?;
        Some(closest)
    }

    /// Returns `None` if a glob makes it necessary to watch all namespaces, which takes cluster-wide rights.
    pub fn watched_namespaces(&self) -> Option<BTreeSet<String>> {
        if self.namespaces.keys().any(|key| key.contains(['*', '?'])) {
            return None;
        }
        Some(self.namespaces.keys().cloned().collect())
    }
}

/// Checks the keys, because each becomes part of a path at the API server, where a wrong one would fail for ever.
fn by_namespace<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IndexMap<String, Grant>, D::Error> {
    let grants = IndexMap::<String, Grant>::deserialize(deserializer)?;
    if let Some(key) = grants.keys().find(|key| !is_namespace_or_glob(key)) {
        return Err(de::Error::custom(format!("`{key}` is neither a namespace's name nor a glob of `*` and `?`")));
    }
    Ok(grants)
}

fn is_namespace_or_glob(key: &str) -> bool {
    !key.is_empty() && key.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'*' | b'?'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn config(keys: &[&str]) -> Result<KubernetesConfig, serde_json::Error> {
        let grants: IndexMap<_, _> = keys.iter().map(|key| (key, json!({"hosts": [key]}))).collect();
        serde_json::from_value(json!({"namespaces": grants}))
    }

    #[test]
    fn the_closest_entry_counts_in_any_order() {
        for keys in [["*", "team-*", "team-a*", "team-a"], ["team-a", "team-a*", "team-*", "*"]] {
            let config = config(&keys).unwrap();
            for (namespace, key) in [("team-a", "team-a"), ("team-ab", "team-a*"), ("team-b", "team-*"), ("x", "*")] {
                assert_eq!(config.grant(namespace).unwrap().hosts, [key]);
            }
        }
    }

    #[test]
    fn a_key_that_no_namespace_could_match_is_refused() {
        for key in ["", "Team", "a/b", "team-[ab]", "a, b"] {
            assert!(config(&[key]).unwrap_err().to_string().contains("neither a namespace's name"), "{key}");
        }
    }
}
