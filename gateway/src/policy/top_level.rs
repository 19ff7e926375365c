//! The main file's `deny` rules. They are compiled once, and every server shares them.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use toolgate_core::settings::ConfigError;
use toolgate_core::{Arguments, Caller};

use super::condition::{Condition, Facts};
use super::coverage::{StatedGlobs, may_match_later, unknown_field, unmatched_in_views};
use super::decision::{Hidden, Refusal};
use super::features::{Feature, RequestedName, matches_everything};
use super::rule::Rule;
use super::rule_name::{RuleName, RulePlace};
use super::selector::check_selector;
use super::view::{ResolvedTool, SelectorId, View};
use crate::catalogue::SelectorKey;
use crate::config::{RuleConfig, Selector, Values};

/// Each method that takes a view or a tool needs one for which [`TopLevelRules::resolve`] has been called.
#[derive(Default)]
pub struct TopLevelRules {
    rules: Vec<TopLevelRule>,
    /// A rule's [`SelectorId`] is a position in this list.
    selectors: Vec<Selector>,
}

struct TopLevelRule {
    rule: Rule,
    /// Whether it passes over anonymous servers.
    needs_caller: bool,
}

impl TopLevelRules {
    pub fn new(configs: &[RuleConfig]) -> Result<Self, ConfigError> {
        let mut rules = Self::default();
        for (position, config) in configs.iter().enumerate() {
            let name = RuleName::of_top_level(RulePlace::TopLevel, position);
            rules.add(name, config).map_err(|error| name.locate(error))?;
        }
        Ok(rules)
    }

    /// Adds the rules of a main file that is refused. The file's error is reported, so a faulty rule is just left out.
    pub fn add_refused(&mut self, configs: &[RuleConfig], in_force: &[RuleConfig]) {
        for (position, config) in configs.iter().enumerate().filter(|(_, config)| !in_force.contains(config)) {
            let _ = self.add(RuleName::of_top_level(RulePlace::RefusedFile, position), config);
        }
    }

    fn add(&mut self, name: RuleName, config: &RuleConfig) -> Result<(), ConfigError> {
        let rule = Rule::new(name, config, &Values::default(), |selector| {
            // Any server may have a source of any name.
            let source_names: Vec<&str> = selector.sources.iter().flatten().map(String::as_str).collect();
            check_selector(selector, &source_names)?;
            self.selectors.push(selector.clone());
            Ok(SelectorId(self.selectors.len() - 1))
        })?;
        let needs_caller = config.claims.is_some()
            || config.scopes.is_some()
            || rule.when.as_ref().is_some_and(Condition::reads_claims);
        self.rules.push(TopLevelRule { rule, needs_caller });
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Finds the tools of `view` that each rule selects. Servers that share a catalogue share these sets.
    pub fn resolve(&self, view: &mut View) {
        view.top_level_selections = self.selectors.iter().map(|selector| view.catalogue.select(selector)).collect();
    }

    /// Takes the tools that `caller` is denied out of `visible`.
    pub fn hide(&self, visible: &mut FixedBitSet, view: &View, caller: Option<&Caller>) {
        for rule in self.applying_to(caller).filter(|rule| rule.is_about_tools && rule.when.is_none()) {
            visible.difference_with(selected(rule, view));
        }
    }

    /// Agrees with [`TopLevelRules::hide`] for one tool.
    pub fn check_visible(&self, target: ResolvedTool<'_>, caller: Option<&Caller>) -> Result<(), Hidden> {
        match self.about(target, caller).find(|rule| rule.when.is_none()) {
            Some(rule) => Err(Hidden::DeniedBy(rule.name)),
            None => Ok(()),
        }
    }

    pub fn check_call(
        &self,
        target: ResolvedTool<'_>,
        caller: Option<&Caller>,
        arguments: &Arguments,
    ) -> Result<(), Refusal> {
        Refusal::by_any(self.about(target, caller), &Facts::new(target, caller, arguments))
    }

    /// Whether `caller` is denied the prompt or resource `name`. Without a name, whether they are denied all.
    pub fn denies(&self, feature: Feature, name: Option<&str>, caller: Option<&Caller>) -> bool {
        let mut globs = self.applying_to(caller).flat_map(|rule| rule.features.globs(feature)).peekable();
        match name {
            Some(name) if globs.peek().is_some() => {
                let name = RequestedName::new(feature, name);
                globs.any(|glob| name.possibly_matches(glob))
            }
            _ => globs.any(matches_everything),
        }
    }

    /// Warns of what matches no tool in any of `views`, which are those of all servers.
    pub fn warnings(&self, views: &[&View]) -> Vec<ConfigError> {
        let mut warnings = Vec::new();
        for TopLevelRule { rule, .. } in &self.rules {
            let selector = rule.tools.map(|id| &self.selectors[id.0]);
            if let Some(warning) = unknown_field(rule, selector, views, |view| selected(rule, view)) {
                warnings.push(rule.name.locate(warning.at("when")));
            }
            let Some(selector) = selector else { continue };
            let mut unmatched: Vec<ConfigError> =
                SelectorKey::ALL.into_iter().flat_map(|key| unmatched_in_views(selector, key, views)).collect();
            let matches_nothing = |view: &&View| selected(rule, view).is_clear() && !may_match_later(selector, view);
            if unmatched.is_empty() && views.iter().all(matches_nothing) {
                unmatched.push(ConfigError::new("this matches no tool of any server"));
            }
            warnings.extend(unmatched.into_iter().map(|warning| rule.name.locate(warning.at("tools"))));
        }
        warnings
    }

    /// The globs that the rules write out for `feature`.
    pub fn stated_globs(&self, feature: Feature) -> StatedGlobs<'_> {
        StatedGlobs::of(self.rules.iter().map(|rule| &rule.rule), feature)
    }

    fn applying_to(&self, caller: Option<&Caller>) -> impl Iterator<Item = &Rule> {
        let rules = self.rules.iter().filter(move |rule| caller.is_some() || !rule.needs_caller);
        rules.map(|rule| &rule.rule).filter(move |rule| rule.applies_to(caller))
    }

    fn about(&self, target: ResolvedTool<'_>, caller: Option<&Caller>) -> impl Iterator<Item = &Rule> {
        self.applying_to(caller)
            .filter(move |rule| rule.is_about_tools && selected(rule, target.view).contains(target.position))
    }
}

/// A view that was not resolved has all its tools denied.
fn selected<'a>(rule: &Rule, view: &'a View) -> &'a FixedBitSet {
    let selection = rule.tools.and_then(|id| view.top_level_selections.get(id.0));
    selection.map_or(view.catalogue.served_positions(), Arc::as_ref)
}
