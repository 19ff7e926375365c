//! Putting counted patterns in the place of the validator library's own.

use std::sync::Arc;

use jsonschema::json::{Array, Json, Node, Object};
use jsonschema::{Keyword, PatternOptions, Retrieve, ValidationError, ValidationOptions};
use serde_json::Value;

use super::compiled::Pattern;
use crate::budget::{self, OverBudget};
use crate::json::{self, excerpt};

const MAX_QUOTED_BYTES: usize = 60;
/// This applies where the caller has set no budget.
const MAX_STEPS: usize = 1 << 29;
const MAX_KEY_BACKTRACKS: usize = 100_000;
const KEY_CACHE_BYTES: usize = 32 * 1024;

/// The options that every validator is built from.
pub fn validator_options<'a, F: Json>() -> ValidationOptions<'a, Arc<dyn Retrieve>, F> {
    let for_keys = PatternOptions::fancy_regex().backtrack_limit(MAX_KEY_BACKTRACKS).dfa_size_limit(KEY_CACHE_BYTES);
    jsonschema::options_for::<F>().with_pattern_options(for_keys).with_keyword("pattern", |_, value, _| {
        let source = value.as_str().ok_or_else(|| ValidationError::custom("a pattern must be a string"))?;
        match Pattern::compile(source) {
            Ok(pattern) => Ok(Box::new(PatternKeyword { source: source.into(), pattern })),
            Err(error) => {
                Err(ValidationError::custom(format!("the pattern `{}` {error}", excerpt(source, MAX_QUOTED_BYTES))))
            }
        }
    })
}

struct PatternKeyword {
    source: Box<str>,
    pattern: Arc<Pattern>,
}

impl<'i, F: Json> Keyword<'i, F> for PatternKeyword {
    fn validate(&self, instance: F::Node<'i>) -> Result<(), ValidationError<'i>> {
        let Some(text) = instance.as_string() else { return Ok(()) };
        let problem = match self.pattern.is_match(&text) {
            Ok(true) => return Ok(()),
            Ok(false) => "does not match",
            Err(OverBudget) => "takes too much work to match against",
        };
        let quoted = Value::from(excerpt(&text, MAX_QUOTED_BYTES));
        Err(ValidationError::custom(format!("{quoted} {problem} \"{}\"", self.source)))
    }

    fn is_valid(&self, instance: F::Node<'i>) -> bool {
        instance.as_string().is_none_or(|text| self.pattern.is_match(&text) == Ok(true))
    }
}

/// The patterns under a schema's `patternProperties`, once for each use.
///
/// The library matches these with its own engine, which cannot be replaced and counts nothing. So each is first matched
/// here against every key, which pays for what the library may then do.
pub struct KeyPatterns(Vec<Arc<Pattern>>);

impl KeyPatterns {
    pub fn of(schema: &Value) -> Self {
        let mut patterns = Vec::new();
        let mut pending = vec![schema];
        while let Some(value) = pending.pop() {
            pending.extend(json::items(value).iter().chain(json::members(value).map(|(_, member)| member)));
            let sources = json::members(&value["patternProperties"]).map(|(source, _)| source);
            patterns.extend(sources.filter_map(|source| Pattern::compile(source).ok()));
        }
        Self(patterns)
    }

    /// What `is_valid` says of `value`, unless any match cannot be finished.
    #[inline]
    pub fn guard<F: Json>(&self, value: &F::Node<'_>, is_valid: impl FnOnce() -> bool) -> bool {
        let is_paid = || self.0.is_empty() || self.pay_for::<F>(value).is_ok();
        budget::within(MAX_STEPS, || is_paid() && is_valid()) == Ok(true)
    }

    fn pay_for<F: Json>(&self, value: &F::Node<'_>) -> Result<(), OverBudget> {
        if let Some(object) = value.as_object() {
            for (key, member) in object.members() {
                for pattern in &self.0 {
                    pattern.is_match(key.as_ref())?;
                }
                self.pay_for::<F>(&member)?;
            }
        } else if let Some(array) = value.as_array() {
            for item in array.elements() {
                self.pay_for::<F>(&item)?;
            }
        }
        Ok(())
    }
}
