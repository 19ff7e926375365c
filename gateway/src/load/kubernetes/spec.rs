//! From the `spec` of an `McpServer` to what the loader takes, whether it comes from a cluster or from a file.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;
use toolgate_core::json;
use toolgate_core::settings::{ConfigError, KeyReference};

use crate::config::{ServerConfig, YamlFile};
use crate::load::{Attachments, Resource};
use crate::state::ResourceName;

/// A namespace and a name.
pub(super) type Key = (String, String);
/// That of a Secret or a ConfigMap.
pub(super) type Data = Arc<BTreeMap<String, Bytes>>;

pub(super) struct ServerSpec {
    pub name: Arc<ResourceName>,
    pub config: Result<Arc<ServerConfig>, Arc<str>>,
    pub secrets: Vec<KeyReference>,
    config_maps: Vec<KeyReference>,
}

impl ServerSpec {
    pub fn new(name: ResourceName, spec: Result<Value, serde_json::Error>) -> Self {
        let references = |key| spec.iter().flat_map(|spec| references_under(spec, key)).collect();
        let config = spec.as_ref().map_err(|error| format!("spec: {error}")).and_then(parse);
        Self {
            name: name.into(),
            config: config.map(Arc::new).map_err(Arc::from),
            secrets: references("secret"),
            config_maps: references("config_map"),
        }
    }

    /// With those of `secrets` and `config_maps` that it names in its own namespace.
    pub fn resource(&self, secrets: &BTreeMap<Key, Data>, config_maps: &BTreeMap<Key, Data>) -> Resource {
        let attach = |wanted: &[KeyReference], from: &BTreeMap<Key, Data>| -> Attachments {
            let find =
                |name: &String| Some((name.clone(), from.get(&(self.name.namespace.clone(), name.clone()))?.clone()));
            wanted.iter().filter_map(|reference| find(&reference.name)).collect()
        };
        Resource {
            name: self.name.clone(),
            config: self.config.clone(),
            secrets: attach(&self.secrets, secrets),
            config_maps: attach(&self.config_maps, config_maps),
        }
    }
}

/// Of the values that are written as text, and those in base64.
pub(super) fn data(texts: BTreeMap<String, String>, encoded: BTreeMap<String, String>) -> Data {
    let decoded = encoded.into_iter().filter_map(|(key, text)| Some((key, BASE64_STANDARD.decode(text).ok()?.into())));
    Arc::new(decoded.chain(texts.into_iter().map(|(key, text)| (key, text.into()))).collect())
}

/// By the parser of files, for the same verdicts. The line that it names would mean nothing to the author.
fn parse(spec: &Value) -> Result<ServerConfig, String> {
    YamlFile::from_text("spec".as_ref(), format!("{spec:#}")).parse().map_err(|error| {
        let placed = error.strip_prefix("spec:").and_then(|rest| rest.split_once(": "));
        match placed.and_then(|(line, why)| Some((line.parse().ok()?, why))) {
            Some((line, why)) => at_line(spec, line, ConfigError::new(why)).at("spec").to_string(),
            None => error,
        }
    })
}

/// Puts `mistake` under the keys that lead to a line of `value`, as it is printed with `{:#}`. The first is line 1.
fn at_line(value: &Value, line: usize, mistake: ConfigError) -> ConfigError {
    let members = json::members(value).map(|(key, member)| (key.clone(), member));
    let items = json::items(value).iter().enumerate().map(|(position, item)| (position.to_string(), item));
    let mut first = 2;
    for (key, inner) in members.chain(items) {
        let next = first + format!("{inner:#}").lines().count();
        if (first..next).contains(&line) {
            return at_line(inner, line + 1 - first, mistake).at(key);
        }
        first = next;
    }
    mistake
}

/// Each `{KEY: {name: ..., key: ...}}`, at any depth.
fn references_under(value: &Value, key: &str) -> Vec<KeyReference> {
    let inner = json::members(value).map(|(_, member)| member).chain(json::items(value));
    let own = KeyReference::deserialize(&value[key]).ok();
    own.into_iter().chain(inner.flat_map(|inner| references_under(inner, key))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mistake_is_placed_by_its_keys() {
        let first = json!({"openapi": {"inline": "two\nlines"}, "overlays": [], "include": {"tags": ["a", "b"]}});
        for (second, place) in [
            (json!({"name": "b", "timeout": "soon"}), "spec.sources[1].timeout: "),
            (json!({"include": {"tgas": ["a"]}}), "spec.sources[1].include.tgas: unknown key `tgas`"),
        ] {
            let error = parse(&json!({"auth": "anonymous", "sources": [first, second]})).unwrap_err();
            assert!(error.starts_with(place), "{error}");
        }
    }
}
