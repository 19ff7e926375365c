//! The configuration of the audit log, of traces and of usage.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate_core::settings::{HttpUrl, Period};
use toolgate_upstream::{HeaderSetting, Tls};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditWord {
    Stdout,
    Stderr,
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AuditConfig {
    /// A file to append to, in place of standard output. It is opened again after a rotation.
    pub file: Option<PathBuf>,
    /// Also records each call's arguments.
    pub arguments: bool,
    /// Claims of the caller to record, each by its name or as a JSON Pointer.
    pub claims: Vec<String>,
    /// Refuses a write whose `started` line the destination does not take within a second.
    pub required: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TracingConfig {
    /// An OTLP/HTTP collector, as in `http://collector:4318`. Without a path, `/v1/traces` is added.
    pub otlp_url: HttpUrl,
    /// The share of calls without a trace of their own that get one, from 0 to 1. By default
    /// `OTEL_TRACES_SAMPLER` decides, or else all do.
    #[serde(default)]
    pub sample: Option<f64>,
    /// The default is `OTEL_SERVICE_NAME`, or else `toolgate`.
    #[serde(default)]
    pub service_name: Option<String>,
    #[serde(default)]
    pub headers: IndexMap<String, HeaderSetting>,
    #[serde(default)]
    pub tls: Tls,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct UsageConfig {
    /// For how long counts are kept. With `0s`, nothing is counted.
    pub retention: Period,
}

impl Default for UsageConfig {
    fn default() -> Self {
        Self { retention: Period::seconds(90 * 24 * 3600) }
    }
}
