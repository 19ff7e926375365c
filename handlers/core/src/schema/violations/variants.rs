//! Choosing what to report when a value fits no variant of a union.

use std::rc::Rc;

use indexmap::IndexSet;
use serde_json::Value;

use super::violation::{Problem, Violation, Violations};
use crate::json::Node;

/// The types that a variant wants, if its `violations` say that `value` itself has the wrong type.
pub(super) fn wanted_types<'v, 'a>(violations: &'v Violations<'a>, value: Node<'_>) -> Option<&'v [&'a str]> {
    violations.iter().find_map(|violation| match &violation.problem {
        Problem::WrongType(types) if violation.value.address() == value.address() => Some(types.as_slice()),
        _ => None,
    })
}

/// The violations of the variant that the value at `level` was most likely meant to be.
///
/// `candidates` has the violations of each variant. The closest has the fewest wrong tags, and then the fewest in all.
pub(super) fn closest<'a>(candidates: &[Violations<'a>], level: usize) -> Option<Violations<'a>> {
    let closest = candidates.iter().min_by_key(|violations| {
        let wrong_tags = violations.iter().filter(|violation| is_wrong_tag(violation, level)).count();
        (wrong_tags, violations.len())
    })?;
    if candidates.len() > 1 {
        // If no variant takes a tag, that tag is the one thing to correct.
        for tag in closest.iter().filter(|violation| is_wrong_tag(violation, level)) {
            if let Some(choices) = choices_of_all(candidates, tag.value) {
                let problem = Problem::NotAChoice(choices);
                return Some(vec![Rc::new(Violation { level: tag.level, value: tag.value, problem })]);
            }
        }
    }
    Some(closest.clone())
}

/// A tag tells variants apart. It is an `enum` or a `const` on the value at `level`, or on one of its members.
fn is_wrong_tag(violation: &Violation<'_>, level: usize) -> bool {
    matches!(violation.problem, Problem::NotAChoice(_)) && violation.level <= level + 1
}

/// Every value that some candidate would take in place of `tag`, or `None` if one of them takes `tag` as it is.
fn choices_of_all<'a>(candidates: &[Violations<'a>], tag: Node<'_>) -> Option<Vec<&'a Value>> {
    let mut all = IndexSet::new();
    for violations in candidates {
        let choices = violations.iter().find_map(|violation| match &violation.problem {
            Problem::NotAChoice(choices) if violation.value.address() == tag.address() => Some(choices),
            _ => None,
        })?;
        all.extend(choices.iter().copied());
    }
    Some(all.into_iter().collect())
}
