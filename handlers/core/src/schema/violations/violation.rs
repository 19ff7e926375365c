//! One way in which a value breaks its schema.

use std::rc::Rc;

use serde_json::Value;

use crate::json::Node;

/// No more than this many violations are kept for one schema and value.
pub(super) const MAX_VIOLATIONS: usize = 512;

pub struct Violation<'a> {
    /// How many arrays and objects are around `value`.
    pub level: usize,
    pub value: Node<'a>,
    pub problem: Problem<'a>,
}

/// Violations are shared, because those behind a reference are found once and used wherever it is met again.
pub type Violations<'a> = Vec<Rc<Violation<'a>>>;

pub enum Problem<'a> {
    /// The value has none of these types.
    WrongType(Vec<&'a str>),
    /// The value is none of those that `enum` or `const` allows, which are these.
    NotAChoice(Vec<&'a Value>),
    /// The object lacks a property that `schema` requires.
    MissingProperty { name: String, schema: &'a Value },
    /// The object has a property that `schema` does not know.
    UnknownProperty { key: Node<'a>, schema: &'a Value },
    /// The schema is `false`, so no value fits.
    Forbidden,
    /// The value fits several variants of a `oneOf`.
    Ambiguous,
    /// The value breaks another rule, which the text states.
    Other(String),
}
