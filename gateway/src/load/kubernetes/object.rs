//! Reading what the API server sends.
//!
//! Tenants write these objects, and one that failed to parse would fail the whole list. So little is parsed at first.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kube::api::{ApiResource, GroupVersionKind, ObjectMeta};
use kube::core::DynamicResourceScope;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::last_applied::Annotations;
use super::spec::{ObjectData, ObjectKey, ServerSpec, object_data};
use super::{GROUP, KIND, PLURAL, VERSION};
use crate::state::ResourceName;

/// An `McpServer`, a Secret or a ConfigMap.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Object {
    #[serde(deserialize_with = "shallow_metadata")]
    metadata: Metadata,
    /// This is left as text, because the API server allows deeper nesting than a [`Value`] does.
    spec: Option<Box<RawValue>>,
    #[serde(default)]
    status: Value,
    data: Option<BTreeMap<String, String>>,
    binary_data: Option<BTreeMap<String, String>>,
}

#[derive(Clone)]
struct Metadata {
    standard: ObjectMeta,
    annotations: Annotations,
}

/// What the mirror keeps of an `McpServer`.
pub(super) struct WatchedServer {
    pub spec: ServerSpec,
    pub resource_version: String,
    pub status: Value,
    /// When it was created, in seconds since 1970.
    pub created: i64,
}

/// Names the kind `McpServer` to the API server.
pub(super) fn server_kind() -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, VERSION, KIND), PLURAL)
}

impl Object {
    pub fn key(&self) -> ObjectKey {
        ObjectKey { namespace: self.namespace().unwrap_or_default(), name: self.name_any() }
    }

    pub fn into_server(self) -> WatchedServer {
        let name = ResourceName {
            namespace: self.namespace().unwrap_or_default(),
            name: self.name_any(),
            uid: self.uid().unwrap_or_default(),
            generation: self.metadata.standard.generation.unwrap_or_default(),
        };
        let spec = match serde_json::from_str(self.spec.as_deref().map_or("{}", RawValue::get)) {
            Ok(spec) => ServerSpec::new(name, &self.metadata.annotations.with_dropped_nulls(spec)),
            Err(error) => ServerSpec::unreadable(name, &error),
        };
        WatchedServer {
            spec,
            resource_version: self.resource_version().unwrap_or_default(),
            created: self.creation_timestamp().map_or(0, |time| time.0.as_second()),
            status: self.status,
        }
    }

    pub fn into_secret(self) -> ObjectData {
        object_data(BTreeMap::new(), self.data.unwrap_or_default())
    }

    pub fn into_config_map(self) -> ObjectData {
        object_data(self.data.unwrap_or_default(), self.binary_data.unwrap_or_default())
    }
}

/// Reads the metadata without `managedFields`, which nests as deeply as the object does.
fn shallow_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Metadata, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct ShallowMetadata {
        namespace: Option<String>,
        name: Option<String>,
        uid: Option<String>,
        generation: Option<i64>,
        resource_version: Option<String>,
        creation_timestamp: Option<Time>,
        annotations: Option<Annotations>,
    }
    let ShallowMetadata { namespace, name, uid, generation, resource_version, creation_timestamp, annotations } =
        ShallowMetadata::deserialize(deserializer)?;
    let standard =
        ObjectMeta { namespace, name, uid, generation, resource_version, creation_timestamp, ..ObjectMeta::default() };
    Ok(Metadata { standard, annotations: annotations.unwrap_or_default() })
}

/// This leaves out the data and the annotations, which may be secret.
impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.metadata.standard.fmt(formatter)
    }
}

impl kube::Resource for Object {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata.standard
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata.standard
    }
}

#[cfg(test)]
mod tests {
    use kube::api::WatchEvent;

    use super::*;

    #[test]
    fn an_object_that_nests_too_deeply_fails_alone() {
        let deep = format!("{}1{}", r#"{"a":"#.repeat(5000), "}".repeat(5000));
        let metadata = format!(r#"{{"name":"deep","managedFields":[{{"fieldsV1":{deep}}}]}}"#);
        let event = format!(r#"{{"type":"ADDED","object":{{"metadata":{metadata},"spec":{deep}}}}}"#);
        let WatchEvent::<Object>::Added(object) = serde_json::from_str(&event).unwrap() else { panic!() };
        assert!(
            object.into_server().spec.config.unwrap_err().to_string().starts_with("spec: recursion limit exceeded")
        );
    }
}
