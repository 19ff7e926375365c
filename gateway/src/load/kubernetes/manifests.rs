//! `McpServer` resources from files, for the commands that check, explain and lock without a cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::KIND;
use super::spec::{Data, Key, ServerSpec, data};
use crate::config::YamlFile;
use crate::load::{ABSENT_SECRET, READABLE_LABEL, Resource};
use crate::state::ResourceName;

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
}

#[derive(Default)]
struct Found {
    servers: Vec<ServerSpec>,
    secrets: BTreeMap<Key, Data>,
    config_maps: BTreeMap<Key, Data>,
}

/// Unless it `needs_secrets`, a Secret that the files lack is taken to be there.
pub fn read(paths: &[PathBuf], needs_secrets: bool) -> Result<Vec<Resource>, String> {
    let mut found = Found::default();
    for path in paths {
        for manifest in YamlFile::read(path)?.parse_each()? {
            found.add(manifest).map_err(|why| format!("{}: {why}", path.display()))?;
        }
    }
    let mut stand_ins = BTreeMap::<Key, Data>::new();
    for server in found.servers.iter().filter(|_| !needs_secrets) {
        for secret in &server.secrets {
            let data = stand_ins.entry((server.name.namespace.clone(), secret.name.clone())).or_default();
            Arc::make_mut(data).insert(secret.key.clone(), ABSENT_SECRET.into());
        }
    }
    stand_ins.extend(found.secrets);
    Ok(found.servers.iter().map(|server| server.resource(&stand_ins, &found.config_maps)).collect())
}

impl Found {
    fn add(&mut self, Manifest { kind, items, metadata, mut rest }: Manifest) -> Result<(), String> {
        let Metadata { name, namespace, labels } = metadata;
        let is_readable =
            READABLE_LABEL.split_once('=').is_some_and(|(key, on)| labels.get(key).is_some_and(|it| it == on));
        let mut texts = |key: &str| {
            let stated = serde_json::from_value::<Option<_>>(rest[key].take());
            stated
                .map(Option::unwrap_or_default)
                .map_err(|_| format!("in the {kind} `{name}`, `{key}` must hold only text"))
        };
        match kind.as_str() {
            KIND if namespace.is_empty() => {
                return Err(format!("the {KIND} `{name}` has no `metadata.namespace`, on which its grant depends"));
            }
            KIND => {
                let name = ResourceName { uid: format!("{namespace}/{name}"), namespace, name, generation: 0 };
                self.servers.push(ServerSpec::new(name, Ok(rest["spec"].take())));
            }
            "Secret" if is_readable => {
                let data = data(texts("stringData")?, texts("data")?);
                self.secrets.insert((namespace, name), data);
            }
            "ConfigMap" if is_readable => {
                let data = data(texts("data")?, texts("binaryData")?);
                self.config_maps.insert((namespace, name), data);
            }
            _ => {}
        }
        items.into_iter().try_for_each(|item| self.add(item))
    }
}
