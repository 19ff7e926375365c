//! What a definition withholds, which applies even if the rest of it is refused.

use std::borrow::Cow;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;
use toolgate_core::json;
use toolgate_core::settings::WordOr;

use super::curation::Naming;
use super::file::YamlFile;
use super::server::{
    All, ApproveConfig, AuthConfig, RateLimitConfig, RedactConfig, RuleConfig, ServerConfig, SourceConfig,
};
use super::values::Values;

/// Those of one server. `None` restricts nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Restrictions {
    pub auth: Option<Box<AuthConfig>>,
    pub allow: Option<Box<[RuleConfig]>>,
    pub deny: Vec<RuleConfig>,
    pub confirm: Vec<RuleConfig>,
    pub approve: Vec<ApproveConfig>,
    pub redact: Vec<RedactConfig>,
    pub rate_limits: Vec<RateLimitConfig>,
    pub sources: Option<Box<[SourceConfig]>>,
    /// How each source names its tools, where `sources` does not parse.
    pub namings: Vec<SourceNaming>,
    pub max_name_length: Option<usize>,
    /// Whether it is certain that the definition has no `registry`.
    pub is_unlisted: bool,
    /// What the rules of a tenant read.
    pub values: Values,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SourceNaming {
    pub source: Option<String>,
    pub prefix: String,
    /// `None` if it does not parse.
    pub naming: Option<Naming>,
}

impl SourceNaming {
    fn salvage(source: &Value) -> Self {
        Self {
            source: parse(&source["name"]),
            prefix: parse(&source["prefix"]).unwrap_or_default(),
            naming: source.get("naming").map_or(Some(Naming::OperationId), parse),
        }
    }
}

impl Restrictions {
    /// These leave nothing of a server.
    pub fn total() -> Self {
        Self { sources: Some(Box::default()), ..Self::default() }
    }

    pub fn is_total(&self) -> bool {
        self.sources.as_ref().is_some_and(|sources| sources.is_empty())
    }

    pub fn of(config: &ServerConfig) -> Self {
        let auth = match &config.auth {
            Some(WordOr::Other(auth)) => Some(auth.clone()),
            Some(WordOr::Word(_)) | None => None,
        };
        let allow = match &config.allow {
            Some(WordOr::Other(rules)) => Some(rules.clone()),
            None if auth.is_some() => Some(Box::default()),
            Some(WordOr::Word(All::All)) | None => None,
        };
        Self {
            auth,
            allow,
            deny: config.deny.clone(),
            confirm: config.confirm.clone(),
            approve: config.approve.clone(),
            redact: config.redact.clone(),
            rate_limits: config.rate_limits.clone(),
            sources: Some(config.sources.clone()),
            namings: Vec::new(),
            max_name_length: config.max_name_length,
            is_unlisted: config.registry.is_none(),
            values: config.values.clone(),
        }
    }

    /// Takes the parts that parse from a definition that does not. A key that is absent may only be misspelt.
    pub fn salvage(definition: &Value) -> Self {
        let allow = match definition.get("allow") {
            // This is what remains when the last rule is deleted.
            Some(Value::Null) => Some(Box::default()),
            _ => parse(&definition["allow"]),
        };
        let sources: Option<Box<[SourceConfig]>> = parse(&definition["sources"]);
        let unparsed = if sources.is_none() { json::items(&definition["sources"]) } else { &[] };
        Self {
            auth: parse(&definition["auth"]),
            allow,
            deny: json::items(&definition["deny"]).iter().filter_map(parse).collect(),
            confirm: json::items(&definition["confirm"]).iter().filter_map(parse).collect(),
            approve: json::items(&definition["approve"]).iter().filter_map(parse).collect(),
            redact: one_or_many(&definition["redact"]).iter().map(salvage_redact).collect(),
            rate_limits: json::items(&definition["rate_limits"]).iter().filter_map(parse).collect(),
            sources,
            namings: unparsed.iter().map(SourceNaming::salvage).collect(),
            max_name_length: parse(&definition["max_name_length"]),
            is_unlisted: false,
            values: Values::default(),
        }
    }

    pub fn rules(&self) -> impl Iterator<Item = Cow<'_, RuleConfig>> {
        let plain = self.allow.iter().flatten().chain(&self.deny).chain(&self.confirm);
        plain.map(Cow::Borrowed).chain(self.approve.iter().map(|approve| Cow::Owned(approve.rule())))
    }
}

/// A mistake in one name or pattern leaves the others, and a mistake in `unless` exempts nobody.
fn salvage_redact(rule: &Value) -> RedactConfig {
    RedactConfig {
        fields: one_or_many(&rule["fields"]).iter().filter_map(parse).collect(),
        patterns: one_or_many(&rule["patterns"]).iter().filter_map(parse).collect(),
        regex: parse(&rule["regex"]),
        unless: parse(&rule["unless"]),
    }
}

fn one_or_many(part: &Value) -> &[Value] {
    part.as_array().map_or(std::slice::from_ref(part), Vec::as_slice)
}

/// Uses the parser of files, so that a part means what it would in a whole one.
pub(super) fn parse<T: DeserializeOwned>(part: &Value) -> Option<T> {
    if part.is_null() {
        return None;
    }
    YamlFile::from_text(Path::new(""), part.to_string()).parse().ok()
}
