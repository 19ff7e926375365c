//! Finding where a value that failed validation is wrong, in bounded time and memory.
//!
//! The validator's own list of errors holds every error of every variant, which for a recursive union is exponential
//! in the value's depth. So this follows the keywords that hold schemas itself, remembers each reference's outcome and
//! keeps one variant of each union. The validator still judges all other keywords. Nothing here decides validity.

use std::ptr;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{Draft, ValidationError, Validator};
use serde_json::{Map, Value, json};

use super::definitions::{Definitions, holds, in_place};
use crate::json;
use crate::json::excerpt;

const MOST_STEPS: usize = 500_000;
const MOST_DEPTH: usize = 2048;
const MOST_FAULTS: usize = 512;

pub(super) struct Fault<'a> {
    /// A JSON Pointer to `value`.
    pub pointer: String,
    pub value: &'a Value,
    pub problem: Problem<'a>,
}

pub(super) enum Problem<'a> {
    /// With the types that would do.
    Type(Vec<&'a str>),
    /// With the values that would do.
    Choice(Vec<&'a Value>),
    Missing(String),
    /// A key, and the schema that does not know it.
    Unknown(&'a str, &'a Value),
    Forbidden,
    Ambiguous,
    Other(String),
}

type Faults<'a> = Vec<Rc<Fault<'a>>>;

pub(super) fn faults<'a>(
    root: &'a Value,
    definitions: Option<&'a Definitions>,
    draft: Draft,
    value: &'a Value,
) -> Faults<'a> {
    let (assertions, patterns, outcomes) = Default::default();
    let pointer = String::new();
    Search { root, definitions, draft, assertions, patterns, outcomes, pointer, steps: 0, depth: 0 }.visit(root, value)
}

struct Search<'a> {
    root: &'a Value,
    definitions: Option<&'a Definitions>,
    draft: Draft,
    /// For each schema, its keywords that are not followed here.
    assertions: HashMap<*const Value, Option<Validator>>,
    patterns: HashMap<&'a str, Option<Validator>>,
    /// By a reference's target and the value.
    outcomes: HashMap<[*const Value; 2], Faults<'a>>,
    pointer: String,
    steps: usize,
    depth: usize,
}

impl<'a> Search<'a> {
    fn fault(&self, value: &'a Value, problem: Problem<'a>) -> Rc<Fault<'a>> {
        Rc::new(Fault { pointer: self.pointer.clone(), value, problem })
    }

    fn target(&self, schema: &Value) -> Option<&'a Value> {
        match self.definitions {
            Some(definitions) => definitions.target(schema),
            None => self.root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?),
        }
    }

    fn visit(&mut self, schema: &'a Value, value: &'a Value) -> Faults<'a> {
        if *schema == false {
            return vec![self.fault(value, Problem::Forbidden)];
        }
        if !schema.is_object() || self.steps > MOST_STEPS || self.depth > MOST_DEPTH {
            return Vec::new();
        }
        self.depth += 1;
        let mut faults = self.assert(schema, value);
        self.compose(schema, value, &mut faults);
        self.descend(schema, value, &mut faults);
        self.depth -= 1;
        // A fault costs the length of its pointer, which long keys make long.
        self.steps += 1 + faults.len() + self.pointer.len() / 256;
        faults.truncate(MOST_FAULTS);
        faults
    }

    fn assert(&mut self, schema: &'a Value, value: &'a Value) -> Faults<'a> {
        let compile = || jsonschema::options().with_draft(self.draft).should_validate_formats(false);
        let known = self.assertions.entry(ptr::from_ref(schema));
        let Some(validator) = known.or_insert_with(|| compile().build(&assertions_of(schema)).ok()) else {
            return Vec::new();
        };
        let problems: Vec<Problem<'a>> = match value.as_object().is_some_and(|members| members.len() > MOST_FAULTS) {
            true => validator.validate(value).err().iter().map(|error| problem(error, schema)).collect(),
            false => validator.iter_errors(value).map(|error| problem(&error, schema)).collect(),
        };
        problems.into_iter().map(|problem| self.fault(value, problem)).collect()
    }

    /// The schemas that describe the same value.
    fn compose(&mut self, schema: &'a Value, value: &'a Value, faults: &mut Faults<'a>) {
        if let Some(target) = self.target(schema) {
            let key = [ptr::from_ref(target), ptr::from_ref(value)];
            if !self.outcomes.contains_key(&key) {
                // Entered as fitting, which ends a circle.
                self.outcomes.insert(key, Vec::new());
                let outcome = self.visit(target, value);
                self.outcomes.insert(key, outcome);
            }
            faults.extend(self.outcomes.get(&key).into_iter().flatten().cloned());
        }
        let branch =
            schema.get("if").map(|test| &schema[if self.visit(test, value).is_empty() { "then" } else { "else" }]);
        let dependent = json::members(&schema["dependentSchemas"]).filter(|(name, _)| value.get(name).is_some());
        for part in json::items(&schema["allOf"]).iter().chain(branch).chain(dependent.map(|(_, part)| part)) {
            faults.extend(self.visit(part, value));
        }
        if schema.get("not").is_some_and(|refused| self.visit(refused, value).is_empty()) {
            let rule = format!("it must not fit {}", excerpt(&schema["not"].to_string(), 200));
            faults.push(self.fault(value, Problem::Other(rule)));
        }
        // What a discriminator's own variant says is all that there is to say.
        let is_dispatched = schema.get("discriminator").is_some() && !faults.is_empty();
        for keyword in ["anyOf", "oneOf"].into_iter().filter(|it| schema[*it].is_array() && !is_dispatched) {
            let outcomes: Vec<_> = json::items(&schema[keyword]).iter().map(|it| self.visit(it, value)).collect();
            match outcomes.iter().filter(|outcome| outcome.is_empty()).count() {
                0 => faults.extend(self.of_closest_variant(json::items(&schema[keyword]), outcomes, value)),
                2.. if keyword == "oneOf" => faults.push(self.fault(value, Problem::Ambiguous)),
                _ => {}
            }
        }
    }

    /// The faults of the variant that the value most likely meant to be.
    fn of_closest_variant(&mut self, variants: &'a [Value], outcomes: Vec<Faults<'a>>, value: &'a Value) -> Faults<'a> {
        let wanted_types = |outcome: &Faults<'a>| {
            outcome.iter().find_map(|fault| match &fault.problem {
                Problem::Type(types) if ptr::eq(fault.value, value) => Some(types.clone()),
                _ => None,
            })
        };
        let types: indexmap::IndexSet<&str> = outcomes.iter().filter_map(wanted_types).flatten().collect();
        let mut knows_a_key = |variant| self.declared_names(variant).0.iter().any(|name| value.get(name).is_some());
        let of_its_type = outcomes.into_iter().zip(variants).filter(|(outcome, _)| wanted_types(outcome).is_none());
        let (related, unrelated): (Vec<_>, Vec<_>) = of_its_type.partition(|(_, variant)| knows_a_key(variant));
        let candidates = if related.is_empty() { unrelated } else { related };
        let outcomes: Vec<Faults<'a>> = candidates.into_iter().map(|(outcome, _)| outcome).collect();
        // A tag is the value itself or one of its members.
        let is_tag = |fault: &Fault<'_>| {
            matches!(fault.problem, Problem::Choice(_)) && fault.pointer[self.pointer.len()..].matches('/').count() < 2
        };
        let distance = |outcome: &&Faults<'a>| (outcome.iter().filter(|fault| is_tag(fault)).count(), outcome.len());
        let Some(closest) = outcomes.iter().min_by_key(distance) else {
            return vec![self.fault(value, Problem::Type(types.into_iter().collect()))];
        };
        // A tag that no variant takes is the one thing to mend.
        for tag in closest.iter().filter(|fault| is_tag(fault) && outcomes.len() > 1) {
            let choices_of = |outcome: &Faults<'a>| {
                outcome.iter().find_map(|fault| match &fault.problem {
                    Problem::Choice(choices) if ptr::eq(fault.value, tag.value) => Some(choices.clone()),
                    _ => None,
                })
            };
            if let Some(all) = outcomes.iter().map(choices_of).collect::<Option<Vec<_>>>() {
                let choices: indexmap::IndexSet<&Value> = all.into_iter().flatten().collect();
                let problem = Problem::Choice(choices.into_iter().collect());
                return vec![Rc::new(Fault { pointer: tag.pointer.clone(), value: tag.value, problem })];
            }
        }
        closest.clone()
    }

    /// The schemas of the value's items and members.
    fn descend(&mut self, schema: &'a Value, value: &'a Value, faults: &mut Faults<'a>) {
        let [leading, rest] =
            if schema["items"].is_array() { ["items", "additionalItems"] } else { ["prefixItems", "items"] };
        for (index, item) in json::items(value).iter().enumerate() {
            let Some(part) = schema[leading].get(index).or(schema.get(rest)).filter(|_| self.goes_on(faults)) else {
                return;
            };
            faults.extend(self.visit_inside(&index.to_string(), part, item));
        }
        let evaluated = (schema["unevaluatedProperties"] == false).then(|| self.declared_names(schema));
        let evaluated = evaluated.and_then(|(names, is_open)| (!is_open).then_some(names));
        for (name, member) in json::members(value) {
            if !self.goes_on(faults) {
                return;
            }
            let patterned = json::members(&schema["patternProperties"]).filter(|(it, _)| self.matches(it, name));
            let parts: Vec<_> = patterned.map(|(_, part)| part).chain(schema["properties"].get(name)).collect();
            let additional = schema.get("additionalProperties").filter(|_| parts.is_empty());
            if additional.is_some_and(|it| *it == false) || evaluated.as_ref().is_some_and(|it| !it.contains(name)) {
                faults.push(self.fault(value, Problem::Unknown(name, schema)));
                continue;
            }
            for part in parts.into_iter().chain(additional) {
                faults.extend(self.visit_inside(&name.replace('~', "~0").replace('/', "~1"), part, member));
            }
        }
    }

    fn goes_on(&mut self, faults: &Faults<'a>) -> bool {
        self.steps += 1 + self.pointer.len() / 256;
        faults.len() < MOST_FAULTS && self.steps <= MOST_STEPS
    }

    fn visit_inside(&mut self, token: &str, schema: &'a Value, value: &'a Value) -> Faults<'a> {
        let length = self.pointer.len();
        self.pointer.extend(["/", token]);
        let faults = self.visit(schema, value);
        self.pointer.truncate(length);
        faults
    }

    fn matches(&mut self, pattern: &'a str, name: &str) -> bool {
        let compile = || jsonschema::draft202012::new(&json!({"pattern": pattern})).ok();
        self.patterns.entry(pattern).or_insert_with(compile).as_ref().is_none_or(|it| it.is_valid(&name.into()))
    }

    /// The properties that some part of `schema` declares, and whether a part takes others too.
    fn declared_names(&mut self, schema: &'a Value) -> (HashSet<&'a String>, bool) {
        let (mut names, mut seen, mut pending) = (HashSet::default(), HashSet::default(), vec![schema]);
        let mut is_open = self.steps > MOST_STEPS;
        while let Some(part) = pending.pop().filter(|_| self.steps <= MOST_STEPS) {
            let open = ["additionalProperties", "patternProperties", "unevaluatedProperties"];
            is_open |= open.iter().any(|keyword| part.get(keyword).is_some_and(|held| *held != false));
            names.extend(json::members(&part["properties"]).map(|(name, _)| name));
            pending.extend(in_place(part).chain(self.target(part)).filter(|it| seen.insert(ptr::from_ref(*it))));
        }
        self.steps += seen.len() + names.len();
        (names, is_open)
    }
}

/// `schema` without its annotations, and without the schemas that [`Search`] follows or that need their document.
fn assertions_of(schema: &Value) -> Value {
    let is_kept = |(keyword, held): &(&String, &Value)| match keyword.as_str() {
        "contains" | "propertyNames" | "dependencies" => !held.to_string().contains("\"$ref\""),
        "definitions" | "additionalItems" | "description" | "default" | "examples" => false,
        keyword => holds(keyword).is_none() && !keyword.starts_with('$'),
    };
    json::members(schema).filter(is_kept).map(|(key, held)| (key.clone(), held.clone())).collect::<Map<_, _>>().into()
}

fn problem<'a>(error: &ValidationError<'_>, schema: &'a Value) -> Problem<'a> {
    match error.kind() {
        Kind::Type { .. } => Problem::Type(json::strings(&schema["type"]).collect()),
        Kind::Enum { .. } => Problem::Choice(json::items(&schema["enum"]).iter().collect()),
        Kind::Constant { .. } => Problem::Choice(vec![&schema["const"]]),
        Kind::Required { property } => Problem::Missing(property.as_str().unwrap_or_default().to_owned()),
        _ => Problem::Other(excerpt(&error.masked_with(brief(error.instance())).to_string(), 400).into_owned()),
    }
}

/// How a message speaks of a value.
pub(super) fn brief(value: &Value) -> String {
    match value {
        Value::Object(_) => "the object".to_owned(),
        Value::Array(_) => "the array".to_owned(),
        Value::String(text) => Value::from(excerpt(text, 60)).to_string(),
        scalar => scalar.to_string(),
    }
}
