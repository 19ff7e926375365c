//! What a condition can know about one call.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use cel::common::value::Val;
use serde_json::{Value, json};
use toolgate_core::json::{Kind, Node};
use toolgate_core::reserved::Reserved;
use toolgate_core::{Arguments, Caller, budget, json};

use super::analysis::VariablePath;
use super::error::ConditionError;
use super::reach::Reach;
use super::values::to_cel;
use crate::policy::view::ResolvedTool;

const MAX_QUOTED_KEY_BYTES: usize = 64;
const STEPS_PER_VALUE: usize = 3;

/// What a condition does with `args`.
#[derive(PartialEq, Eq)]
pub(super) struct ArgumentUse {
    /// The fields that it reads by name.
    pub fields: BTreeSet<VariablePath>,
    pub reach: Reach,
}

pub struct Facts<'a> {
    pub target: ResolvedTool<'a>,
    pub caller: Option<&'a Caller>,
    arguments: &'a Arguments,
    /// Rules in a long list tend to differ only in their literals, so they share one reading of the arguments.
    last_read: RefCell<Option<Reading<'a>>>,
}

struct Reading<'a> {
    used: Arc<ArgumentUse>,
    value: Rc<dyn Val + 'a>,
}

impl<'a> Facts<'a> {
    pub fn new(target: ResolvedTool<'a>, caller: Option<&'a Caller>, arguments: &'a Arguments) -> Self {
        Self { target, caller, arguments, last_read: RefCell::default() }
    }

    /// The value of the variable `args`. It refuses arguments from which a condition could come to a wrong answer.
    pub(super) fn read_arguments(&self, used: &Arc<ArgumentUse>) -> Result<Rc<dyn Val + 'a>, ConditionError> {
        let mut last_read = self.last_read.borrow_mut();
        if let Some(reading) = &*last_read
            && reading.used == *used
        {
            return Ok(reading.value.clone());
        }
        // Only one reading is in memory at a time.
        *last_read = None;
        if self.arguments.has_rounded_numbers() {
            return Err(ConditionError::RoundedNumber);
        }
        for path in &used.fields {
            self.check_spelling(path)?;
        }
        let value: Rc<dyn Val + 'a> = to_cel(self.arguments.root(), &used.reach)?.into();
        *last_read = Some(Reading { used: used.clone(), value: value.clone() });
        Ok(value)
    }

    /// The value of the variable `tool`, for a tool that is known as `name`.
    pub(super) fn tool_value(&self, name: &str) -> Value {
        let ResolvedTool { tool, view, .. } = self.target;
        let mut value = json!({"name": name, "source": view.catalogue.source(), "tags": tool.tags});
        // For a tool without an endpoint these are absent and not empty, so that a condition on them fails closed.
        if let Some(endpoint) = &tool.endpoint {
            value["method"] = endpoint.method.as_str().into();
            value["path"] = endpoint.path.as_str().into();
        }
        value
    }

    /// Refuses a key that an API could take for the field of the arguments at `path`.
    ///
    /// The condition would judge `amount`, while an API that ignores case acts on `Amount`.
    fn check_spelling(&self, path: &[String]) -> Result<(), ConditionError> {
        let is_declared = |key: &str| self.target.tool.declares(key);
        check_spelling_below(self.arguments.root(), path, &is_declared)
    }

    /// Refuses a call if `source` mentions a claim that the issuer left out of the token.
    ///
    /// `has(claims.groups) && ...` would otherwise take a list that was left out for an empty one.
    pub(super) fn check_no_claim_is_withheld(&self, source: &str) -> Result<(), ConditionError> {
        let Some(caller) = self.caller else { return Ok(()) };
        match caller.withheld_claims().find(|claim| source.contains(claim)) {
            Some(claim) => Err(ConditionError::WithheldClaim { claim: claim.to_owned() }),
            None => Ok(()),
        }
    }
}

/// `is_exempt` applies only to the keys of `value` itself. An array stands for each of its items.
fn check_spelling_below(
    value: Node<'_>,
    path: &[String],
    is_exempt: &dyn Fn(&str) -> bool,
) -> Result<(), ConditionError> {
    budget::spend(STEPS_PER_VALUE)?;
    let Some((name, rest)) = path.split_first() else { return Ok(()) };
    if value.kind() == Kind::Array {
        for item in value.items() {
            check_spelling_below(item, path, is_exempt)?;
        }
    } else if rest.is_empty() {
        for (key, _) in value.members() {
            budget::spend(STEPS_PER_VALUE + key.len() / 4)?;
            if Reserved::is_respelling(&key, name) && !is_exempt(&key) {
                let key = json::excerpt(&key, MAX_QUOTED_KEY_BYTES).into_owned();
                return Err(ConditionError::Respelled { key, name: name.clone() });
            }
        }
    } else {
        for (key, inner) in value.entries() {
            budget::spend(1)?;
            if key.is_str(name) {
                return check_spelling_below(inner, rest, &|_| false);
            }
        }
    }
    Ok(())
}
