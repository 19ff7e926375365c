//! Authorization: which tools a caller sees, and whether a call runs.
//!
//! Selectors are resolved to sets of tools at load, so a decision costs the same with ten tools as with ten thousand.

mod condition;
mod coverage;
mod features;
mod values;

use std::sync::Arc;

use condition::{Condition, Facts};
pub use coverage::check_selector;
pub use features::Feature;
use features::Features;
use fixedbitset::FixedBitSet;
use toolgate_core::settings::{At, ConfigError, WordOr};
use toolgate_core::{Arguments, Caller};

use crate::catalogue::{Catalogue, CuratedTool};
use crate::config::{RuleConfig, Selector, ServerConfig};
use crate::identity::{ClaimTests, check_scopes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Deny,
    Allow,
    Confirm,
}

/// Where a rule stands in its server's configuration. `allow: all` has no position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuleName(pub Effect, pub Option<usize>);

impl RuleName {
    pub fn keys(self) -> Vec<String> {
        [self.list().to_owned()].into_iter().chain(self.1.map(|position| position.to_string())).collect()
    }

    /// As in `allow[2]`, in pieces, so that each call's audit record needs no formatter.
    pub fn written(self, digits: &mut itoa::Buffer) -> [&str; 4] {
        match self.1 {
            Some(position) => [self.list(), "[", digits.format(position), "]"],
            None => [self.list(), "", "", ""],
        }
    }

    fn list(self) -> &'static str {
        match self.0 {
            Effect::Allow => "allow",
            Effect::Deny => "deny",
            Effect::Confirm => "confirm",
        }
    }

    fn blame(self, mut mistake: ConfigError) -> ConfigError {
        mistake.path.splice(..0, self.keys());
        mistake
    }
}

impl std::fmt::Display for RuleName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.written(&mut itoa::Buffer::new()).iter().try_for_each(|piece| formatter.write_str(piece))
    }
}

struct Rule {
    name: RuleName,
    is_about_tools: bool,
    tools: Option<SelectorId>,
    features: Features,
    scopes: Vec<String>,
    claims: ClaimTests,
    when: Option<Condition>,
}

/// One of the selectors that a [`Policy`] resolves for each catalogue.
#[derive(Clone, Copy)]
pub struct SelectorId(usize);

pub struct Policy {
    /// By effect, and then as they are written.
    rules: Vec<Rule>,
    selectors: Vec<Selector>,
}

/// A source's catalogue, with a policy's selectors resolved against it.
pub struct View {
    pub catalogue: Arc<Catalogue>,
    /// The tools that differ from the lock, and so are not served.
    pub held: Option<Arc<FixedBitSet>>,
    selections: Vec<Arc<FixedBitSet>>,
    needs_spec_scopes: bool,
    /// False where the source may have tools that the catalogue lacks.
    is_whole: bool,
}

/// One tool of a view.
#[derive(Clone, Copy)]
pub struct ResolvedTool<'a> {
    pub view: &'a View,
    pub position: usize,
    pub tool: &'a CuratedTool,
    pub name: &'a str,
}

impl ResolvedTool<'_> {
    pub fn is_in(&self, selector: Option<SelectorId>) -> bool {
        self.view.selected(selector).contains(self.position)
    }
}

impl View {
    pub fn served(&self) -> FixedBitSet {
        self.without_held(self.catalogue.served_positions().clone())
    }

    fn without_held(&self, mut tools: FixedBitSet) -> FixedBitSet {
        self.held.iter().for_each(|held| tools.difference_with(held));
        tools
    }

    pub fn selected(&self, selector: Option<SelectorId>) -> &FixedBitSet {
        selector.map_or(self.catalogue.served_positions(), |SelectorId(index)| &self.selections[index])
    }

    pub fn find<'a>(&'a self, name: &'a str) -> Option<ResolvedTool<'a>> {
        let is_held = |position| self.held.as_ref().is_some_and(|held| held.contains(position));
        self.catalogue.find(name).filter(|(position, _)| !is_held(*position)).map(|(position, tool)| ResolvedTool {
            view: self,
            position,
            tool,
            name,
        })
    }
}

/// Why a caller does not see a tool.
#[derive(Debug, PartialEq)]
pub enum Hidden {
    /// With all of these scopes the caller would.
    NeedsScopes(Vec<String>, RuleName),
    DeniedBy(RuleName),
    NotGranted,
}

/// A call that may run.
pub struct Permit {
    pub allowed_by: RuleName,
    pub confirm_by: Option<RuleName>,
}

/// A call that a `when` refuses.
pub struct Refusal {
    pub rule: RuleName,
    pub condition: String,
    /// Why the condition could not be evaluated.
    pub error: Option<String>,
}

impl Policy {
    pub fn new(config: &ServerConfig, source_names: &[&str]) -> Result<Self, ConfigError> {
        let is_anonymous = matches!(config.auth, Some(WordOr::Word(_)));
        let mut policy = Self { rules: Vec::new(), selectors: Vec::new() };
        let allow: &[RuleConfig] = match &config.allow {
            Some(WordOr::Other(rules)) => rules,
            None if !is_anonymous => {
                return Err(ConfigError::new(
                    "`allow` is missing; list the rules that grant tools, or write `allow: all`",
                ));
            }
            _ => {
                policy.add(RuleName(Effect::Allow, None), &RuleConfig::default(), source_names)?;
                &[]
            }
        };
        for (effect, rules) in
            [(Effect::Deny, &config.deny[..]), (Effect::Allow, allow), (Effect::Confirm, &config.confirm)]
        {
            for (position, rule) in rules.iter().enumerate() {
                let name = RuleName(effect, Some(position));
                if is_anonymous && (rule.scopes.is_some() || rule.claims.is_some()) {
                    return Err(
                        name.blame(ConfigError::new("an anonymous server's callers have no scopes and no claims"))
                    );
                }
                policy.add(name, rule, source_names).map_err(|mistake| name.blame(mistake))?;
            }
        }
        policy.rules.sort_by_key(|rule| rule.name.0);
        policy.rules.shrink_to_fit();
        Ok(policy)
    }

    fn add(&mut self, name: RuleName, config: &RuleConfig, source_names: &[&str]) -> Result<(), ConfigError> {
        let scopes = config.scopes.clone().unwrap_or_default();
        check_scopes(&scopes).at("scopes")?;
        let rule = Rule {
            name,
            is_about_tools: config.tools.is_some() || (config.prompts.is_none() && config.resources.is_none()),
            features: Features::new(name, config)?,
            tools: config
                .tools
                .as_ref()
                .map(|selector| self.add_selector(selector, source_names))
                .transpose()
                .at("tools")?,
            scopes,
            claims: config.claims.as_ref().map(ClaimTests::new).transpose().at("claims")?.unwrap_or_default(),
            when: config.when.as_deref().map(Condition::compile).transpose().at("when")?,
        };
        self.rules.push(rule);
        Ok(())
    }

    /// Has `selector` resolved in every view from now on.
    pub fn add_selector(&mut self, selector: &Selector, source_names: &[&str]) -> Result<SelectorId, ConfigError> {
        coverage::check_selector(selector, source_names)?;
        self.selectors.push(selector.clone());
        Ok(SelectorId(self.selectors.len() - 1))
    }

    pub fn view(&self, catalogue: Arc<Catalogue>, needs_spec_scopes: bool, is_whole: bool) -> View {
        if needs_spec_scopes {
            // Grouped now, so that no request has to.
            catalogue.by_security().next();
        }
        View {
            selections: self.selectors.iter().map(|it| catalogue.select(it)).collect(),
            catalogue,
            held: None,
            needs_spec_scopes,
            is_whole,
        }
    }

    /// The rules about tools.
    fn rules(&self, effect: Effect) -> impl Iterator<Item = &Rule> {
        let from_first = &self.rules[self.rules.partition_point(|rule| rule.name.0 < effect)..];
        from_first.iter().take_while(move |rule| rule.name.0 == effect).filter(|rule| rule.is_about_tools)
    }

    /// The scopes that `allow` rules name, each once.
    pub fn granting_scopes(&self) -> Vec<String> {
        let granting = self.rules.iter().filter(|rule| rule.name.0 == Effect::Allow);
        let scopes: indexmap::IndexSet<&String> = granting.flat_map(|rule| &rule.scopes).collect();
        scopes.into_iter().cloned().collect()
    }

    /// The positions of the tools that `caller` sees.
    pub fn visible(&self, view: &View, caller: Option<&Caller>) -> FixedBitSet {
        let mut visible = FixedBitSet::with_capacity(view.catalogue.served_positions().len());
        for rule in self.rules(Effect::Allow).filter(|rule| rule.fits(caller)) {
            visible.union_with(view.selected(rule.tools));
        }
        for rule in self.rules(Effect::Deny).filter(|rule| rule.when.is_none() && rule.fits(caller)) {
            visible.difference_with(view.selected(rule.tools));
        }
        if view.needs_spec_scopes {
            let unmet =
                view.catalogue.by_security().filter(|(security, _)| !security.iter().any(|all| holds_all(caller, all)));
            unmet.for_each(|(_, tools)| visible.difference_with(tools));
        }
        view.without_held(visible)
    }

    /// Agrees with [`Policy::visible`] for one tool, and says why not.
    pub fn shows(&self, target: ResolvedTool<'_>, caller: Option<&Caller>) -> Result<(), Hidden> {
        let about_it = |effect| self.rules(effect).filter(move |rule| target.is_in(rule.tools));
        if let Some(rule) = about_it(Effect::Deny).find(|rule| rule.when.is_none() && rule.fits(caller)) {
            return Err(Hidden::DeniedBy(rule.name));
        }
        let lacking =
            |scopes: &[String]| scopes.iter().filter(|scope| !caller.is_some_and(|it| it.has_scope(scope))).count();
        let candidates = || about_it(Effect::Allow).filter(|rule| rule.claims.hold(caller, false));
        let fitting = candidates().find(|rule| holds_all(caller, &rule.scopes));
        let nearest =
            fitting.or_else(|| candidates().min_by_key(|rule| lacking(&rule.scopes))).ok_or(Hidden::NotGranted)?;
        let security = target.tool.security.iter().filter(|_| target.view.needs_spec_scopes);
        let of_spec = security.min_by_key(|scopes| lacking(scopes)).map_or(&[][..], Vec::as_slice);
        if lacking(&nearest.scopes) + lacking(of_spec) == 0 {
            return Ok(());
        }
        let needed: indexmap::IndexSet<&String> = nearest.scopes.iter().chain(of_spec).collect();
        Err(Hidden::NeedsScopes(needed.into_iter().cloned().collect(), nearest.name))
    }

    /// Decides a call of a tool that [`Policy::shows`].
    pub fn judge(
        &self,
        target: ResolvedTool<'_>,
        caller: Option<&Caller>,
        arguments: &Arguments,
    ) -> Result<Permit, Refusal> {
        let facts = Facts { target, caller, arguments };
        let applying = |effect| self.rules(effect).filter(move |rule| target.is_in(rule.tools) && rule.fits(caller));
        let evaluate = |rule: &Rule| rule.when.as_ref().map_or(Ok(true), |when| when.evaluate(&facts));
        let refusal = |rule: &Rule, outcome: Result<bool, String>| Refusal {
            rule: rule.name,
            condition: rule.when.as_ref().map(|when| when.source().to_owned()).unwrap_or_default(),
            error: outcome.err(),
        };
        // A condition that cannot be evaluated does deny, does not allow, and does ask.
        if let Some((rule, outcome)) =
            applying(Effect::Deny).map(|it| (it, evaluate(it))).find(|(_, it)| *it != Ok(false))
        {
            return Err(refusal(rule, outcome));
        }
        let mut first_refusal = None;
        for rule in applying(Effect::Allow) {
            match evaluate(rule) {
                Ok(true) => {
                    let confirm_by =
                        applying(Effect::Confirm).find(|rule| evaluate(rule) != Ok(false)).map(|rule| rule.name);
                    return Ok(Permit { allowed_by: rule.name, confirm_by });
                }
                outcome => _ = first_refusal.get_or_insert_with(|| refusal(rule, outcome)),
            }
        }
        Err(first_refusal.unwrap_or(Refusal {
            rule: RuleName(Effect::Allow, None),
            condition: String::new(),
            error: None,
        }))
    }

    pub fn has_confirmations(&self) -> bool {
        self.rules(Effect::Confirm).next().is_some()
    }
}

impl Rule {
    /// Whether the caller has the scopes and claims. A claim that the issuer withheld counts against the caller.
    fn fits(&self, caller: Option<&Caller>) -> bool {
        holds_all(caller, &self.scopes) && self.claims.hold(caller, self.name.0 != Effect::Allow)
    }
}

fn holds_all(caller: Option<&Caller>, scopes: &[String]) -> bool {
    scopes.iter().all(|scope| caller.is_some_and(|caller| caller.has_scope(scope)))
}
