//! The rules that have a second person approve a call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate_core::settings::{HttpUrl, Period, Secret, not_null};
use toolgate_upstream::{Proxy, Tls};

use super::{ClaimConditions, RuleConfig};
use crate::config::Selector;

/// A rule applies when all that it states of `tools`, `scopes`, `claims` and `when` holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApproveConfig {
    /// The default is all tools.
    #[serde(default, deserialize_with = "not_null")]
    pub tools: Option<Selector>,
    /// The caller's token must have all of these.
    #[serde(default, deserialize_with = "not_null")]
    pub scopes: Option<Vec<String>>,
    /// Those of the caller.
    #[serde(default, deserialize_with = "not_null")]
    pub claims: Option<ClaimConditions>,
    /// A CEL expression over `args`, `claims` and `tool`.
    #[serde(default, deserialize_with = "not_null")]
    pub when: Option<String>,
    /// Who may approve. They also meet the server's `auth.claims`, and are not the caller.
    pub by: ApproverConfig,
    /// How long after the request it can be decided, and its approval used.
    #[serde(default = "default_expiry")]
    pub expires: Period,
    /// A webhook that is told of each new request.
    #[serde(default, deserialize_with = "not_null")]
    pub notify: Option<Box<NotifyConfig>>,
}

impl ApproveConfig {
    /// The part that says which calls need the approval.
    pub fn rule(&self) -> RuleConfig {
        RuleConfig {
            tools: self.tools.clone(),
            prompts: None,
            resources: None,
            scopes: self.scopes.clone(),
            claims: self.claims.clone(),
            when: self.when.clone(),
        }
    }
}

fn default_expiry() -> Period {
    Period::seconds(3600)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApproverConfig {
    /// `{}` admits everyone who meets the server's `auth.claims`.
    #[serde(deserialize_with = "claims_not_null")]
    pub claims: ClaimConditions,
}

/// YAML would read a key without a value as an empty map, which admits everyone.
fn claims_not_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<ClaimConditions, D::Error> {
    not_null(deserializer).map(Option::unwrap_or_default)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NotifyConfig {
    pub url: HttpUrl,
    /// Signs each notification as Standard Webhooks do. It is `whsec_` and base64.
    #[serde(default)]
    pub secret: Option<Secret>,
    #[serde(default)]
    pub tls: Tls,
    #[serde(default)]
    pub proxy: Option<Proxy>,
}
