//! A server's `redact` rules.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolgate_core::settings::not_null;

use super::ClaimConditions;

/// What a rule matches becomes `[redacted]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct RedactConfig {
    /// Keys of JSON objects, at any depth and in any letter case. Content that is not JSON is then withheld.
    pub fields: Vec<String>,
    pub patterns: Vec<Pattern>,
    /// A regular expression, which is matched against each string, key and number.
    #[serde(deserialize_with = "not_null")]
    pub regex: Option<String>,
    /// The callers to whom the rule does not apply. Their arguments are still redacted in the audit log.
    #[serde(deserialize_with = "not_null")]
    pub unless: Option<Exemption>,
}

impl fmt::Display for RedactConfig {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if !self.fields.is_empty() {
            parts.push(format!("the fields {}", json!(self.fields)));
        }
        if !self.patterns.is_empty() {
            parts.push(format!("the patterns {}", json!(self.patterns)));
        }
        parts.extend(self.regex.iter().map(|regex| format!("the regex `{regex}`")));
        write!(formatter, "{}", parts.join(" and "))?;
        self.unless.iter().try_for_each(|unless| write!(formatter, " unless the caller has {}", json!(unless.claims)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    Email,
    Card,
    Iban,
    UsSsn,
    Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exemption {
    pub claims: ClaimConditions,
}
