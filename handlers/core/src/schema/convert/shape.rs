//! All the schemas that one value must fit, gathered once however many values must fit them.

use std::ptr;
use std::rc::Rc;

use foldhash::HashMap;
use indexmap::IndexSet;
use jsonschema::Draft;
use serde_json::Value;

use crate::budget;
use crate::json::{self, Kind};
use crate::schema::facets::{WholeSchema, reachable};

/// A shape is kept until the conversion ends, so its price also bounds their memory.
const STEPS_PER_SHAPE: usize = 1000;
const STEPS_PER_ENTRY: usize = 30;
/// Digits would pass for these, since formats are not validated, and would mean something else.
const FORMATS_UNLIKE_NUMBERS: [&str; 4] = ["binary", "byte", "date", "date-time"];
const NUMERIC_KEYWORDS: [&str; 5] = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
/// Through these, a schema that is not among the parts may describe a member.
const BRANCHING_KEYWORDS: [&str; 4] = ["anyOf", "oneOf", "if", "dependentSchemas"];

pub(super) struct Shape<'a> {
    /// The schemas that apply without a choice: those given, and their references and `allOf`.
    pub parts: Vec<&'a Value>,
    pub required: IndexSet<&'a str>,
    /// The outermost default, unless that is null.
    pub default: Option<&'a Value>,
    /// The schema of the members that no part describes.
    pub unevaluated: Option<&'a Value>,
    pub asks_for: AskedFor,
}

/// What some variant names as its type or lists as a value. Merely admitting a type does not count, or `0` would get
/// past `minimum: 1` as `"0"`.
pub(super) struct AskedFor {
    pub number: bool,
    pub boolean: bool,
    /// It is not so where numbers are taken too: one that is out of range there was still meant as a number.
    pub number_as_text: bool,
    pub boolean_as_text: bool,
}

impl AskedFor {
    fn by(facets: &[&Value]) -> Self {
        let choices = facets.iter().flat_map(|facet| json::items(&facet["enum"]).iter().chain(facet.get("const")));
        let choices: Vec<&Value> = choices.take_while(|_| budget::spend(1).is_ok()).collect();
        let names = |kind| facets.iter().any(|facet| names_type(facet, kind));
        let text = names(Kind::String) || choices.iter().any(|choice| choice.is_string());
        let bounds_numbers = facets.iter().any(|facet| NUMERIC_KEYWORDS.iter().any(|key| facet.get(key).is_some()));
        let takes_numbers = names(Kind::Number) || (bounds_numbers && !names(Kind::String));
        Self {
            number: names(Kind::Number) || choices.iter().any(|choice| choice.is_number()),
            boolean: names(Kind::Boolean) || choices.iter().any(|choice| choice.is_boolean()),
            number_as_text: text && !takes_numbers && !facets.iter().any(|facet| is_encoded(facet)),
            boolean_as_text: choices.iter().any(|choice| *choice == "true" || *choice == "false"),
        }
    }
}

pub(super) struct Shapes<'a> {
    whole: WholeSchema<'a>,
    draft: Draft,
    known: HashMap<Vec<*const Value>, Rc<Shape<'a>>>,
}

impl<'a> Shapes<'a> {
    pub fn new(whole: WholeSchema<'a>, draft: Draft) -> Self {
        Self { whole, draft, known: HashMap::default() }
    }

    pub fn of(&mut self, schemas: &[&'a Value]) -> Rc<Shape<'a>> {
        let key: Vec<_> = schemas.iter().map(|schema| ptr::from_ref(*schema)).collect();
        if let Some(shape) = self.known.get(&key) {
            return shape.clone();
        }
        let shape = Rc::new(self.gather(schemas));
        self.known.insert(key, shape.clone());
        shape
    }

    fn gather(&self, schemas: &[&'a Value]) -> Shape<'a> {
        let ignores_siblings = matches!(self.draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7);
        let applies = |schema: &Value| !ignores_siblings || schema.get("$ref").is_none();
        let mut parts = reachable(schemas, |schema, found| {
            found.extend(self.whole.target(schema));
            if applies(schema) {
                found.extend(json::items(&schema["allOf"]));
            }
        });
        let default = parts.iter().find_map(|part| part.get("default")).filter(|default| !default.is_null());
        parts.retain(|part| applies(part));
        let required: IndexSet<&str> = parts.iter().flat_map(|part| json::strings(&part["required"])).collect();
        // The planner notices a spent budget at its next visit.
        let _ = budget::spend(STEPS_PER_SHAPE + STEPS_PER_ENTRY * required.len());
        let branches = parts.iter().any(|part| BRANCHING_KEYWORDS.iter().any(|keyword| part.get(keyword).is_some()));
        let facets = self.whole.facets(schemas);
        Shape {
            unevaluated: if branches { None } else { parts.iter().find_map(|part| part.get("unevaluatedProperties")) },
            asks_for: AskedFor::by(&facets),
            default,
            required,
            parts,
        }
    }
}

impl Shape<'_> {
    /// Whether the `type` of each part admits `kind`. The variants of a union may still refuse it.
    pub fn admits(&self, kind: Kind) -> bool {
        self.parts.iter().all(|part| **part != false && (part.get("type").is_none() || names_type(part, kind)))
    }
}

/// The variants of its `anyOf`, and of its `oneOf`.
pub(super) fn unions_of(schema: &Value) -> impl Iterator<Item = &[Value]> {
    ["anyOf", "oneOf"].into_iter().filter_map(|keyword| Some(schema[keyword].as_array()?.as_slice()))
}

fn names_type(schema: &Value, kind: Kind) -> bool {
    json::strings(&schema["type"]).any(|name| match kind {
        Kind::Null => name == "null",
        Kind::Boolean => name == "boolean",
        Kind::Number => name == "number" || name == "integer",
        Kind::String => name == "string",
        Kind::Array => name == "array",
        Kind::Object => name == "object",
    })
}

fn is_encoded(schema: &Value) -> bool {
    schema.get("contentEncoding").is_some() || FORMATS_UNLIKE_NUMBERS.iter().any(|format| schema["format"] == *format)
}
