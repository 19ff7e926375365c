//! A source as it is written: one flat set of keys for all kinds.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use toolgate_core::Revision;
use toolgate_core::settings::{HttpUrl, Period, Secret, Size, WordOr, not_null};
use toolgate_upstream::credential::CredentialSettings;
use toolgate_upstream::{HeaderSetting, Proxy, Tls};

use super::documents::{DocumentList, DocumentSetting};
use crate::config::{Binding, Naming, Overrides, Selector};

/// A source of tools.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SourceConfig {
    /// An OpenAPI or Swagger document: its path or URL, or `inline`.
    pub openapi: Option<DocumentSetting>,
    /// The URL of a GraphQL service.
    pub graphql: Option<HttpUrl>,
    /// With `graphql`: one document or several, in which each named query or mutation is a tool.
    pub operations: Option<DocumentList>,
    /// With `graphql`: one document or several, as SDL or as the JSON of an introspection. By default the service is asked.
    pub schema: Option<DocumentList>,
    /// The URL of an MCP server that speaks Streamable HTTP or HTTP+SSE.
    pub mcp: Option<HttpUrl>,
    /// A program and its arguments: an MCP server to run as a child process.
    pub command: Option<Vec<String>>,
    /// The environment of `command`. It inherits only `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM` and `USER`.
    pub env: IndexMap<String, HeaderSetting>,
    /// The only revision of MCP to speak with `mcp` or `command`. By default it is negotiated.
    pub revision: Option<Revision>,
    /// The name of a module that the program which embeds the gateway has registered.
    pub module: Option<String>,
    /// For selectors and logs. The default is `source1`, `source2` and so on.
    pub name: Option<String>,
    /// Replaces the spec's servers, path included.
    pub base_url: Option<HttpUrl>,
    /// What the tools' names are made of: `operation_id`, `summary`, or `fastapi` for the id without its path and method.
    pub naming: Naming,
    /// Put before each tool's name.
    pub prefix: String,
    /// Only these tools are served.
    #[serde(deserialize_with = "not_null")]
    pub include: Option<Box<Selector>>,
    /// These tools are not served.
    pub exclude: Option<Box<Selector>>,
    /// Changes to tools: a map by `operationId` or as in `GET /orders`, or a list whose entries select `tools`.
    pub overrides: Overrides,
    /// Optional arguments that no tool of the source shows or accepts. `body.a.b` reaches into the body.
    pub hidden: Vec<String>,
    /// Paths or URLs of OpenAPI Overlay documents, applied in order.
    pub overlays: Vec<String>,
    /// Parameters that are filled from the caller's token. `body.a.b` reaches into the body.
    pub bind: IndexMap<String, Binding>,
    /// With `bind`, these tools are served even if no binding reaches them. Any other such tool is skipped.
    #[serde(deserialize_with = "not_null")]
    pub unbound: Option<Box<Selector>>,
    pub credential: Option<Box<CredentialSettings>>,
    /// Sent with every call: text, a secret, or a claim of the caller's token.
    pub headers: IndexMap<String, WordOr<String, HeaderOrigin>>,
    /// Sent when fetching from the spec's origin, or for introspection.
    pub spec_headers: IndexMap<String, HeaderSetting>,
    /// How often a spec URL, a GraphQL schema or an MCP server is checked for changes. The default is 1m.
    pub refresh: Option<Period>,
    pub tls: Option<Box<Tls>>,
    pub proxy: Option<Box<Proxy>>,
    /// The time for the upstream to answer. The default is `limits.upstream_time`.
    pub timeout: Option<Period>,
    /// Advertises each tool's `outputSchema`.
    pub output_schema: bool,
    /// Lists an MCP server's schemas as it wrote them, and not in the plain form that every client takes.
    pub verbatim_schemas: bool,
    /// Passes on an MCP server's instructions or a spec's `info`. By default, an MCP server's are passed on unless the
    /// server has its own or a lock applies.
    pub instructions: Option<bool>,
    /// Each tool also needs the scopes that the spec's `security` gives it.
    pub scopes_from_spec: bool,
    /// Gives each tool the argument `_fields`, by which the model picks the fields of the result.
    pub pick_fields: bool,
    /// Larger results are cut, and say so. By default nothing is cut.
    pub max_result_size: Option<Size>,
}

/// Where the value of a header comes from, if it is not written out.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a secret is not written out; use {env: NAME} or {file: PATH}, or else {claim: NAME}")]
#[schemars(inline)]
pub enum HeaderOrigin {
    Claim(Binding),
    Secret(Secret),
}
