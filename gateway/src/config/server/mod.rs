//! The configuration of one server. A file in `servers_dir` and an `McpServer` resource hold the same.

mod approve;
mod documents;
mod idle;
mod redact;
mod source;
mod source_kind;

use std::num::NonZeroU32;

pub use approve::*;
pub use documents::{DocumentList, DocumentSetting, SpecReference};
use indexmap::IndexMap;
pub use redact::{Exemption, Pattern, RedactConfig};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
pub use source::SourceConfig;
pub use source_kind::{
    CommonSettings, FetchSettings, GraphQlSettings, HttpSettings, McpAddress, McpSettings, OpenApiSettings, SourceKind,
};
use toolgate_core::settings::{Period, WordOr, not_null};

use crate::config::Selector;
use crate::config::values::Values;

/// Each claim, by name or JSON Pointer, must equal its value or be an array that holds it. A list means any of them.
pub type ClaimConditions = IndexMap<String, Value>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct ServerConfig {
    /// Makes the server a tenant of this template. It then has no other key but `values`.
    #[serde(default)]
    pub template: Option<String>,
    /// The tenant's values, by name.
    #[serde(default)]
    pub values: Values,
    /// Tells a model what the server is for.
    #[serde(default)]
    pub instructions: Option<String>,
    /// Whose tokens are accepted. Required: `anonymous` must be written out.
    #[serde(default)]
    pub auth: Option<WordOr<Anonymous, Box<AuthConfig>>>,
    /// Required, unless there is a `template`.
    #[serde(default)]
    pub sources: Box<[SourceConfig]>,
    /// A call needs one of these rules. Required unless `auth` is `anonymous`: `all` must be written out.
    #[serde(default, deserialize_with = "not_null")]
    pub allow: Option<WordOr<All, Box<[RuleConfig]>>>,
    /// A call must meet none of these rules.
    #[serde(default)]
    pub deny: Vec<RuleConfig>,
    /// A call that meets one of these rules runs only when the person has agreed.
    #[serde(default)]
    pub confirm: Vec<RuleConfig>,
    /// A call that meets some of these rules runs only when a second person, who satisfies them all, has approved it.
    #[serde(default)]
    pub approve: Vec<ApproveConfig>,
    /// Values that are masked in all that reaches a client, and in audited arguments.
    #[serde(default)]
    pub redact: Vec<RedactConfig>,
    #[serde(default)]
    pub rate_limits: Vec<RateLimitConfig>,
    /// `search` lists a few fixed tools, through which a model finds and calls the others.
    #[serde(default)]
    pub listing: Listing,
    /// Only with `listing: search`.
    #[serde(default)]
    pub search: Option<Box<SearchConfig>>,
    /// Longer names of tools are shortened, to leave room for a prefix that a client adds. The default is 64.
    #[serde(default)]
    pub max_name_length: Option<usize>,
    /// How many tools a page of the listing has. By default there is one page.
    #[serde(default)]
    pub page_size: Option<NonZeroU32>,
    /// A call that is still running after this long becomes a task, for a client that takes tasks. The default is 10s.
    #[serde(default)]
    pub task_after: Option<Period>,
    /// Gives clients of revisions before 2026-07-28 a session. `{}` turns it on with the defaults.
    #[serde(default, deserialize_with = "not_null")]
    pub sessions: Option<SessionsConfig>,
    /// Also serves the HTTP+SSE transport of 2024-11-05, at `/server/<serverId>/sse`. It needs `sessions`.
    #[serde(default)]
    pub legacy_sse: bool,
    /// Lists the server in the gateway's MCP registry, which anyone may read.
    #[serde(default, deserialize_with = "not_null")]
    pub registry: Option<Box<RegistryConfig>>,
}

impl<'de> Deserialize<'de> for ServerConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let config = Self::deserialize(deserializer)?;
        let fault = match &config.template {
            Some(template) if config != Self::of_tenant(template.clone(), config.values.clone()) => {
                "a server with `template` has only `values` beside it; its other keys are the template's"
            }
            None if !config.values.is_empty() => "`values` is only for a server with `template`",
            None if config.sources.is_empty() => "the key `sources` is missing or empty; list at least one source",
            _ => return Ok(config),
        };
        Err(de::Error::custom(fault))
    }
}

impl ServerConfig {
    pub const DEFAULT_TASK_AFTER: Period = Period::seconds(10);

    pub fn of_tenant(template: String, values: Values) -> Self {
        Self { template: Some(template), values, ..Self::default() }
    }

    pub fn needs_database(&self) -> bool {
        self.takes_api_keys() || !self.approve.is_empty()
    }

    pub fn takes_api_keys(&self) -> bool {
        matches!(&self.auth, Some(WordOr::Other(auth)) if auth.api_keys)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Listing {
    #[default]
    All,
    Search,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SearchConfig {
    /// Tools that are listed as well.
    #[serde(deserialize_with = "not_null")]
    pub pinned: Option<Selector>,
    /// Each word or phrase, with those that mean the same.
    pub synonyms: IndexMap<String, Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RegistryConfig {
    /// What the server is for, in at most 100 characters.
    pub description: String,
    /// A name for people, in at most 100 characters.
    #[serde(default)]
    pub title: Option<String>,
    /// The default is `1.0.0`.
    #[serde(default)]
    pub version: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SessionsConfig {
    /// A session without requests or an open stream ends after this long.
    pub idle_timeout: Period,
    /// How many sessions the server may have, over all replicas that share a `store`.
    pub max: usize,
}

impl Default for SessionsConfig {
    fn default() -> Self {
        Self { idle_timeout: Period::seconds(30 * 60), max: 10_000 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Anonymous {
    Anonymous,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum All {
    All,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuthConfig {
    /// Names under the configuration's `issuers`.
    #[serde(default)]
    pub issuers: Vec<String>,
    /// Also accepts the keys that `toolgate keys create` makes for this server.
    #[serde(default)]
    pub api_keys: bool,
    /// A token must name one of these. The default is the server's own URL.
    #[serde(default)]
    pub audiences: Option<Vec<String>>,
    /// What every caller must have. Required with an issuer that has `login`, and when another server accepts the same
    /// issuer and audience.
    #[serde(default, deserialize_with = "not_null")]
    pub claims: Option<ClaimConditions>,
    /// The scopes that clients are told to ask for. The default is those of the `allow` rules.
    #[serde(default)]
    pub advertised_scopes: Option<Vec<String>>,
}

/// A rule applies when everything that it states holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct RuleConfig {
    /// The default is all tools, or none in a rule that names `prompts` or `resources`.
    #[serde(deserialize_with = "not_null")]
    pub tools: Option<Selector>,
    /// Globs over the names of upstream MCP servers' prompts, prefix included.
    #[serde(deserialize_with = "not_null")]
    pub prompts: Option<Vec<String>>,
    /// Globs over the URIs of upstream MCP servers' resources.
    #[serde(deserialize_with = "not_null")]
    pub resources: Option<Vec<String>>,
    /// The token must have all of these.
    #[serde(deserialize_with = "not_null")]
    pub scopes: Option<Vec<String>>,
    #[serde(deserialize_with = "not_null")]
    pub claims: Option<ClaimConditions>,
    /// A CEL expression over `args`, `claims` and `tool`.
    #[serde(deserialize_with = "not_null")]
    pub when: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RateLimitConfig {
    pub per: Per,
    /// Calls allowed in each window.
    pub requests: NonZeroU32,
    pub window: Period,
    /// The default is all tools.
    #[serde(default)]
    pub tools: Option<Selector>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    Caller,
    Server,
}
