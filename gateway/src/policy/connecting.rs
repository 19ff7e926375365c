//! Who is offered the tool that gives the link for connecting to a source.
//!
//! Rules are written about the source's real tools, which are not known yet. So it is offered to whoever could be
//! granted anything of the source. It sends nothing, so no condition or confirmation applies to it.

use toolgate_core::Caller;

use super::coverage::may_match_later;
use super::decision::Hidden;
use super::features::Feature;
use super::rule::{Rule, count_missing_scopes};
use super::rule_name::{Effect, RuleName};
use super::rule_set::Policy;
use super::view::View;
use crate::config::Selector;

impl Policy {
    /// The rule by which `caller` may use the one tool of `view`.
    pub fn check_may_connect(&self, view: &View, caller: Option<&Caller>) -> Result<RuleName, Hidden> {
        for later in &self.narrowed_by {
            later.rule_for_connecting(&self.selectors, view, caller)?;
        }
        self.rule_for_connecting(&self.selectors, view, caller)
    }

    fn rule_for_connecting(
        &self,
        selectors: &[Selector],
        view: &View,
        caller: Option<&Caller>,
    ) -> Result<RuleName, Hidden> {
        let mut denying = self.tool_rules(Effect::Deny).filter(|rule| rule.always_applies_to(caller));
        if let Some(rule) = denying.find(|rule| !view.selected(rule.tools).is_clear()) {
            return Err(Hidden::DeniedBy(rule.name));
        }
        let allowing =
            self.rules(Effect::Allow).filter(|rule| rule.matches_claims(caller) && may_grant(rule, selectors, view));
        match allowing.min_by_key(|rule| count_missing_scopes(caller, &rule.scopes)) {
            Some(rule) if rule.applies_to(caller) => Ok(rule.name),
            Some(rule) => Err(Hidden::NeedsScopes { scopes: rule.scopes.clone(), rule: rule.name }),
            None => Err(Hidden::NotGranted),
        }
    }
}

fn may_grant(rule: &Rule, selectors: &[Selector], view: &View) -> bool {
    let Some(id) = rule.tools else { return true };
    let selector = &selectors[id.0];
    let has_name = |globs: &Vec<String>| globs.iter().any(|glob| may_match_after(view.catalogue.prefix(), glob));
    let may_grant_tools = may_match_later(selector, view) && selector.names.as_ref().is_none_or(has_name);
    may_grant_tools || [Feature::Prompts, Feature::Resources].iter().any(|it| !rule.features.globs(*it).is_empty())
}

/// Whether `glob` could match a name that begins with `prefix`, which may be served with a `_` before it.
fn may_match_after(prefix: &str, glob: &str) -> bool {
    let (prefix, glob) = (prefix.trim_start_matches('_'), glob.trim_start_matches('_'));
    glob.starts_with(prefix) || glob.split_once(['*', '?']).is_some_and(|(start, _)| prefix.starts_with(start))
}
