//! Reading what the API server sends. Tenants write it, and one object that fails to parse would fail the whole list.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use toolgate_handlers::json;
use toolgate_handlers::settings::Mistake;

use crate::config::{ServerConfig, YamlFile};
use crate::snapshot::ResourceName;

/// An `McpServer`, a Secret or a ConfigMap.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Object {
    #[serde(deserialize_with = "identity")]
    metadata: ObjectMeta,
    /// Left as text: the API server allows deeper nesting than a [`Value`] does.
    spec: Option<Box<RawValue>>,
    #[serde(default)]
    status: Value,
    data: Option<BTreeMap<String, String>>,
    binary_data: Option<BTreeMap<String, String>>,
}

/// An `McpServer`, parsed.
pub(super) struct Watched {
    pub name: Arc<ResourceName>,
    pub resource_version: String,
    pub status: Value,
    pub created: i64,
    pub config: Result<Arc<ServerConfig>, Arc<str>>,
    pub secret_names: Vec<String>,
    pub config_map_names: Vec<String>,
}

pub(super) type Data = Arc<BTreeMap<String, Bytes>>;

impl Object {
    pub fn into_server(self) -> Watched {
        let spec = serde_json::from_str::<Value>(self.spec.as_deref().map_or("{}", RawValue::get));
        let names = |key| spec.iter().flat_map(|spec| names_under(spec, key)).collect();
        let config = spec.as_ref().map_err(|error| format!("spec: {error}")).and_then(parse);
        let name = ResourceName {
            namespace: self.namespace().unwrap_or_default(),
            name: self.name_any(),
            uid: self.uid().unwrap_or_default(),
            generation: self.metadata.generation.unwrap_or_default(),
        };
        Watched {
            name: name.into(),
            resource_version: self.resource_version().unwrap_or_default(),
            created: self.creation_timestamp().map_or(0, |time| time.0.as_second()),
            status: self.status,
            config: config.map(Arc::new).map_err(Arc::from),
            secret_names: names("secret"),
            config_map_names: names("config_map"),
        }
    }

    pub fn into_secret(self) -> Data {
        Arc::new(decoded(self.data).collect())
    }

    pub fn into_config_map(self) -> Data {
        let texts = self.data.into_iter().flatten().map(|(key, text)| (key, text.into()));
        Arc::new(texts.chain(decoded(self.binary_data)).collect())
    }
}

fn decoded(data: Option<BTreeMap<String, String>>) -> impl Iterator<Item = (String, Bytes)> {
    data.into_iter().flatten().filter_map(|(key, text)| Some((key, BASE64_STANDARD.decode(text).ok()?.into())))
}

/// Leaves out `managedFields`, which nests as deeply as the object does.
fn identity<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Identity {
        namespace: Option<String>,
        name: Option<String>,
        uid: Option<String>,
        generation: Option<i64>,
        resource_version: Option<String>,
        creation_timestamp: Option<Time>,
    }
    let Identity { namespace, name, uid, generation, resource_version, creation_timestamp } =
        Identity::deserialize(deserializer)?;
    Ok(ObjectMeta { namespace, name, uid, generation, resource_version, creation_timestamp, ..ObjectMeta::default() })
}

/// By the parser of files, for the same verdicts. The line that it names would mean nothing to the author.
fn parse(spec: &Value) -> Result<ServerConfig, String> {
    YamlFile::from_text("spec".as_ref(), format!("{spec:#}")).parse().map_err(|error| {
        let placed = error.strip_prefix("spec:").and_then(|rest| rest.split_once(": "));
        match placed.and_then(|(line, why)| Some((line.parse().ok()?, why))) {
            Some((line, why)) => at_line(spec, line, Mistake::new(why)).at("spec").to_string(),
            None => error,
        }
    })
}

/// Puts `mistake` under the keys that lead to a line of `value`, as it is printed with `{:#}`. The first is line 1.
fn at_line(value: &Value, line: usize, mistake: Mistake) -> Mistake {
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

/// The `name` of each `key`, at any depth.
fn names_under(value: &Value, key: &str) -> Vec<String> {
    let inner = json::members(value).map(|(_, member)| member).chain(json::items(value));
    let own = value[key]["name"].as_str().map(str::to_owned);
    own.into_iter().chain(inner.flat_map(|inner| names_under(inner, key))).collect()
}

/// Without the data, which may be secret.
impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.metadata.fmt(formatter)
    }
}

impl kube::Resource for Object {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(of: &ApiResource) -> Cow<'_, str> {
        of.kind.as_str().into()
    }

    fn group(of: &ApiResource) -> Cow<'_, str> {
        of.group.as_str().into()
    }

    fn version(of: &ApiResource) -> Cow<'_, str> {
        of.version.as_str().into()
    }

    fn plural(of: &ApiResource) -> Cow<'_, str> {
        of.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[cfg(test)]
mod tests {
    use kube::api::WatchEvent;
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_that_nests_too_deeply_fails_alone() {
        let deep = format!("{}1{}", r#"{"a":"#.repeat(5000), "}".repeat(5000));
        let metadata = format!(r#"{{"name":"deep","managedFields":[{{"fieldsV1":{deep}}}]}}"#);
        let event = format!(r#"{{"type":"ADDED","object":{{"metadata":{metadata},"spec":{deep}}}}}"#);
        let WatchEvent::<Object>::Added(object) = serde_json::from_str(&event).unwrap() else { panic!() };
        assert!(object.into_server().config.unwrap_err().starts_with("spec: recursion limit exceeded"));
    }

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
