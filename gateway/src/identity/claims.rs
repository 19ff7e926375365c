//! Conditions on a caller's claims.

use serde_json::Value;
use toolgate_core::settings::{At, ConfigError};
use toolgate_core::{Caller, json};

use super::near_miss::note_near_miss;
use super::rejection::{Check, Rejection};
use crate::config::ClaimConditions;

/// Conditions that must all hold.
#[derive(Default)]
pub struct ClaimTests(Vec<ClaimTest>);

/// The condition that a claim has one of some values.
struct ClaimTest {
    name: String,
    accepted: Vec<Value>,
}

/// How a claim counts that the issuer left out of the token because of its size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WithheldClaim {
    Matches,
    Fails,
}

impl ClaimTests {
    pub fn new(conditions: &ClaimConditions) -> Result<Self, ConfigError> {
        let tests = conditions.iter().map(|(name, wanted)| ClaimTest::new(name, wanted).at(name));
        Ok(Self(tests.collect::<Result<_, _>>()?))
    }

    pub(super) fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// Whether the caller meets every condition. An anonymous caller meets none.
    pub fn hold(&self, caller: Option<&Caller>, withheld: WithheldClaim) -> bool {
        let Some(caller) = caller else { return self.0.is_empty() };
        self.0
            .iter()
            .all(|test| test.is_met_by(caller) || (withheld == WithheldClaim::Matches && test.may_be_met_by(caller)))
    }

    /// Rejects the caller for the first condition that they do not meet.
    pub(super) fn check(&self, caller: &Caller) -> Result<(), Rejection> {
        let Some(unmet) = self.0.iter().find(|test| !test.is_met_by(caller)) else { return Ok(()) };
        Err(Check::Claims.fails(unmet.describe_unmet(Some(caller))))
    }

    /// Tells the operator of each condition that the caller does not meet.
    pub fn describe_unmet(&self, caller: Option<&Caller>) -> Vec<String> {
        let unmet = self.0.iter().filter(|test| !caller.is_some_and(|caller| test.is_met_by(caller)));
        unmet.map(|test| test.describe_unmet(caller)).collect()
    }
}

impl ClaimTest {
    fn new(name: &str, wanted: &Value) -> Result<Self, ConfigError> {
        let accepted = match wanted {
            Value::Array(values) => values.clone(),
            value => vec![value.clone()],
        };
        if accepted.is_empty() || !accepted.iter().all(is_scalar) {
            return Err(ConfigError::new(
                "give text, a number, a boolean or a list of them; name a nested claim as in `/org/id`",
            ));
        }
        Ok(Self { name: name.to_owned(), accepted })
    }

    /// The claim must be an accepted value, or an array that holds one.
    fn is_met_by(&self, caller: &Caller) -> bool {
        let Some(claim) = caller.claim(&self.name) else { return false };
        self.accepted.contains(claim) || json::items(claim).iter().any(|item| self.accepted.contains(item))
    }

    fn describe_unmet(&self, caller: Option<&Caller>) -> String {
        let name = &self.name;
        let (given, note) = match caller.map(|caller| (caller, caller.claim(name))) {
            Some((_, Some(claim))) => (claim.to_string(), self.note_near_value(claim)),
            Some((caller, None)) if caller.claim_is_withheld(name) => ("withheld by the issuer".into(), String::new()),
            Some((caller, None)) => {
                let names: Vec<_> = json::members(&caller.claims).map(|(name, _)| name).collect();
                ("absent".into(), note_near_miss(&names, &[name]))
            }
            None => ("absent".into(), String::new()),
        };
        format!("the claim `{name}` is {given}, but must have one of {}{note}", Value::from(self.accepted.clone()))
    }

    /// Values are compared as JSON, so that `"7"` is a near miss for `7`.
    fn note_near_value(&self, claim: &Value) -> String {
        let given: Vec<_> = json::items(claim).iter().chain([claim]).map(Value::to_string).collect();
        note_near_miss(&given, &self.accepted.iter().map(Value::to_string).collect::<Vec<_>>())
    }

    /// Issuers differ on whether a client's own token has its id as `sub`, so a restriction on that holds without it.
    fn may_be_met_by(&self, caller: &Caller) -> bool {
        let names_client = matches!(self.name.as_str(), "sub" | "/sub")
            && caller.claim("sub").is_none()
            && caller.claim("client_id").is_some_and(|client| self.accepted.contains(client));
        names_client || caller.claim_is_withheld(&self.name)
    }
}

fn is_scalar(value: &Value) -> bool {
    matches!(value, Value::String(_) | Value::Number(_) | Value::Bool(_))
}
