//! Compiling a server's rules into a policy.

use std::sync::Arc;

use indexmap::IndexSet;
use toolgate_core::settings::{ConfigError, WordOr};

use super::approval::ApprovalRule;
use super::rule::Rule;
use super::rule_name::{Effect, RuleName};
use super::selector::check_selector;
use super::view::{Completeness, SelectorId, SpecScopes, View};
use crate::catalogue::Catalogue;
use crate::config::{ApproveConfig, Restrictions, RuleConfig, Selector, ServerConfig, Values};

/// The rules of one server. Requests are decided through the server, which adds the top-level rules.
pub struct Policy {
    /// The rules are sorted by effect, and then as they are written.
    pub(super) rules: Vec<Rule>,
    /// A [`SelectorId`] is a position in this list.
    pub(super) selectors: Vec<Selector>,
    /// The rules of later definitions that are not applied. A call must pass each too. Their selectors are in this one.
    pub(super) narrowed_by: Vec<Policy>,
}

impl Policy {
    pub fn new(config: &ServerConfig, source_names: &[&str]) -> Result<Self, ConfigError> {
        let is_anonymous = matches!(config.auth, Some(WordOr::Word(_)));
        if config.allow.is_none() && !is_anonymous {
            return Err(ConfigError::new("`allow` is missing; list the rules that grant tools, or write `allow: all`"));
        }
        let mut policy = Self { rules: Vec::new(), selectors: Vec::new(), narrowed_by: Vec::new() };
        let allow: &[RuleConfig] = if let Some(WordOr::Other(rules)) = &config.allow {
            rules
        } else {
            policy.add_rule(RuleName::ALLOW_ALL, &RuleConfig::default(), &config.values, source_names)?;
            &[]
        };
        let lists = [(Effect::Deny, &config.deny[..]), (Effect::Allow, allow), (Effect::Confirm, &config.confirm)];
        for (effect, rules) in lists {
            for (position, rule) in rules.iter().enumerate() {
                let name = RuleName::new(effect, position);
                if is_anonymous && (rule.scopes.is_some() || rule.claims.is_some()) {
                    let error = ConfigError::new("an anonymous server's callers have no scopes and no claims");
                    return Err(name.locate(error));
                }
                policy.add_rule(name, rule, &config.values, source_names).map_err(|error| name.locate(error))?;
            }
        }
        for (position, rule) in config.approve.iter().enumerate() {
            let name = RuleName::new(Effect::Approve, position);
            policy.add_approval_rule(name, rule, &config.values, source_names).map_err(|error| name.locate(error))?;
        }
        policy.rules.sort_by_key(Rule::effect);
        policy.rules.shrink_to_fit();
        Ok(policy)
    }

    /// Requires calls to pass the rules of `later` as well. A rule that is not valid neither grants nor denies.
    pub fn narrow_by_rules(&mut self, later: &Restrictions, source_names: &[&str]) {
        let mut rules = Vec::new();
        if later.allow.is_none() {
            rules.push((RuleName::ALLOW_ALL, RuleConfig::default()));
        }
        let allow = later.allow.as_deref().unwrap_or_default();
        for (effect, list) in
            [(Effect::Deny, &later.deny[..]), (Effect::Allow, allow), (Effect::Confirm, &later.confirm)]
        {
            rules.extend(
                list.iter().enumerate().map(|(position, rule)| (RuleName::new(effect, position), rule.clone())),
            );
        }
        self.narrow(rules, &later.approve, &later.values, source_names);
    }

    /// Requires a tool to match one of `included` and none of `excluded`.
    pub fn narrow_by_selectors(&mut self, included: Vec<Selector>, excluded: Vec<Selector>, source_names: &[&str]) {
        let rule = |tools| RuleConfig { tools: Some(tools), ..RuleConfig::default() };
        let allowing = included.into_iter().map(|tools| (RuleName::ALLOW_ALL, rule(tools)));
        let denying = excluded.into_iter().map(|tools| (RuleName::EXCLUDE, rule(tools)));
        self.narrow(allowing.chain(denying).collect(), &[], &Values::default(), source_names);
    }

    fn narrow(
        &mut self,
        rules: Vec<(RuleName, RuleConfig)>,
        approve: &[ApproveConfig],
        values: &Values,
        source_names: &[&str],
    ) {
        let own_count = self.rules.len();
        for (name, rule) in rules {
            // The definition's own error is reported, and one bad rule must not keep the others from applying.
            let _ = self.add_rule(name, &rule, values, source_names);
        }
        for (position, rule) in approve.iter().enumerate() {
            let _ = self.add_approval_rule(RuleName::new(Effect::Approve, position), rule, values, source_names);
        }
        let mut rules = self.rules.split_off(own_count);
        rules.sort_by_key(Rule::effect);
        self.narrowed_by.push(Self { rules, selectors: Vec::new(), narrowed_by: Vec::new() });
    }

    fn add_rule(
        &mut self,
        name: RuleName,
        config: &RuleConfig,
        values: &Values,
        source_names: &[&str],
    ) -> Result<(), ConfigError> {
        if name.effect == Effect::Allow {
            refuse_empty_conditions(config)?;
        }
        let rule = Rule::new(name, config, values, |selector| self.add_selector(selector, source_names))?;
        self.rules.push(rule);
        Ok(())
    }

    fn add_approval_rule(
        &mut self,
        name: RuleName,
        config: &ApproveConfig,
        values: &Values,
        source_names: &[&str],
    ) -> Result<(), ConfigError> {
        let approval = Some(Arc::new(ApprovalRule::new(name, config)?));
        let rule = Rule::new(name, &config.rule(), values, |selector| self.add_selector(selector, source_names))?;
        self.rules.push(Rule { approval, ..rule });
        Ok(())
    }

    /// Adds a selector, which every view that is made from now on resolves.
    pub fn add_selector(&mut self, selector: &Selector, source_names: &[&str]) -> Result<SelectorId, ConfigError> {
        check_selector(selector, source_names)?;
        let id = SelectorId(self.selectors.len());
        self.selectors.push(selector.clone());
        Ok(id)
    }

    /// Resolves the selectors against `catalogue`.
    pub fn view(&self, catalogue: Arc<Catalogue>, spec_scopes: SpecScopes, completeness: Completeness) -> View {
        let needs_spec_scopes = spec_scopes == SpecScopes::Required;
        let is_complete = completeness == Completeness::Complete;
        if needs_spec_scopes {
            // The catalogue groups its tools on first use. That is done now, so that no request has to.
            catalogue.by_security().next();
        }
        let selections = self.selectors.iter().map(|selector| catalogue.select(selector)).collect();
        View {
            catalogue,
            held: None,
            selections,
            top_level_selections: Box::default(),
            needs_spec_scopes,
            is_complete,
            is_for_connecting: completeness == Completeness::NotConnected,
        }
    }

    /// The rules with `effect`, as they are written.
    pub(super) fn rules(&self, effect: Effect) -> impl Iterator<Item = &Rule> {
        let first = self.rules.partition_point(|rule| rule.effect() < effect);
        self.rules[first..].iter().take_while(move |rule| rule.effect() == effect)
    }

    /// Those rules with `effect` that are about tools.
    pub(super) fn tool_rules(&self, effect: Effect) -> impl Iterator<Item = &Rule> {
        self.rules(effect).filter(|rule| rule.is_about_tools)
    }

    /// The scopes that `allow` rules name, each once.
    pub fn granting_scopes(&self) -> Vec<String> {
        let scopes: IndexSet<&String> = self.rules(Effect::Allow).flat_map(|rule| &rule.scopes).collect();
        scopes.into_iter().cloned().collect()
    }

    pub fn has_approvals(&self) -> bool {
        self.approval_rules().next().is_some()
    }

    /// Also those of later definitions that are not applied.
    pub fn approval_rules(&self) -> impl Iterator<Item = &Arc<ApprovalRule>> {
        let rules = [self].into_iter().chain(&self.narrowed_by).flat_map(|policy| policy.rules(Effect::Approve));
        rules.filter_map(|rule| rule.approval.as_ref())
    }

    pub fn has_confirmations(&self) -> bool {
        self.tool_rules(Effect::Confirm).next().is_some() || self.narrowed_by.iter().any(Self::has_confirmations)
    }
}

/// A key without content, as a template leaves it when a value is missing, would grant more than it seems to.
fn refuse_empty_conditions(config: &RuleConfig) -> Result<(), ConfigError> {
    let keys = [
        ("scopes", config.scopes.as_ref().is_some_and(Vec::is_empty)),
        ("claims", config.claims.as_ref().is_some_and(|claims| claims.is_empty())),
    ];
    for (key, is_empty) in keys {
        if is_empty {
            let message = "this is empty, and so would match every token; give it a value, or remove it";
            return Err(ConfigError::new(message).at(key));
        }
    }
    Ok(())
}
