//! What is reviewed of a tool: what a model reads, where a call goes, and what rules select by.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use serde_transcode::{Transcoder, transcode};
use toolgate_core::Tool;
use toolgate_core::crypto::digest;
use toolgate_core::tool::HttpEndpoint;

const SOURCE_DIGEST: &str = "source_digest";

pub(super) type ToolDigest = [u8; 32];

/// The tools of one source, by their names without the source's prefix.
pub type LockedTools = BTreeMap<String, Arc<LockedTool>>;

/// A tool's record in the lock file. It is kept as compact JSON, which takes a tenth of the memory of a tree.
pub struct LockedTool(Box<str>);

impl LockedTool {
    pub fn of(tool: &Tool) -> Self {
        // Hints that follow from others need no review, and earlier lock files do not have them.
        if let Some(stated) = &tool.stated_annotations {
            let mut as_stated = tool.revised();
            as_stated.annotations.clone_from(stated);
            as_stated.stated_annotations = None;
            return Self::of(&as_stated);
        }
        let mut facts = match &tool.endpoint {
            Some(endpoint) => json!({"endpoint": endpoint.to_string(), "parameters": wire_parameters(tool)}),
            None => json!({"upstream_name": tool.id}),
        };
        if let Some(text) = &tool.operation_text {
            facts["operation"] = json!(text);
        }
        if !tool.tags.is_empty() {
            facts["tags"] = json!(tool.tags);
        }
        if !tool.security.is_empty() {
            facts["scopes"] = json!(tool.security);
        }
        if let Some(digest) = tool.source_digest {
            facts[SOURCE_DIGEST] = digest.to_hex().into();
        }
        // The definition is serialized already, so it is spliced in as text.
        let facts = facts.to_string();
        let unclosed_facts = facts.strip_suffix('}').unwrap_or_default();
        let (common, output) = tool.declared();
        Self([unclosed_facts, r#","definition":{"#, common.trim_start_matches(','), &output, "}}"].concat().into())
    }

    /// A tool with as much of this record as rules look at.
    pub fn to_tool(&self, name: &str) -> Tool {
        let record = self.tree();
        let mut tool = Tool::new(name, "", &json!({}));
        tool.endpoint = record["endpoint"].as_str().and_then(parse_endpoint);
        tool.tags = serde_json::from_value(record["tags"].clone()).unwrap_or_default();
        tool.security = serde_json::from_value(record["scopes"].clone()).unwrap_or_default();
        tool
    }

    /// The method and path, as in `GET /orders`.
    pub fn endpoint(&self) -> Option<String> {
        self.tree()["endpoint"].as_str().map(str::to_owned)
    }

    /// What a file has in place of a record that is written out under `source_path`, which is `<server>/<source>`.
    pub(super) fn reference_to(source_path: &str) -> Self {
        Self(json!(source_path).to_string().into())
    }

    /// The source that this refers to, if it is a reference.
    pub(super) fn referenced_source(&self) -> Option<String> {
        if !self.0.starts_with('"') {
            return None;
        }
        serde_json::from_str(&self.0).ok()
    }

    /// Whether this is a record, and not a reference or some other JSON.
    pub(super) fn is_record(&self) -> bool {
        self.0.starts_with('{')
    }

    pub(super) fn text(&self) -> &str {
        &self.0
    }

    /// The record without the digest of its source. One that nests too deeply for a tree becomes a string.
    pub(super) fn tree(&self) -> Value {
        let mut tree = serde_json::from_str(&self.0).unwrap_or_else(|_| self.text().into());
        if let Value::Object(members) = &mut tree {
            members.shift_remove(SOURCE_DIGEST);
        }
        tree
    }

    /// The digest of what the source said, in hexadecimal.
    pub(super) fn source_digest(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct WithDigest {
            source_digest: String,
        }
        Some(serde_json::from_str::<WithDigest>(&self.0).ok()?.source_digest)
    }

    /// The digest does not depend on the order of keys.
    pub(super) fn digest(&self) -> ToolDigest {
        let mut tree = self.tree();
        tree.sort_all_objects();
        digest(&[tree.to_string().as_bytes()])
    }

    pub(super) fn definition_size(&self) -> usize {
        #[derive(Deserialize)]
        struct WithDefinition<'a> {
            #[serde(borrow)]
            definition: &'a RawValue,
        }
        serde_json::from_str::<WithDefinition<'_>>(&self.0).map_or(0, |record| record.definition.get().len())
    }
}

/// Where each argument is sent, and under what name.
fn wire_parameters(tool: &Tool) -> Value {
    tool.parameters
        .iter()
        .map(|parameter| (&parameter.argument, format!("{:?} {}", parameter.location, parameter.wire_name)))
        .collect()
}

fn parse_endpoint(text: &str) -> Option<HttpEndpoint> {
    let (method, path) = text.split_once(' ')?;
    Some(HttpEndpoint { method: method.parse().ok()?, path: path.to_owned() })
}

impl PartialEq for LockedTool {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.tree() == other.tree()
    }
}

impl Serialize for LockedTool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Transcoder::new(&mut serde_json::Deserializer::from_str(&self.0)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for LockedTool {
    /// A record is parsed apart from the file around it, so that whatever was shallow enough to write can be read.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = <&RawValue>::deserialize(deserializer)?;
        let mut reader = serde_json::Deserializer::from_str(written.get());
        let mut compact = Vec::new();
        transcode(&mut reader, &mut serde_json::Serializer::new(&mut compact)).map_err(de::Error::custom)?;
        let text = String::from_utf8(compact).map_err(de::Error::custom)?;
        Ok(Self(text.into()))
    }
}
