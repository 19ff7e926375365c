//! Walking a schema and the arguments together to find the changes that would make them fit.
//!
//! A value is changed only where its own schema rejects it. Each variant of a union is tried first without recording
//! anything, and is followed only if no other could be made to fit in another way. Adding a default or leaving a field
//! out never makes that choice, since it could turn a mistake into another request. The verdicts here only guide the
//! changes: the validator judges the outcome.

use std::hash::{BuildHasher, Hash};
use std::rc::Rc;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use jsonschema::Draft;
use serde_json::Value;

use super::changes::Changes;
use super::leniency::{Conversions, Leniency};
use super::scalar::{kind_of, other_reading};
use super::shape::{Shape, Shapes, unions_of};
use crate::budget;
use crate::json::{self, Document, Kind, Node};
use crate::schema::facets::{WholeSchema, schema_of_item};
use crate::schema::violations::Assertions;

const MAX_DEPTH: usize = 768;
/// How many unions within unions are searched for a type.
const MAX_UNION_DEPTH: usize = 8;
/// What took fewer visits than this is found again, so that little is remembered for each byte of the arguments.
const MIN_REMEMBERED_VISITS: usize = 256;
const STEPS_PER_PART: usize = 20;
const KEY_BYTES_PER_STEP: usize = 16;

pub(super) fn plan<'a>(
    whole: WholeSchema<'a>,
    draft: Draft,
    conversions: Conversions,
    changes: Changes<'a>,
) -> Changes<'a> {
    let arguments = changes.root();
    let mut planner = Planner {
        shapes: Shapes::new(whole, draft),
        assertions: Assertions::without_required(draft),
        conversions,
        body: arguments.get("body"),
        changes,
        verdicts: HashMap::default(),
        hasher: RandomState::default(),
        visits: 0,
        level: 0,
        depth: 0,
    };
    let shape = planner.shapes.of(&[whole.root]);
    planner.visit(&shape, arguments, Mode::Record);
    planner.changes
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mode {
    /// Only types are converted, nothing is recorded, and the first part that cannot fit ends the visit.
    Try,
    /// For a schema that the caller may not have meant: no field is added or left out.
    RecordTypes,
    Record,
}

impl Mode {
    fn in_branch(self, is_chosen_by_caller: bool) -> Self {
        match self {
            Self::Try => Self::Try,
            _ if is_chosen_by_caller => Self::Record,
            _ => Self::RecordTypes,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Fits,
    /// It fits after changes, of which this is a digest.
    Converts(u64),
    Fails,
}

impl Verdict {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Fails, _) | (_, Self::Fails) => Self::Fails,
            (Self::Fits, verdict) | (verdict, Self::Fits) => verdict,
            (Self::Converts(one), Self::Converts(other)) => Self::Converts(one.wrapping_add(other)),
        }
    }

    fn ends(self, mode: Mode) -> bool {
        self == Self::Fails && (mode == Mode::Try || budget::is_spent())
    }
}

struct Planner<'a> {
    shapes: Shapes<'a>,
    assertions: Assertions<'a>,
    conversions: Conversions,
    body: Option<Node<'a>>,
    changes: Changes<'a>,
    /// By the addresses of the shape and of the value. Without these, a recursive union would take exponential time.
    verdicts: HashMap<(*const Shape<'a>, usize, Mode), Verdict>,
    hasher: RandomState,
    visits: usize,
    /// How many arrays and objects are around the value that is being visited.
    level: usize,
    depth: usize,
}

impl<'a> Planner<'a> {
    /// Judges `value`, and changes what is inside it. A scalar is changed by whoever visits the container around it.
    fn visit(&mut self, shape: &Rc<Shape<'a>>, value: Node<'_>, mode: Mode) -> Verdict {
        self.visits += 1;
        // Past the greatest depth, the verdicts would be wrong, so the whole plan is given up.
        let steps = if self.depth > MAX_DEPTH { usize::MAX } else { STEPS_PER_PART * shape.parts.len() };
        if budget::spend(steps).is_err() || !shape.admits(value.kind()) {
            return Verdict::Fails;
        }
        let key = (Rc::as_ptr(shape), value.address(), mode);
        if let Some(known) = self.verdicts.get(&key) {
            return *known;
        }
        // The value counts as fitting while it is visited, which ends a circle of references.
        self.verdicts.insert(key, Verdict::Fits);
        let visits_before = self.visits;
        self.depth += 1;
        let verdict = self.visit_keywords(shape, value, mode);
        self.depth -= 1;
        // A scalar may be a trial of ours, whose address is used again.
        if is_container(value) && self.visits - visits_before >= MIN_REMEMBERED_VISITS {
            self.verdicts.insert(key, verdict);
            self.visits = visits_before;
        } else {
            self.verdicts.remove(&key);
        }
        verdict
    }

    fn visit_keywords(&mut self, shape: &Shape<'a>, value: Node<'_>, mode: Mode) -> Verdict {
        let passes = shape.parts.iter().all(|part| self.assertions.passes(part, value));
        let mut verdict = if passes { Verdict::Fits } else { Verdict::Fails };
        if verdict.ends(mode) {
            return verdict;
        }
        self.level += 1;
        match value.kind() {
            Kind::Array => verdict = verdict.and(self.visit_items(shape, value, mode)),
            Kind::Object => verdict = verdict.and(self.visit_object(shape, value, mode)),
            _ => {}
        }
        self.level -= 1;
        for part in &shape.parts {
            if verdict.ends(mode) {
                break;
            }
            let of_conditions = self.visit_conditions(part, value, mode);
            verdict = verdict.and(of_conditions);
            // A discriminator has already led to the variant that was meant.
            if part.get("discriminator").is_none() || of_conditions == Verdict::Fits {
                for variants in unions_of(part) {
                    verdict = verdict.and(self.visit_union(variants, value, mode));
                }
            }
        }
        verdict
    }

    fn visit_schema(&mut self, schema: &'a Value, value: Node<'_>, mode: Mode) -> Verdict {
        let shape = self.shapes.of(&[schema]);
        self.visit(&shape, value, mode)
    }

    /// Visits the branch that `if` chooses, `dependentSchemas` and `not`.
    fn visit_conditions(&mut self, schema: &'a Value, value: Node<'_>, mode: Mode) -> Verdict {
        let mut verdict = Verdict::Fits;
        if let Some(condition) = schema.get("if") {
            let condition = self.shapes.of(&[condition]);
            let (branch, is_chosen_by_caller) = match self.visit(&condition, value, Mode::Try) {
                Verdict::Fits => (schema.get("then"), gives_each_field(value, &condition)),
                // Any mistake leads here.
                Verdict::Fails => (schema.get("else"), false),
                // Which branch applies is known only after this round's changes.
                Verdict::Converts(_) => (None, false),
            };
            if let Some(branch) = branch {
                verdict = self.visit_schema(branch, value, mode.in_branch(is_chosen_by_caller));
            }
        }
        for (name, dependent) in json::members(&schema["dependentSchemas"]) {
            if has_member(value, name) {
                verdict = verdict.and(self.visit_schema(dependent, value, mode.in_branch(gives(value, name))));
            }
        }
        if schema.get("not").is_some_and(|refused| self.visit_schema(refused, value, Mode::Try) == Verdict::Fits) {
            return Verdict::Fails;
        }
        verdict
    }

    fn visit_union(&mut self, variants: &'a [Value], value: Node<'_>, mode: Mode) -> Verdict {
        let mut candidates = Vec::new();
        for variant in variants.iter().take_while(|_| budget::spend(STEPS_PER_PART).is_ok()) {
            let shape = self.shapes.of(&[variant]);
            if shape.admits(value.kind()) {
                candidates.push(shape);
            }
        }
        if let [only] = &candidates[..] {
            return self.visit(only, value, mode);
        }
        if let Some(tagged) = self.tagged_variant(&candidates, value) {
            return self.visit(tagged, value, mode);
        }
        let mut chosen = None;
        let mut is_ambiguous = false;
        for shape in &candidates {
            match self.visit(shape, value, Mode::Try) {
                Verdict::Fits => return Verdict::Fits,
                Verdict::Fails => {}
                verdict => is_ambiguous |= chosen.get_or_insert((shape, verdict)).1 != verdict,
            }
        }
        match chosen {
            Some((shape, _)) if !is_ambiguous && mode != Mode::Try => self.visit(shape, value, mode),
            Some((_, verdict)) if !is_ambiguous => verdict,
            _ => Verdict::Fails,
        }
    }

    /// The variant that a field of `value` names as a discriminator would: each lists values for it, and one has this.
    fn tagged_variant<'v>(&mut self, variants: &'v [Rc<Shape<'a>>], value: Node<'_>) -> Option<&'v Rc<Shape<'a>>> {
        'fields: for (key, tag) in value.entries().filter(|(_, member)| member.kind() == Kind::String) {
            budget::spend(1 + key.text().len() / KEY_BYTES_PER_STEP).ok()?;
            let name = key.as_str().unwrap_or_default();
            let mut tagged = None;
            for variant in variants {
                budget::spend(STEPS_PER_PART * variant.parts.len()).ok()?;
                let field = self.shapes.of(&Vec::from_iter(declared(variant, &name)));
                if !lists_values(&field) {
                    continue 'fields;
                }
                if self.visit(&field, tag, Mode::Try) == Verdict::Fits && tagged.replace(variant).is_some() {
                    continue 'fields;
                }
            }
            if tagged.is_some() {
                return tagged;
            }
        }
        None
    }

    fn visit_items(&mut self, shape: &Shape<'a>, array: Node<'_>, mode: Mode) -> Verdict {
        let leading = shape.parts.iter().flat_map(|part| [&part["prefixItems"], &part["items"]]);
        let leading_count = leading.map(|schemas| json::items(schemas).len()).max().unwrap_or(0);
        let mut verdict = Verdict::Fits;
        let mut item_shape = None;
        for (index, item) in array.items().enumerate() {
            if index <= leading_count {
                let schemas: Vec<_> = shape.parts.iter().filter_map(|part| schema_of_item(part, index)).collect();
                item_shape = if schemas.is_empty() { None } else { Some(self.shapes.of(&schemas)) };
            }
            let Some(item_shape) = &item_shape else { break };
            verdict = verdict.and(self.visit_child(item_shape, item, false, mode));
            if verdict.ends(mode) {
                break;
            }
        }
        verdict
    }

    fn visit_object(&mut self, shape: &Shape<'a>, object: Node<'_>, mode: Mode) -> Verdict {
        let is_in_body = self.body.is_some_and(|body| body.contains(object));
        let leniency = if is_in_body { self.conversions.in_body } else { self.conversions.outside_body };
        let mut verdict = Verdict::Fits;
        for name in &shape.required {
            if !has_member(object, name) {
                verdict = verdict.and(self.fill_default(shape, object, name, leniency, mode));
            }
            if verdict.ends(mode) {
                return verdict;
            }
        }
        for (key, member) in object.entries() {
            self.visits += 1;
            let steps = STEPS_PER_PART + key.text().len() / KEY_BYTES_PER_STEP;
            if verdict.ends(mode) || budget::spend(steps * shape.parts.len()).is_err() {
                return Verdict::Fails;
            }
            let name = key.as_str().unwrap_or_default();
            let schemas = self.member_schemas(shape, key, &name);
            if schemas.is_empty() {
                continue;
            }
            let is_blank = (leniency.omits_null && member.is_null()) || (leniency.omits_empty && member.is_str(""));
            // The keys of a map are the caller's own choice, so none of them is an unused field.
            let is_unused = is_blank && !shape.required.contains(&*name) && declared(shape, &name).next().is_some();
            let may_omit = is_unused && mode == Mode::Record;
            let member_shape = self.shapes.of(&schemas);
            verdict = verdict.and(self.visit_child(&member_shape, member, may_omit, mode));
        }
        verdict
    }

    fn member_schemas(&mut self, shape: &Shape<'a>, key: Node<'_>, name: &str) -> Vec<&'a Value> {
        let mut schemas = Vec::new();
        for part in &shape.parts {
            let count_before = schemas.len();
            schemas.extend(part["properties"].get(name));
            for (pattern, property) in json::members(&part["patternProperties"]) {
                if self.assertions.matches(pattern, key) {
                    schemas.push(property);
                }
            }
            if schemas.len() == count_before {
                schemas.extend(part.get("additionalProperties"));
            }
        }
        if schemas.is_empty() {
            schemas.extend(shape.unevaluated);
        }
        schemas
    }

    /// Visits an item or the value of a member.
    fn visit_child(&mut self, shape: &Rc<Shape<'a>>, value: Node<'_>, may_omit: bool, mode: Mode) -> Verdict {
        // PHP writes an empty object as `[]`. What the object lacks is seen in the next round.
        let is_empty_array = value.kind() == Kind::Array && value.items().next().is_none();
        if is_empty_array && !self.admits(shape, Kind::Array, 0) && self.admits(shape, Kind::Object, 0) {
            return self.change(value, mode);
        }
        if is_container(value) {
            return self.visit(shape, value, mode);
        }
        if self.visit(shape, value, Mode::Try) == Verdict::Fits {
            return Verdict::Fits;
        }
        if may_omit {
            return self.change(value, mode);
        }
        let max_depth = self.conversions.max_depth.saturating_sub(self.level);
        let Some(other) = other_reading(value, &shape.asks_for, max_depth) else { return Verdict::Fails };
        let kind = kind_of(&other);
        let is_json = matches!(kind, Kind::Array | Kind::Object);
        if !is_json && self.visit(shape, other.root(), Mode::Try) == Verdict::Fits {
            return self.change(value, mode);
        }
        if !self.admits(shape, kind, 0) || self.admits(shape, value.kind(), 0) {
            return Verdict::Fails;
        }
        // What JSON holds is converted in the next round. A scalar is changed although it will not fit, so that the
        // error is about its value and not about its type.
        let verdict = self.change(value, mode);
        if is_json { verdict } else { Verdict::Fails }
    }

    /// Whether any variant's `type` admits `kind`. A variant that lists its values admits no other string.
    fn admits(&mut self, shape: &Shape<'a>, kind: Kind, depth: usize) -> bool {
        if !shape.admits(kind) || budget::spend(STEPS_PER_PART * shape.parts.len()).is_err() {
            return false;
        }
        if kind == Kind::String && depth > 0 && lists_values(shape) {
            return false;
        }
        depth == MAX_UNION_DEPTH
            || shape.parts.iter().flat_map(|part| unions_of(part)).all(|variants| {
                variants.iter().any(|variant| {
                    let variant = self.shapes.of(&[variant]);
                    self.admits(&variant, kind, depth + 1)
                })
            })
    }

    fn fill_default(
        &mut self,
        shape: &Shape<'a>,
        object: Node<'_>,
        name: &'a str,
        leniency: Leniency,
        mode: Mode,
    ) -> Verdict {
        if mode != Mode::Record
            || !leniency.fills_defaults
            || budget::spend(STEPS_PER_PART * shape.parts.len()).is_err()
        {
            return Verdict::Fails;
        }
        let field = self.shapes.of(&Vec::from_iter(declared(shape, name)));
        let Some(default) = field.default else { return Verdict::Fails };
        if budget::spend(STEPS_PER_PART + json::size_of(default)).is_err() {
            return Verdict::Fails;
        }
        // A default that breaks its own schema would give an error about a value that the caller never sent.
        if !default.is_array() && !default.is_object() {
            if self.visit(&field, Document::from(default).root(), Mode::Try) != Verdict::Fits {
                return Verdict::Fails;
            }
        } else if !field.admits(if default.is_array() { Kind::Array } else { Kind::Object }) {
            return Verdict::Fails;
        }
        self.changes.add_default(object, name, default);
        self.converts((object.address(), name, default))
    }

    fn change(&mut self, value: Node<'_>, mode: Mode) -> Verdict {
        if mode != Mode::Try {
            self.changes.change(value);
        }
        self.converts(value.address())
    }

    fn converts(&self, change: impl Hash) -> Verdict {
        Verdict::Converts(self.hasher.hash_one(change))
    }
}

/// The schemas that the `properties` of `shape` give to `name`.
fn declared<'a>(shape: &Shape<'a>, name: &str) -> impl Iterator<Item = &'a Value> {
    shape.parts.iter().filter_map(move |part| part["properties"].get(name))
}

fn lists_values(shape: &Shape<'_>) -> bool {
    shape.parts.iter().any(|part| part.get("enum").or(part.get("const")).is_some())
}

/// Whether `condition` is about fields, and the caller gave them all. It also holds where they are merely missing.
fn gives_each_field(object: Node<'_>, condition: &Shape<'_>) -> bool {
    let described = condition.parts.iter().flat_map(|part| json::members(&part["properties"]));
    let mut names = described.map(|(name, _)| name.as_str()).chain(condition.required.iter().copied()).peekable();
    names.peek().is_some() && names.all(|name| gives(object, name))
}

/// Whether `object` has a value for `name` that will not be left out.
fn gives(object: Node<'_>, name: &str) -> bool {
    let mut entries = object.entries().take_while(|_| budget::spend(1).is_ok());
    entries.any(|(key, member)| key.is_str(name) && !member.is_null() && !member.is_str(""))
}

fn has_member(object: Node<'_>, name: &str) -> bool {
    object.entries().take_while(|_| budget::spend(1).is_ok()).any(|(key, _)| key.is_str(name))
}

fn is_container(value: Node<'_>) -> bool {
    matches!(value.kind(), Kind::Array | Kind::Object)
}
