//! The configuration that picks tools and changes them.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolgate_core::settings::{Period, Size, not_null};

/// A tool matches when it matches every key given, and any one value within a key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selector {
    /// Globs over the served name, prefix included.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub names: Option<Vec<String>>,
    /// Names of the server's sources.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub sources: Option<Vec<String>>,
    /// Tags of the operation.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<String>>,
    /// HTTP methods.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub methods: Option<Vec<String>>,
    /// Globs over the path as the spec writes it.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
}

/// Changes to the tools that one entry of `overrides` is about.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Override {
    /// The tools to change. Only in a list, where it is required.
    #[serde(deserialize_with = "not_null")]
    pub tools: Option<Selector>,
    /// The tool's name, before the source's prefix.
    pub name: Option<String>,
    pub description: Option<String>,
    pub annotations: Annotations,
    /// Optional arguments that are neither shown nor accepted. `body.a.b` reaches into the body.
    pub hidden: Vec<String>,
    /// Arguments that always have the value given, and are neither shown nor accepted.
    pub fixed: IndexMap<String, Value>,
    /// Takes the place of the source's `output_schema` for this tool.
    pub output_schema: Option<bool>,
    /// Only these fields of a result are shown, as in `items.user.name`. Arrays are passed through; `*` is any key.
    #[serde(deserialize_with = "not_null")]
    pub keep_fields: Option<Vec<String>>,
    /// These fields of a result are never shown, at any depth and in any letter case.
    pub remove_fields: Vec<String>,
    /// Takes the place of the source's `max_result_size` for this tool.
    pub max_result_size: Option<Size>,
    /// Takes the place of the source's `timeout` for this tool. With `poll`, it bounds the whole job.
    pub timeout: Option<Period>,
    /// Follows a job that the API accepts to its end. Only for an `openapi` source.
    #[serde(deserialize_with = "not_null")]
    pub poll: Option<PollConfig>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct PollConfig {
    /// A CEL condition over `result`, the body of a poll's reply. Without it, any answer but a 202 ends the job.
    pub until: Option<String>,
    /// The time between two polls, unless the API sends `Retry-After`.
    pub every: Period,
}

impl Default for PollConfig {
    fn default() -> Self {
        Self { until: None, every: Period::seconds(1) }
    }
}

impl Override {
    /// Whether the tool's results may differ from what its source gave.
    pub fn trims(&self) -> bool {
        self.keep_fields.is_some() || !self.remove_fields.is_empty() || self.max_result_size.is_some()
    }

    /// Whether it keeps an argument or a field of a result from the model.
    pub fn restricts(&self) -> bool {
        self.keep_fields.is_some()
            || !self.remove_fields.is_empty()
            || !self.hidden.is_empty()
            || !self.fixed.is_empty()
    }

    /// Whether it keeps anything from the model that `other` does not.
    pub fn restricts_beyond(&self, other: &Self) -> bool {
        self.hidden.iter().any(|argument| !other.hidden.contains(argument))
            || self.fixed.iter().any(|(argument, value)| other.fixed.get(argument) != Some(value))
            || self.remove_fields.iter().any(|field| !other.remove_fields.contains(field))
            || (self.keep_fields.is_some() && self.keep_fields != other.keep_fields)
    }
}

/// What the names of a spec's tools are made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Naming {
    #[default]
    OperationId,
    Summary,
    Fastapi,
}

/// Hints for clients, in MCP's own spelling.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct Annotations {
    pub title: Option<String>,
    pub read_only_hint: Option<bool>,
    pub destructive_hint: Option<bool>,
    pub idempotent_hint: Option<bool>,
    pub open_world_hint: Option<bool>,
}

/// Where a bound parameter's value comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    /// A claim of the caller's token: its name, or a JSON Pointer.
    pub claim: String,
}
