//! What a policy decides for one caller: what they see, and what they may call.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use toolgate_core::failure::{Blame, Classify, Retry};
use toolgate_core::{Arguments, Caller};
use wildmatch::WildMatch;

use super::approval::ApprovalRule;
use super::condition::{ConditionError, Facts};
use super::features::{Feature, RequestedName, matches_everything};
use super::rule::{Rule, count_missing_scopes, has_scopes};
use super::rule_name::{Effect, RuleName};
use super::rule_set::Policy;
use super::view::{ResolvedTool, View};

/// Why a caller does not see a tool.
#[derive(Debug, PartialEq)]
pub enum Hidden {
    /// With all of these scopes, this rule would show the caller the tool.
    NeedsScopes {
        scopes: Vec<String>,
        rule: RuleName,
    },
    DeniedBy(RuleName),
    NotGranted,
}

/// A call that may run.
pub struct Permit {
    pub allowed_by: RuleName,
    /// The rule that has the user confirm the call first.
    pub confirm_by: Option<RuleName>,
    /// The rules that have a second person approve it first. One person must satisfy them all.
    pub approve_by: Vec<Arc<ApprovalRule>>,
}

impl Permit {
    /// The rule that asks the most of the call.
    pub fn strictest_rule(&self) -> RuleName {
        self.approve_by.first().map(|rule| rule.name).or(self.confirm_by).unwrap_or(self.allowed_by)
    }
}

/// A call that a rule's `when` refuses.
#[derive(Debug)]
pub struct Refusal {
    pub rule: RuleName,
    pub condition: String,
    /// Why the condition could not be evaluated.
    pub error: Option<ConditionError>,
}

impl Refusal {
    /// Refuses a call unless the condition of each of the `deny` rules is false.
    pub(super) fn by_any<'a>(rules: impl Iterator<Item = &'a Rule>, facts: &Facts<'_>) -> Result<(), Self> {
        for rule in rules {
            match rule.evaluate(facts) {
                Ok(false) => {}
                outcome => return Err(Self::by(rule, outcome.err())),
            }
        }
        Ok(())
    }

    /// Tells the operator what became of the condition.
    pub fn describe_condition(&self) -> String {
        match &self.error {
            Some(error) => format!("`{}` cannot be evaluated, so the call is refused: {error}", self.condition),
            None => format!("`{}` is {}", self.condition, self.rule.effect == Effect::Deny),
        }
    }

    pub(super) fn by(rule: &Rule, error: Option<ConditionError>) -> Self {
        let condition = rule.when.as_ref().map_or("", |condition| condition.source());
        Self { rule: rule.name, condition: condition.to_owned(), error }
    }
}

impl Classify for Refusal {
    fn blame(&self) -> Blame {
        self.error.as_ref().map_or(Blame::Caller, ConditionError::blame)
    }

    fn retry(&self) -> Retry {
        Retry::Useless
    }
}

impl Policy {
    /// The positions of the tools that `caller` sees.
    pub fn visible(&self, view: &View, caller: Option<&Caller>) -> FixedBitSet {
        let mut visible = FixedBitSet::with_capacity(view.catalogue.served_positions().len());
        if view.is_for_connecting {
            return if self.check_may_connect(view, caller).is_ok() { view.served() } else { visible };
        }
        for rule in self.tool_rules(Effect::Allow).filter(|rule| rule.applies_to(caller)) {
            visible.union_with(view.selected(rule.tools));
        }
        for rule in self.tool_rules(Effect::Deny).filter(|rule| rule.always_applies_to(caller)) {
            visible.difference_with(view.selected(rule.tools));
        }
        if view.needs_spec_scopes {
            for (alternatives, tools) in view.catalogue.by_security() {
                if !alternatives.iter().any(|scopes| has_scopes(caller, scopes)) {
                    visible.difference_with(tools);
                }
            }
        }
        for later in &self.narrowed_by {
            visible.intersect_with(&later.visible(view, caller));
        }
        view.without_held(visible)
    }

    /// Agrees with [`Policy::visible`] for one tool, and says why the tool is hidden.
    pub fn check_visible(&self, target: ResolvedTool<'_>, caller: Option<&Caller>) -> Result<(), Hidden> {
        if target.view.is_for_connecting {
            return self.check_may_connect(target.view, caller).map(drop);
        }
        for later in &self.narrowed_by {
            later.check_visible(target, caller)?;
        }
        if let Some(rule) = self.rules_about(target, Effect::Deny).find(|rule| rule.always_applies_to(caller)) {
            return Err(Hidden::DeniedBy(rule.name));
        }
        let Some(rule) = self.nearest_allow_rule(target, caller) else { return Err(Hidden::NotGranted) };
        let spec_scopes = nearest_spec_scopes(target, caller);
        if has_scopes(caller, &rule.scopes) && has_scopes(caller, spec_scopes) {
            return Ok(());
        }
        let needed: IndexSet<&String> = rule.scopes.iter().chain(spec_scopes).collect();
        Err(Hidden::NeedsScopes { scopes: needed.into_iter().cloned().collect(), rule: rule.name })
    }

    /// Of the rules that allow `target` to the caller's claims, the one for which the caller lacks the fewest scopes.
    fn nearest_allow_rule(&self, target: ResolvedTool<'_>, caller: Option<&Caller>) -> Option<&Rule> {
        let candidates = || self.rules_about(target, Effect::Allow).filter(|rule| rule.matches_claims(caller));
        // Most callers lack nothing, and then the later rules need not be looked at.
        if let Some(rule) = candidates().find(|rule| has_scopes(caller, &rule.scopes)) {
            return Some(rule);
        }
        candidates().min_by_key(|rule| count_missing_scopes(caller, &rule.scopes))
    }

    /// Decides a call of a tool that has passed [`Policy::check_visible`].
    ///
    /// Conditions fail closed: one that cannot be evaluated does not allow, and matches in every other rule.
    pub fn decide(
        &self,
        target: ResolvedTool<'_>,
        caller: Option<&Caller>,
        arguments: &Arguments,
    ) -> Result<Permit, Refusal> {
        let mut later_confirm_by = None;
        let mut later_approve_by = Vec::new();
        for later in &self.narrowed_by {
            let permit = later.decide(target, caller, arguments)?;
            later_confirm_by = later_confirm_by.or(permit.confirm_by);
            later_approve_by.extend(permit.approve_by);
        }
        let facts = Facts::new(target, caller, arguments);
        let applying = |effect| self.rules_about(target, effect).filter(move |rule| rule.applies_to(caller));
        Refusal::by_any(applying(Effect::Deny), &facts)?;
        let mut first_refusal = None;
        for rule in applying(Effect::Allow) {
            let outcome = rule.evaluate(&facts);
            if let Ok(true) = outcome {
                let matching = |effect| applying(effect).filter(|rule| rule.evaluate(&facts).unwrap_or(true));
                let confirm_by = matching(Effect::Confirm).next().map(|rule| rule.name).or(later_confirm_by);
                let mut approve_by: Vec<_> =
                    matching(Effect::Approve).filter_map(|rule| rule.approval.clone()).collect();
                for later in later_approve_by {
                    if !approve_by.iter().any(|own| own.config == later.config) {
                        approve_by.push(later);
                    }
                }
                return Ok(Permit { allowed_by: rule.name, confirm_by, approve_by });
            }
            if first_refusal.is_none() {
                first_refusal = Some(Refusal::by(rule, outcome.err()));
            }
        }
        // A tool that is shown has a rule that applies. Any other is refused in the name of `allow` as a whole.
        Err(first_refusal.unwrap_or(Refusal { rule: RuleName::ALLOW_ALL, condition: String::new(), error: None }))
    }

    pub(super) fn rules_about(&self, target: ResolvedTool<'_>, effect: Effect) -> impl Iterator<Item = &Rule> {
        self.tool_rules(effect).filter(move |rule| target.is_in(rule.tools))
    }

    /// Whether `caller` may use the prompt or resource `name`. Without a name, whether there could be any such.
    pub fn grants(&self, feature: Feature, name: Option<&str>, caller: Option<&Caller>) -> bool {
        if !self.narrowed_by.iter().all(|later| later.grants(feature, name, caller)) {
            return false;
        }
        let mut allowing = self.feature_globs(feature, Effect::Allow, caller);
        let mut denying = self.feature_globs(feature, Effect::Deny, caller);
        let Some(name) = name else {
            return allowing.next().is_some() && !denying.any(matches_everything);
        };
        let name = RequestedName::new(feature, name);
        allowing.any(|glob| name.surely_matches(glob)) && !denying.any(|glob| name.possibly_matches(glob))
    }

    fn feature_globs(
        &self,
        feature: Feature,
        effect: Effect,
        caller: Option<&Caller>,
    ) -> impl Iterator<Item = &WildMatch> {
        self.rules(effect)
            .filter(move |rule| rule.applies_to(caller))
            .flat_map(move |rule| rule.features.globs(feature))
    }
}

/// Of the sets of scopes that the spec accepts for `target`, the one of which the caller lacks the fewest.
pub(super) fn nearest_spec_scopes<'a>(target: ResolvedTool<'a>, caller: Option<&Caller>) -> &'a [String] {
    if !target.view.needs_spec_scopes {
        return &[];
    }
    match target.tool.security.iter().min_by_key(|scopes| count_missing_scopes(caller, scopes)) {
        Some(scopes) => scopes,
        None => &[],
    }
}
