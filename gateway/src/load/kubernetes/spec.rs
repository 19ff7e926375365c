//! From the `spec` of an `McpServer` to what the loader takes, whether it comes from a cluster or from a file.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;
use toolgate_core::json;
use toolgate_core::settings::{At, ConfigError, KeyReference};

use crate::config::{Restrictions, ServerConfig, parse_value};
use crate::load::{Attachments, Resource};
use crate::state::ResourceName;

/// Tells an object from the others of its kind.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ObjectKey {
    pub namespace: String,
    pub name: String,
}

impl ObjectKey {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

/// The values of a Secret or a ConfigMap, by key.
pub(super) type ObjectData = Arc<BTreeMap<String, Bytes>>;

/// Joins the values that are written as text with those in base64. Text wins, and invalid base64 is left out.
pub(super) fn object_data(texts: BTreeMap<String, String>, encoded: BTreeMap<String, String>) -> ObjectData {
    let mut data = BTreeMap::new();
    for (key, value) in encoded {
        if let Ok(bytes) = BASE64_STANDARD.decode(value) {
            data.insert(key, Bytes::from(bytes));
        }
    }
    for (key, text) in texts {
        data.insert(key, Bytes::from(text));
    }
    Arc::new(data)
}

/// The parsed `spec` of an `McpServer`, with the Secrets and ConfigMaps that it refers to.
pub(super) struct ServerSpec {
    pub name: Arc<ResourceName>,
    pub config: Result<Arc<ServerConfig>, ConfigError>,
    salvaged: Option<Arc<Restrictions>>,
    pub secrets: Vec<KeyReference>,
    config_maps: Vec<KeyReference>,
}

impl ServerSpec {
    pub fn new(name: ResourceName, spec: &Value) -> Self {
        let config = parse_value(spec).at("spec").map(Arc::new);
        Self {
            name: name.into(),
            salvaged: if config.is_err() { Some(Restrictions::salvage(spec).into()) } else { None },
            config,
            secrets: references_under(spec, "secret"),
            config_maps: references_under(spec, "config_map"),
        }
    }

    /// Stands for a resource whose `spec` could not even be read as JSON.
    #[cfg(feature = "kubernetes")]
    pub fn unreadable(name: ResourceName, error: &serde_json::Error) -> Self {
        let error = ConfigError::new(error.to_string()).at("spec");
        Self { name: name.into(), config: Err(error), salvaged: None, secrets: Vec::new(), config_maps: Vec::new() }
    }

    /// Makes the resource, and attaches those of `secrets` and `config_maps` that it names in its own namespace.
    pub fn resource(
        &self,
        secrets: &BTreeMap<ObjectKey, ObjectData>,
        config_maps: &BTreeMap<ObjectKey, ObjectData>,
    ) -> Resource {
        Resource {
            name: self.name.clone(),
            config: self.config.clone().map_err(|error| error.to_string().into()),
            salvaged: self.salvaged.clone(),
            secrets: self.attachments(&self.secrets, secrets),
            config_maps: self.attachments(&self.config_maps, config_maps),
        }
    }

    fn attachments(&self, wanted: &[KeyReference], available: &BTreeMap<ObjectKey, ObjectData>) -> Attachments {
        let mut attachments = Attachments::new();
        for reference in wanted {
            if let Some(data) = available.get(&ObjectKey::new(&self.name.namespace, &reference.name)) {
                attachments.insert(reference.name.clone(), data.clone());
            }
        }
        attachments
    }
}

/// Finds each `{KEY: {name: ..., key: ...}}`, at any depth.
fn references_under(value: &Value, key: &str) -> Vec<KeyReference> {
    let mut references = Vec::new();
    if let Ok(reference) = KeyReference::deserialize(&value[key]) {
        references.push(reference);
    }
    let members = json::members(value).map(|(_, member)| member);
    for child in members.chain(json::items(value)) {
        references.extend(references_under(child, key));
    }
    references
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_is_placed_by_its_keys() {
        let first = json!({"openapi": {"inline": "two\nlines"}, "overlays": [], "include": {"tags": ["a", "b"]}});
        for (second, prefix) in [
            (json!({"name": "b", "timeout": "soon"}), "spec.sources[1].timeout: "),
            (json!({"include": {"tgas": ["a"]}}), "spec.sources[1].include.tgas: unknown key `tgas`"),
        ] {
            let error = parse_value::<ServerConfig>(&json!({"auth": "anonymous", "sources": [first, second]}));
            let error = error.at("spec").unwrap_err().to_string();
            assert!(error.starts_with(prefix), "{error}");
        }
    }
}
