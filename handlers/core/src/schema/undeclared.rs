//! Finding the fields that pass validation only because their object does not forbid them.
//!
//! Every valid call is searched, so the names that a schema declares are tabled when it is compiled.

use std::collections::VecDeque;
use std::ptr;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde_json::Value;

use super::facets::{WholeSchema, writable_fields};
use super::violations::{field_list, readable_path, with_key};
use crate::budget;
use crate::json::{self, Kind, Node, weight};
use crate::settings::{MAX_WORD_BYTES, did_you_mean};

/// The table has at most this many entries for each node of the schema. Objects beyond that are not searched.
const ENTRIES_PER_NODE: usize = 2;
const NAME_BYTES_PER_ENTRY: usize = 64;
/// Up to this many, comparing a name with each is quicker than hashing it.
const MAX_SCANNED_FIELDS: usize = 8;
const MAX_REPORTED: usize = 5;
const REMARK: &str = "` was sent, but is not a declared field and may have been ignored.";
const USUAL_NOTE_BYTES: usize = 256;
const MAX_FOLLOWED_REFERENCES: usize = 8;
const STEPS_PER_CHILD: usize = 3;
const STEPS_PER_COMPARISON: usize = 30;
/// With one of these, a schema says that it expects fields which it does not name.
const INVITING_KEYWORDS: [&str; 5] =
    ["additionalProperties", "unevaluatedProperties", "patternProperties", "propertyNames", "$dynamicRef"];
const DESCRIBING_KEYWORDS: [&str; 8] = ["$ref", "allOf", "anyOf", "oneOf", "if", "required", "enum", "const"];

/// The first place is that of the arguments. There are none if no field could pass undeclared.
pub(super) struct DeclaredFields(Vec<Place>);

/// The arrays and objects that the same schemas describe. Places refer to each other by position.
#[derive(Default)]
struct Place {
    fields: IndexMap<Box<str>, Field, RandomState>,
    /// Its objects have a list of fields, and neither forbid others nor invite them.
    is_open: bool,
    items: Option<usize>,
    map_values: Option<usize>,
}

struct Field {
    place: Option<usize>,
    is_writable: bool,
}

struct Undeclared<'a> {
    object: Node<'a>,
    key: Node<'a>,
    place: usize,
}

impl Place {
    #[inline]
    fn field(&self, name: &str) -> Option<&Field> {
        if self.fields.len() > MAX_SCANNED_FIELDS {
            return self.fields.get(name);
        }
        self.fields.iter().find(|(own, _)| ***own == *name).map(|(_, field)| field)
    }

    fn writable_names(&self) -> Vec<&str> {
        self.fields.iter().filter(|(_, field)| field.is_writable).map(|(name, _)| &**name).collect()
    }

    /// The writable fields that `object` does not have.
    fn unused_names(&self, object: Node<'_>) -> Vec<&str> {
        let mut is_unused: Vec<bool> = self.fields.values().map(|field| field.is_writable).collect();
        for position in object.members().filter_map(|(name, _)| self.fields.get_index_of(&*name)) {
            is_unused[position] = false;
        }
        self.fields.keys().zip(is_unused).filter(|(_, is_unused)| *is_unused).map(|(name, _)| &**name).collect()
    }
}

impl DeclaredFields {
    pub fn of(whole: WholeSchema<'_>) -> Self {
        let entries_left = ENTRIES_PER_NODE * weight::of_value(whole.root);
        let mut builder = Builder { whole, positions: HashMap::default(), pending: VecDeque::new(), entries_left };
        builder.position_of(vec![whole.root]);
        let mut places = Vec::new();
        while let Some(schemas) = builder.pending.pop_front() {
            let Some(place) = builder.build(&schemas) else { break };
            places.push(place);
        }
        Self(if places.iter().any(|place| place.is_open) { places } else { Vec::new() })
    }

    /// Tells a model which fields of its valid `arguments` are not declared, and which it may have meant.
    pub fn note_on(&self, arguments: Node<'_>) -> Option<String> {
        let mut note = String::new();
        let mut listed = Vec::new();
        // A client may add the same fields to every call, so what those of one object share is worked out once.
        for found in self.undeclared_in(arguments).chunk_by(|one, next| ptr::eq(one.object.text(), next.object.text()))
        {
            let Undeclared { object, place, .. } = found[0];
            let path = readable_path(object, arguments);
            let (names, unused) = (self.0[place].writable_names(), self.0[place].unused_names(object));
            for Undeclared { key, .. } in found {
                let name = key.as_str().unwrap_or_default();
                let comparisons =
                    names.iter().map(|other| STEPS_PER_COMPARISON + other.len() * name.len().min(MAX_WORD_BYTES) / 16);
                budget::spend(comparisons.sum()).ok()?;
                let hint = if unused.is_empty() { String::new() } else { did_you_mean(&name, unused.iter().copied()) };
                note.reserve(USUAL_NOTE_BYTES);
                let opening = if note.is_empty() { "`" } else { "\n`" };
                note.extend([opening, &with_key(&path, &name), REMARK, &hint]);
                if hint.is_empty() && !names.is_empty() && !listed.contains(&place) {
                    listed.push(place);
                    note.extend([" ", &field_list(&path, &names), "."]);
                }
            }
        }
        if note.is_empty() { None } else { Some(note) }
    }

    fn undeclared_in<'a>(&self, arguments: Node<'a>) -> Vec<Undeclared<'a>> {
        let mut found = Vec::new();
        self.search(0, arguments, &mut found);
        found
    }

    fn search<'a>(&self, position: usize, value: Node<'a>, found: &mut Vec<Undeclared<'a>>) {
        let Some(place) = self.0.get(position) else { return };
        if let Some(items) = place.items {
            for item in value.items().take_while(|_| budget::spend(STEPS_PER_CHILD).is_ok()) {
                self.search(items, item, found);
            }
        }
        for (key, member) in value.entries().take_while(|_| budget::spend(STEPS_PER_CHILD).is_ok()) {
            let is_container = matches!(member.kind(), Kind::Array | Kind::Object);
            if !place.is_open && !is_container {
                continue;
            }
            let field = place.field(&key.as_str().unwrap_or_default());
            if let Some(below) = field.map_or(place.map_values, |field| field.place) {
                self.search(below, member, found);
            } else if field.is_none() && place.is_open && found.len() < MAX_REPORTED {
                // The same slip in each item of an array is reported once.
                if !found.iter().any(|other| other.place == position && other.key.scalar_text() == key.scalar_text()) {
                    found.push(Undeclared { object: value, key, place: position });
                }
            }
        }
    }
}

struct Builder<'a> {
    whole: WholeSchema<'a>,
    positions: HashMap<Vec<*const Value>, usize>,
    /// The schemas of the places that have a position and are yet to be built, in that order.
    pending: VecDeque<Vec<&'a Value>>,
    entries_left: usize,
}

impl<'a> Builder<'a> {
    fn position_of(&mut self, mut schemas: Vec<&'a Value>) -> Option<usize> {
        schemas.retain(|schema| schema.is_object() && admits(schema, &["object", "array"]));
        if schemas.is_empty() {
            return None;
        }
        let schemas: Vec<&Value> = schemas.into_iter().map(|schema| self.followed(schema)).collect();
        let next = self.positions.len();
        let key = schemas.iter().map(|schema| ptr::from_ref(*schema)).collect();
        let position = *self.positions.entry(key).or_insert(next);
        if position == next {
            self.pending.push_back(schemas);
        }
        Some(position)
    }

    /// What a reference without fields of its own leads to, so that all uses of a definition share one place.
    fn followed(&self, mut schema: &'a Value) -> &'a Value {
        const ANNOTATIONS: [&str; 7] = ["$ref", "description", "title", "type", "default", "examples", "deprecated"];
        for _ in 0..MAX_FOLLOWED_REFERENCES {
            match self.whole.target(schema) {
                Some(target) if json::members(schema).all(|(key, _)| ANNOTATIONS.contains(&&**key)) => schema = target,
                _ => break,
            }
        }
        schema
    }

    /// It is `None` once the table is full.
    fn build(&mut self, schemas: &[&'a Value]) -> Option<Place> {
        let facets = self.whole.facets(schemas);
        let mut by_name: IndexMap<&str, Vec<&Value>> = IndexMap::new();
        for facet in &facets {
            self.take_entry("")?;
            for (name, property) in json::members(&facet["properties"]) {
                self.take_entry(name)?;
                by_name.entry(name).or_default().push(property);
            }
        }
        let is_closed = schemas.iter().all(|schema| schema["additionalProperties"] == false);
        let mut place = Place::default();
        for (name, properties) in by_name {
            place.fields.insert(name.into(), Field { place: self.position_of(properties), is_writable: false });
        }
        place.is_open = !place.fields.is_empty() && !is_closed && !self.is_free_form(schemas, &facets);
        for facet in &facets {
            for name in writable_fields(facet) {
                place.fields.get_mut(name)?.is_writable = true;
            }
            for name in json::strings(&facet["required"]) {
                self.take_entry(name)?;
                place.fields.entry(name.into()).or_insert(Field { place: None, is_writable: true });
            }
        }
        let under = |keyword: &str| facets.iter().filter_map(|facet| facet.get(keyword)).collect::<Vec<_>>();
        if under("prefixItems").is_empty() {
            place.items = self.position_of(under("items"));
        }
        if under("patternProperties").is_empty() {
            place.map_values = self.position_of(under("additionalProperties"));
        }
        Some(place)
    }

    fn take_entry(&mut self, name: &str) -> Option<()> {
        self.entries_left = self.entries_left.checked_sub(1 + name.len() / NAME_BYTES_PER_ENTRY)?;
        Some(())
    }

    fn is_free_form(&self, schemas: &[&'a Value], facets: &[&'a Value]) -> bool {
        let invites = |facet: &Value| INVITING_KEYWORDS.iter().any(|key| facet.get(key).is_some_and(|to| *to != false));
        let is_unresolved = |facet: &Value| facet.get("$ref").is_some() && self.whole.target(facet).is_none();
        let variants = facets.iter().flat_map(|facet| [&facet["anyOf"], &facet["oneOf"]]).flat_map(json::items);
        let mut alternatives = schemas.iter().copied().chain(variants);
        facets.iter().any(|facet| invites(facet) || is_unresolved(facet))
            || alternatives.any(|alternative| is_any_object(self.followed(alternative)))
    }
}

fn admits(schema: &Value, types: &[&str]) -> bool {
    schema.get("type").is_none_or(|stated| json::strings(stated).any(|name| types.contains(&name)))
}

fn is_any_object(schema: &Value) -> bool {
    admits(schema, &["object"])
        && json::members(&schema["properties"]).next().is_none()
        && DESCRIBING_KEYWORDS.iter().all(|keyword| schema.get(keyword).is_none())
}
