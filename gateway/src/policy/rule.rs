//! One rule, compiled.

use std::sync::Arc;

use toolgate_core::Caller;
use toolgate_core::settings::{At, ConfigError};

use super::approval::ApprovalRule;
use super::condition::{Condition, ConditionError, Facts};
use super::features::FeatureGlobs;
use super::rule_name::{Effect, RuleName};
use super::view::SelectorId;
use crate::config::{RuleConfig, Selector, Values};
use crate::identity::{ClaimTests, WithheldClaim, check_scopes};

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
    /// Set in an `approve` rule.
    pub approval: Option<Arc<ApprovalRule>>,
}

impl Rule {
    pub fn new(
        name: RuleName,
        config: &RuleConfig,
        values: &Values,
        add_selector: impl FnOnce(&Selector) -> Result<SelectorId, ConfigError>,
    ) -> Result<Self, ConfigError> {
        let scopes = config.scopes.clone().unwrap_or_default();
        check_scopes(&scopes).at("scopes")?;
        let features = FeatureGlobs::new(name, config)?;
        let tools = config.tools.as_ref().map(add_selector).transpose().at("tools")?;
        let claims = match &config.claims {
            Some(claims) => ClaimTests::new(claims).at("claims")?,
            None => ClaimTests::default(),
        };
        let when = match &config.when {
            Some(source) => Some(Condition::compile(source, values).at("when")?),
            None => None,
        };
        let is_about_tools = config.tools.is_some() || (config.prompts.is_none() && config.resources.is_none());
        Ok(Self { name, is_about_tools, tools, features, scopes, claims, when, approval: None })
    }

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
