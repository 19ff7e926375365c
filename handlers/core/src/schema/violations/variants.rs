//! Choosing what to report when a value fits no variant of a union.

use std::ptr;
use std::rc::Rc;

use indexmap::IndexSet;
use serde_json::Value;

use super::violation::{Problem, Violation, Violations};

/// The types that a variant wants, if its `violations` say that `value` itself has the wrong type.
pub(super) fn wanted_types<'v, 'a>(violations: &'v Violations<'a>, value: &Value) -> Option<&'v [&'a str]> {
    violations.iter().find_map(|violation| match &violation.problem {
        Problem::WrongType(types) if ptr::eq(violation.value, value) => Some(types.as_slice()),
        _ => None,
    })
}

/// The violations of the variant that the value at `pointer` was most likely meant to be.
///
/// `candidates` has the violations of each variant. The closest has the fewest wrong tags, and then the fewest in all.
pub(super) fn closest<'a>(candidates: &[Violations<'a>], pointer: &str) -> Option<Violations<'a>> {
    let closest = candidates.iter().min_by_key(|violations| {
        let wrong_tags = violations.iter().filter(|violation| is_wrong_tag(violation, pointer)).count();
        (wrong_tags, violations.len())
    })?;
    if candidates.len() > 1 {
        // If no variant takes a tag, that tag is the one thing to correct.
        for tag in closest.iter().filter(|violation| is_wrong_tag(violation, pointer)) {
            if let Some(choices) = choices_of_all(candidates, tag.value) {
                let problem = Problem::NotAChoice(choices);
                return Some(vec![Rc::new(Violation { pointer: tag.pointer.clone(), value: tag.value, problem })]);
            }
        }
    }
    Some(closest.clone())
}

/// A tag tells variants apart. It is an `enum` or a `const` on the value at `pointer`, or on one of its members.
fn is_wrong_tag(violation: &Violation<'_>, pointer: &str) -> bool {
    if !matches!(violation.problem, Problem::NotAChoice(_)) {
        return false;
    }
    let below = violation.pointer.get(pointer.len()..).unwrap_or_default();
    below.matches('/').count() < 2
}

/// Every value that some candidate would take in place of `tag`, or `None` if one of them takes `tag` as it is.
fn choices_of_all<'a>(candidates: &[Violations<'a>], tag: &Value) -> Option<Vec<&'a Value>> {
    let mut all = IndexSet::new();
    for violations in candidates {
        let choices = violations.iter().find_map(|violation| match &violation.problem {
            Problem::NotAChoice(choices) if ptr::eq(violation.value, tag) => Some(choices),
            _ => None,
        })?;
        all.extend(choices.iter().copied());
    }
    Some(all.into_iter().collect())
}
