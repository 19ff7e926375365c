//! `McpServer` resources from files, for the commands that check, explain and lock without a cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use toolgate_core::settings::ConfigError;

use super::KIND;
use super::last_applied::Annotations;
use super::spec::{ObjectData, ObjectKey, ServerSpec, object_data};
use crate::config::{YamlFile, YamlFileError};
use crate::load::{ABSENT_SECRET, READABLE_LABEL, Resource, Secrets};
use crate::state::ResourceName;

/// Reads the resources in the files. Where secrets are optional, a Secret that the files lack is taken to exist.
pub fn read(paths: &[PathBuf], need: Secrets) -> Result<Vec<Resource>, YamlFileError> {
    let mut objects = Objects::default();
    for path in paths {
        for manifest in YamlFile::read(path)?.parse_each()? {
            objects.add(manifest).map_err(|error| YamlFileError::without_line(path, error))?;
        }
    }
    let mut secrets = if need == Secrets::Required { BTreeMap::new() } else { placeholder_secrets(&objects.servers) };
    // A Secret that the files do have replaces its placeholder.
    secrets.extend(objects.secrets);
    Ok(objects.servers.iter().map(|server| server.resource(&secrets, &objects.config_maps)).collect())
}

/// Makes up every Secret that `servers` refer to, with the keys that they use.
fn placeholder_secrets(servers: &[ServerSpec]) -> BTreeMap<ObjectKey, ObjectData> {
    let mut secrets = BTreeMap::<ObjectKey, ObjectData>::new();
    for server in servers {
        for reference in &server.secrets {
            let data = secrets.entry(ObjectKey::new(&server.name.namespace, &reference.name)).or_default();
            Arc::make_mut(data).insert(reference.key.clone(), ABSENT_SECRET.into());
        }
    }
    secrets
}

/// Any object, or a `List` of them as `kubectl get` prints it.
#[derive(Deserialize)]
struct Manifest {
    kind: String,
    #[serde(default)]
    items: Vec<Manifest>,
    #[serde(default)]
    metadata: Metadata,
    #[serde(flatten)]
    rest: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    namespace: String,
    labels: BTreeMap<String, Value>,
    annotations: Option<Annotations>,
}

impl Manifest {
    fn key(&self) -> ObjectKey {
        ObjectKey::new(&self.metadata.namespace, &self.metadata.name)
    }

    /// Whether it has the label without which the gateway would not see it in a cluster.
    fn is_readable(&self) -> bool {
        let Some((label, wanted)) = READABLE_LABEL.split_once('=') else { return false };
        self.metadata.labels.get(label).is_some_and(|value| value == wanted)
    }

    fn server_spec(&self) -> Result<ServerSpec, ConfigError> {
        let ObjectKey { namespace, name } = self.key();
        if namespace.is_empty() {
            let message = format!("the {KIND} `{name}` has no `metadata.namespace`, on which its grant depends");
            return Err(ConfigError::new(message));
        }
        let name = ResourceName { uid: format!("{namespace}/{name}"), namespace, name, generation: 0 };
        let annotations = self.metadata.annotations.clone().unwrap_or_default();
        Ok(ServerSpec::new(name, &annotations.with_dropped_nulls(self.rest["spec"].clone())))
    }

    /// Reads the mapping of texts under `key`, which may be absent.
    fn texts(&self, key: &str) -> Result<BTreeMap<String, String>, ConfigError> {
        let Ok(texts) = Option::deserialize(&self.rest[key]) else {
            let message = format!("in the {} `{}`, `{key}` must hold only text", self.kind, self.metadata.name);
            return Err(ConfigError::new(message));
        };
        Ok(texts.unwrap_or_default())
    }
}

/// The objects in the files that matter to the gateway.
#[derive(Default)]
struct Objects {
    servers: Vec<ServerSpec>,
    secrets: BTreeMap<ObjectKey, ObjectData>,
    config_maps: BTreeMap<ObjectKey, ObjectData>,
}

impl Objects {
    fn add(&mut self, manifest: Manifest) -> Result<(), ConfigError> {
        match manifest.kind.as_str() {
            KIND => self.servers.push(manifest.server_spec()?),
            "Secret" if manifest.is_readable() => {
                let data = object_data(manifest.texts("stringData")?, manifest.texts("data")?);
                self.secrets.insert(manifest.key(), data);
            }
            "ConfigMap" if manifest.is_readable() => {
                let data = object_data(manifest.texts("data")?, manifest.texts("binaryData")?);
                self.config_maps.insert(manifest.key(), data);
            }
            _ => {}
        }
        for item in manifest.items {
            self.add(item)?;
        }
        Ok(())
    }
}
