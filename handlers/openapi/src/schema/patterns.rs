//! Finding out, once for each, which of a spec's regular expressions can be enforced.

use std::sync::Arc;

use foldhash::HashMap;
use toolgate_core::json::{excerpt, weight};
use toolgate_core::schema::pattern::{self, Pattern, PatternError};

use crate::document::{MAX_QUOTED_BYTES, SpecBudget, SpecError};

#[derive(Default)]
pub(super) struct PatternChecker {
    checked: HashMap<String, Result<Arc<Pattern>, PatternError>>,
    /// The patterns that the gateway can enforce, but that a client might not be able to compile.
    pub unportable: Vec<String>,
    pub warnings: Vec<String>,
}

impl PatternChecker {
    /// Compiles `pattern` if it is new. One that is valid but too large is an error, since ignoring it would admit more.
    pub fn check(&mut self, pattern: &str, budget: &mut SpecBudget) -> Result<(), SpecError> {
        if !self.checked.contains_key(pattern) {
            budget.keep(weight::of_bytes(pattern.len()))?;
            let outcome = Pattern::compile(pattern);
            match &outcome {
                Ok(compiled) => {
                    budget.keep(compiled.weight())?;
                    if !pattern::is_portable(pattern) {
                        self.unportable.push(pattern.to_owned());
                    }
                    // This is its form under `patternProperties`.
                    let modernized = pattern::modernized(pattern);
                    if modernized != pattern && !pattern::is_portable(&modernized) {
                        self.unportable.push(modernized);
                    }
                }
                Err(error @ PatternError::Invalid) => {
                    self.warnings.push(format!("{}, so it is ignored", describe(pattern, *error)));
                }
                Err(_) => {}
            }
            self.checked.insert(pattern.to_owned(), outcome);
        }
        match self.checked[pattern] {
            Ok(_) | Err(PatternError::Invalid) => Ok(()),
            Err(error) => Err(SpecError::new(describe(pattern, error))),
        }
    }

    /// Whether a pattern that has been checked is valid.
    pub fn is_enforceable(&self, pattern: &str) -> bool {
        self.checked.get(pattern).is_some_and(Result::is_ok)
    }

    pub fn compiled(&self) -> impl Iterator<Item = Arc<Pattern>> {
        self.checked.values().flatten().cloned()
    }
}

fn describe(pattern: &str, error: PatternError) -> String {
    format!("the pattern `{}` {error}", excerpt(pattern, MAX_QUOTED_BYTES))
}
