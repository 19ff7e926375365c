//! One rule, compiled.

use toolgate_core::Caller;

use super::condition::{Condition, ConditionError, Facts};
use super::features::FeatureGlobs;
use super::rule_name::{Effect, RuleName};
use super::view::SelectorId;
use crate::identity::{ClaimTests, WithheldClaim};

pub(super) struct Rule {
    pub name: RuleName,
    /// This is false for a rule that names only prompts or resources.
    pub is_about_tools: bool,
    /// With `None`, the rule is about every tool.
    pub tools: Option<SelectorId>,
    pub features: FeatureGlobs,
    pub scopes: Vec<String>,
    pub claims: ClaimTests,
    pub when: Option<Condition>,
}

impl Rule {
    pub fn effect(&self) -> Effect {
        self.name.effect
    }

    /// Whether the caller has the rule's scopes and claims.
    pub fn applies_to(&self, caller: Option<&Caller>) -> bool {
        has_scopes(caller, &self.scopes) && self.matches_claims(caller)
    }

    /// A claim that the issuer withheld counts against the caller: it matches in every rule but one that allows.
    pub fn matches_claims(&self, caller: Option<&Caller>) -> bool {
        let withheld = if self.effect() == Effect::Allow { WithheldClaim::Fails } else { WithheldClaim::Matches };
        self.claims.hold(caller, withheld)
    }

    /// Whether the rule applies to `caller` whatever the arguments of a call.
    pub fn always_applies_to(&self, caller: Option<&Caller>) -> bool {
        self.when.is_none() && self.applies_to(caller)
    }

    /// Evaluates `when`. A rule without one holds for every call.
    pub fn evaluate(&self, facts: &Facts<'_>) -> Result<bool, ConditionError> {
        match &self.when {
            Some(condition) => condition.evaluate(facts),
            None => Ok(true),
        }
    }
}

pub(super) fn has_scopes(caller: Option<&Caller>, scopes: &[String]) -> bool {
    scopes.iter().all(|scope| has_scope(caller, scope))
}

pub(super) fn count_missing_scopes(caller: Option<&Caller>, scopes: &[String]) -> usize {
    scopes.iter().filter(|scope| !has_scope(caller, scope)).count()
}

fn has_scope(caller: Option<&Caller>, scope: &str) -> bool {
    caller.is_some_and(|caller| caller.has_scope(scope))
}
