//! What a refused caller lacks, for the operator who asks why. No call is decided by this.

use toolgate_core::{Arguments, Caller};

use super::condition::Facts;
use super::decision::{Refusal, nearest_spec_scopes};
use super::rule::{Rule, has_scopes};
use super::rule_name::{Effect, RuleName};
use super::rule_set::Policy;
use super::view::ResolvedTool;
use crate::identity::note_near_miss;

pub struct Shortfall {
    /// Each `allow` rule about the tool, and why it fails. Empty if one of them holds.
    pub of_rules: Vec<(RuleName, String)>,
    /// Set if the caller lacks scopes that the spec demands.
    pub of_spec: Option<String>,
}

impl Policy {
    /// Without `arguments`, no `when` is evaluated.
    pub fn shortfall(
        &self,
        target: ResolvedTool<'_>,
        caller: Option<&Caller>,
        arguments: Option<&Arguments>,
    ) -> Shortfall {
        let facts = arguments.map(|arguments| Facts::new(target, caller, arguments));
        let of_rule = |rule: &Rule| Some((rule.name, why_unmet(rule, caller, facts.as_ref())?));
        let of_rules: Option<Vec<_>> = self.rules_about(target, Effect::Allow).map(of_rule).collect();
        Shortfall {
            of_rules: of_rules.unwrap_or_default(),
            of_spec: describe_missing_scopes(caller, nearest_spec_scopes(target, caller)),
        }
    }
}

fn why_unmet(rule: &Rule, caller: Option<&Caller>, facts: Option<&Facts<'_>>) -> Option<String> {
    let mut faults = rule.claims.describe_unmet(caller);
    faults.extend(describe_missing_scopes(caller, &rule.scopes));
    if !faults.is_empty() {
        return Some(faults.join("; "));
    }
    match rule.evaluate(facts?) {
        Ok(true) => None,
        outcome => Some(Refusal::by(rule, outcome.err()).describe_condition()),
    }
}

fn describe_missing_scopes(caller: Option<&Caller>, scopes: &[String]) -> Option<String> {
    let is_missing = |scope: &&String| !has_scopes(caller, std::slice::from_ref(scope));
    let missing: Vec<&str> = scopes.iter().filter(is_missing).map(String::as_str).collect();
    if missing.is_empty() {
        return None;
    }
    let note = caller.map(|caller| note_near_miss(&caller.scopes, &missing)).unwrap_or_default();
    Some(format!("the token lacks `{}`{note}", missing.join("` and `")))
}
