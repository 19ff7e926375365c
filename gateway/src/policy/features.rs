//! Matching rules against the prompts and resources of upstream MCP servers.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use toolgate_core::settings::{At, ConfigError};
use wildmatch::WildMatch;

use super::rule_name::{Effect, RuleName};
use crate::config::RuleConfig;

/// Matching a longer name would hold up an I/O worker, so it counts as one that could mean anything.
const MAX_MATCHED_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Prompts,
    Resources,
}

/// The globs that one rule has for each [`Feature`].
pub(super) struct FeatureGlobs {
    prompts: Vec<WildMatch>,
    resources: Vec<WildMatch>,
    /// Whether the configuration writes them out.
    pub are_stated: bool,
}

impl FeatureGlobs {
    pub fn new(name: RuleName, config: &RuleConfig) -> Result<Self, ConfigError> {
        // A rule that names nothing allows only tools, but denies everything.
        let names_nothing =
            config.tools.is_none() && config.prompts.is_none() && config.resources.is_none() && config.when.is_none();
        if name == RuleName::ALLOW_ALL || (name.effect == Effect::Deny && names_nothing) {
            return Ok(Self {
                prompts: vec![WildMatch::new("*")],
                resources: vec![WildMatch::new("*")],
                are_stated: false,
            });
        }
        Ok(Self {
            prompts: compile_globs(config.prompts.as_deref(), name, config).at("prompts")?,
            resources: compile_globs(config.resources.as_deref(), name, config).at("resources")?,
            are_stated: true,
        })
    }

    pub fn globs(&self, feature: Feature) -> &[WildMatch] {
        match feature {
            Feature::Prompts => &self.prompts,
            Feature::Resources => &self.resources,
        }
    }
}

fn compile_globs(
    patterns: Option<&[String]>,
    name: RuleName,
    rule: &RuleConfig,
) -> Result<Vec<WildMatch>, ConfigError> {
    let Some(patterns) = patterns else { return Ok(Vec::new()) };
    if patterns.is_empty() || rule.when.is_some() || name.effect == Effect::Confirm {
        return Err(ConfigError::new("give at least one glob, in an `allow` or `deny` rule without `when`"));
    }
    Ok(patterns.iter().map(|pattern| WildMatch::new(pattern)).collect())
}

pub(super) fn matches_everything(glob: &WildMatch) -> bool {
    glob.pattern_chars() == ['*']
}

/// The name of a prompt or the URI of a resource, as a caller wrote it.
///
/// An upstream may decode a URI, strip its white space, resolve its dots and ignore its query. So an `allow` rule must
/// match whatever the name could then mean, and a `deny` rule need only match one of those meanings.
pub(super) struct RequestedName<'a> {
    written: &'a str,
    decoded: Cow<'a, str>,
    /// Whether an upstream could take it for some quite different name.
    is_ambiguous: bool,
}

impl<'a> RequestedName<'a> {
    pub fn new(feature: Feature, written: &'a str) -> Self {
        if written.len() > MAX_MATCHED_BYTES {
            return Self { written, decoded: written.into(), is_ambiguous: true };
        }
        let decoded = percent_decode_str(written).decode_utf8_lossy();
        let is_ambiguous = feature == Feature::Resources && is_ambiguous_uri(&decoded);
        Self { written, decoded, is_ambiguous }
    }

    pub fn surely_matches(&self, glob: &WildMatch) -> bool {
        matches_everything(glob) || (!self.is_ambiguous && glob.matches(self.written))
    }

    pub fn possibly_matches(&self, glob: &WildMatch) -> bool {
        if self.is_ambiguous || glob.matches(self.written) {
            return true;
        }
        let without_query = self.decoded.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        let in_any_case = WildMatch::new_case_insensitive(&glob.pattern());
        in_any_case.matches(&self.decoded) || in_any_case.matches(without_query)
    }
}

fn is_ambiguous_uri(decoded: &str) -> bool {
    let has_dot_segment = decoded.split(['/', '\\', '?', '#']).any(|segment| segment == "." || segment == "..");
    has_dot_segment || decoded.contains(char::is_control) || decoded.trim() != decoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_very_long_name_is_granted_only_where_every_name_is() {
        let written = "a".repeat(MAX_MATCHED_BYTES + 1);
        let name = RequestedName::new(Feature::Prompts, &written);
        assert!(name.surely_matches(&WildMatch::new("*")));
        assert!(!name.surely_matches(&WildMatch::new("a*")));
        assert!(name.possibly_matches(&WildMatch::new("b")));
    }
}
