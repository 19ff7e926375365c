//! Rules about the prompts and resources of upstream MCP servers.

use toolgate_core::Caller;
use toolgate_core::settings::ConfigError;
use wildmatch::WildMatch;

use super::{Effect, Policy, RuleName};
use crate::config::RuleConfig;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Prompts,
    Resources,
}

/// The globs that one rule has for each [`Feature`].
pub(super) struct Features([Vec<WildMatch>; 2]);

impl Features {
    pub fn new(name: RuleName, config: &RuleConfig) -> Result<Self, ConfigError> {
        let stated = [("prompts", &config.prompts), ("resources", &config.resources)];
        let is_unfit = |globs: &Vec<String>| globs.is_empty() || config.when.is_some() || name.0 == Effect::Confirm;
        if let Some((key, _)) = stated.iter().find(|(_, globs)| globs.as_ref().is_some_and(is_unfit)) {
            return Err(ConfigError::new("give at least one glob, in an `allow` or `deny` rule without `when`").at(key));
        }
        // A rule that names nothing allows only tools, but denies everything.
        let names_nothing =
            config.tools.is_none() && config.when.is_none() && stated.iter().all(|(_, globs)| globs.is_none());
        let is_about_all = name.1.is_none() || (name.0 == Effect::Deny && names_nothing);
        let globs = |stated: &Option<Vec<String>>| {
            stated.iter().flatten().map(String::as_str).chain(is_about_all.then_some("*")).map(WildMatch::new).collect()
        };
        Ok(Self(stated.map(|(_, stated)| globs(stated))))
    }
}

impl Policy {
    /// Whether `caller` may use the prompt or resource `name`. Without a name, whether there could be any such.
    pub fn grants(&self, feature: Feature, name: Option<&str>, caller: Option<&Caller>) -> bool {
        let globs = |effect| {
            let applying = self.rules.iter().filter(move |rule| rule.name.0 == effect && rule.fits(caller));
            applying.flat_map(move |rule| &rule.features.0[feature as usize])
        };
        let is_everything = |glob: &WildMatch| glob.pattern_chars() == ['*'];
        let Some(name) = name else {
            return globs(Effect::Allow).next().is_some() && !globs(Effect::Deny).any(is_everything);
        };
        // An upstream may decode a URI, strip its white space, resolve its dots and ignore its query, so a glob must
        // hold for what it could then mean.
        let decoded = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
        let is_ambiguous = feature == Feature::Resources
            && (decoded.split(['/', '\\', '?', '#']).any(|segment| segment == "." || segment == "..")
                || decoded.contains(char::is_control)
                || decoded.trim() != decoded);
        let bare = decoded.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        let is_denied = |glob: &WildMatch| {
            let loose = WildMatch::new_case_insensitive(&glob.pattern());
            is_ambiguous || glob.matches(name) || loose.matches(&decoded) || loose.matches(bare)
        };
        globs(Effect::Allow).any(|glob| is_everything(glob) || (!is_ambiguous && glob.matches(name)))
            && !globs(Effect::Deny).any(is_denied)
    }
}
