//! What the main configuration grants the namespaces whose `McpServer` resources it serves.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use wildmatch::WildMatch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KubernetesConfig {
    /// By namespace, or by a glob over namespaces. A namespace's own entry counts, or else the longest that matches.
    #[serde(deserialize_with = "by_namespace")]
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
        // Not by their order: Helm sorts keys, which puts `*` before all others.
        let matching = self.namespaces.iter().filter(|(glob, _)| WildMatch::new(glob).matches(namespace));
        let closest = || matching.max_by_key(|(glob, _)| (glob.replace('*', "").len(), *glob));
        self.namespaces.get(namespace).or_else(|| closest().map(|(_, grant)| grant))
    }

    /// `None` for all of them, which takes cluster-wide rights.
    pub fn watched_namespaces(&self) -> Option<std::collections::BTreeSet<String>> {
        self.namespaces.keys().map(|name| (!name.contains(['*', '?'])).then(|| name.clone())).collect()
    }
}

/// A key becomes part of a path at the API server, where a wrong one would only ever fail.
fn by_namespace<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IndexMap<String, Grant>, D::Error> {
    let grants = IndexMap::<String, Grant>::deserialize(deserializer)?;
    let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'*' | b'?');
    match grants.keys().find(|key| key.is_empty() || !key.bytes().all(is_allowed)) {
        Some(key) => Err(de::Error::custom(format!("`{key}` is neither a namespace's name nor a glob of `*` and `?`"))),
        None => Ok(grants),
    }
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
