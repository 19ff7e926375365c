//! Conditions on a caller's claims.

use serde_json::Value;
use toolgate_core::settings::ConfigError;
use toolgate_core::{Caller, json};

use crate::config::ClaimConditions;

/// Each claim's name, and the values of which it must have one.
#[derive(Default)]
pub struct ClaimTests(Vec<(String, Vec<Value>)>);

impl ClaimTests {
    pub fn new(conditions: &ClaimConditions) -> Result<Self, ConfigError> {
        let test = |(name, wanted): (&String, &Value)| {
            let values = wanted.as_array().cloned().unwrap_or_else(|| vec![wanted.clone()]);
            if values.is_empty() || values.iter().any(|value| value.is_null() || value.is_object() || value.is_array())
            {
                let cure = "give text, a number, a boolean or a list of them; name a nested claim as in `/org/id`";
                return Err(ConfigError::new(cure).at(name));
            }
            Ok((name.clone(), values))
        };
        conditions.iter().map(test).collect::<Result<_, _>>().map(Self)
    }

    /// `if_withheld` is the answer for a claim that the issuer left out of the token for its size.
    pub fn hold(&self, caller: Option<&Caller>, if_withheld: bool) -> bool {
        self.0.iter().all(|(name, wanted)| {
            caller.is_some_and(|caller| has(caller, name, wanted) || (if_withheld && caller.claim_is_withheld(name)))
        })
    }

    pub fn first_unmet(&self, caller: &Caller) -> Option<String> {
        let (name, wanted) = self.0.iter().find(|(name, wanted)| !has(caller, name, wanted))?;
        let given = caller.claim(name).map_or_else(|| "absent".to_owned(), Value::to_string);
        Some(format!("the claim `{name}` is {given}, but must have one of {}", Value::from(wanted.clone())))
    }
}

fn has(caller: &Caller, name: &str, wanted: &[Value]) -> bool {
    caller
        .claim(name)
        .is_some_and(|claim| wanted.contains(claim) || json::items(claim).iter().any(|it| wanted.contains(it)))
}
