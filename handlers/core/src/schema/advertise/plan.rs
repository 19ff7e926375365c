//! Choosing which subschemas are shown in full, and which become stubs.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde_json::{Map, Value};

use crate::json;
use crate::schema::definitions::{Definitions, definition_name};
use crate::schema::keywords::{Subschema, nesting, subschemas_under};

/// The budget for one advertised schema.
pub const MAX_BYTES: usize = 32 * 1024;
/// A model that can ask for the rest is shown less at once, which also leaves room for the paths of the cuts.
const MAX_READING_BYTES: usize = 12 * 1024;
/// Clients' JSON parsers stop at about 128 levels, and a schema level takes two.
const MAX_LEVEL: usize = 24;
/// Room for a stub or a reference, with its punctuation.
const STUB_BYTES: usize = 40;
/// Room for the quotes around a key, the colon and the comma.
const KEY_PUNCTUATION_BYTES: usize = 4;
/// The cost that is given to whatever cannot fit, so that a huge part is not measured again for each tool.
const OVER_BUDGET: usize = 2 * MAX_BYTES;
const MAX_SUBSCHEMAS: usize = OVER_BUDGET / STUB_BYTES;

/// The position of the root in [`SchemaPlan::nodes`].
pub(super) const ROOT: usize = 0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose<'a> {
    /// A client may validate against it.
    Listing,
    /// Only a model reads it, and can ask for what is cut. The root is the part at `path` of a tool's schema.
    Reading { path: &'a str },
}

pub(super) struct SchemaPlan<'a> {
    pub purpose: Purpose<'a>,
    pub definitions: &'a Definitions,
    pub nodes: Vec<PlannedSchema<'a>>,
    /// Something was left out, so the advertised schema admits more than the whole one does.
    pub is_loosened: bool,
    /// The definitions that are referred to from below the outermost schemas, by name.
    referenced: HashMap<&'a str, ReferencedDefinition>,
    /// The nodes that have been neither expanded nor made stubs yet.
    queue: VecDeque<usize>,
    spent_bytes: usize,
}

pub(super) struct PlannedSchema<'a> {
    pub schema: &'a Value,
    level: usize,
    /// This is the root or one of its properties, whose references are always written out.
    pub is_outermost: bool,
    pub form: PlannedForm,
}

pub(super) enum PlannedForm {
    /// Only its type is shown.
    Stub,
    /// Its type and its description are shown.
    DescribedStub,
    /// It is shown in full. The children are the nodes of its subschemas in order, or of its reference's target.
    Expanded { children: Vec<usize> },
}

struct ReferencedDefinition {
    node: usize,
    uses: usize,
}

impl<'a> SchemaPlan<'a> {
    pub(super) fn new(root: &'a Value, definitions: &'a Definitions, purpose: Purpose<'a>) -> Self {
        let mut plan = Self {
            purpose,
            definitions,
            nodes: vec![PlannedSchema { schema: root, level: 0, is_outermost: true, form: PlannedForm::Stub }],
            is_loosened: false,
            referenced: HashMap::default(),
            queue: VecDeque::from([ROOT]),
            spent_bytes: 0,
        };
        while let Some(index) = plan.queue.pop_front() {
            plan.nodes[index].form = plan.choose_form(index);
        }
        plan
    }

    pub(super) fn has_stubs(&self) -> bool {
        self.nodes.iter().any(|node| !matches!(node.form, PlannedForm::Expanded { .. }))
    }

    /// Whether the definition `name` is referred to more than once.
    pub(super) fn is_repeated(&self, name: &str) -> bool {
        self.referenced.get(name).is_some_and(|definition| definition.uses > 1)
    }

    /// Whether clients are shown `keyword`, whose value in `schema` is `value`.
    pub(super) fn check_visible(&self, schema: &Value, keyword: &str, value: &Value) -> bool {
        let is_portable = |pattern: &str| !self.definitions.unportable_patterns.contains(pattern);
        match keyword {
            "pattern" => value.as_str().is_some_and(is_portable),
            "patternProperties" | "additionalProperties" => {
                json::members(&schema["patternProperties"]).all(|(pattern, _)| is_portable(pattern))
            }
            // A discriminator, and the dependent schemas that dispatch on it, only repeat the variants.
            "discriminator" => false,
            "dependentSchemas" => schema.get("discriminator").is_none(),
            _ => true,
        }
    }

    /// Chooses the fullest form of a node that the budget allows, and pays for it.
    fn choose_form(&mut self, index: usize) -> PlannedForm {
        let PlannedSchema { schema, level, .. } = self.nodes[index];
        let cost = self.expansion_cost(schema);
        if index == ROOT || (level < MAX_LEVEL && self.can_afford(cost)) {
            self.spent_bytes += cost;
            return PlannedForm::Expanded { children: self.add_children(index) };
        }
        self.is_loosened = true;
        if let Some(description) = schema.get("description") {
            let cost = "description".len() + KEY_PUNCTUATION_BYTES + self.size_of(description);
            if self.can_afford(cost) {
                self.spent_bytes += cost;
                return PlannedForm::DescribedStub;
            }
        }
        PlannedForm::Stub
    }

    /// Adds and queues a node's children. Those that describe the same value are no deeper, so they are queued first.
    fn add_children(&mut self, parent: usize) -> Vec<usize> {
        let PlannedSchema { schema, level, .. } = self.nodes[parent];
        if let Some(name) = definition_name(schema)
            && let Some(target) = self.definitions.target(schema)
        {
            return vec![self.add_target(parent, name, target)];
        }
        let mut children = Vec::new();
        for (keyword, value) in json::members(schema) {
            if !self.check_visible(schema, keyword, value) {
                self.is_loosened |= keyword != "discriminator";
                continue;
            }
            for subschema in shown_subschemas(keyword, value) {
                let child = self.add(PlannedSchema {
                    schema: subschema.schema,
                    level: level + 1,
                    is_outermost: parent == ROOT,
                    form: PlannedForm::Stub,
                });
                children.push(child);
                if keyword == "allOf" {
                    self.queue.push_front(child);
                } else {
                    self.queue.push_back(child);
                }
            }
        }
        children
    }

    /// The node of the definition that the node `reference` refers to. All but the outermost references share one.
    fn add_target(&mut self, reference: usize, name: &'a str, target: &'a Value) -> usize {
        let PlannedSchema { level, is_outermost, .. } = self.nodes[reference];
        if !is_outermost && let Some(definition) = self.referenced.get_mut(name) {
            definition.uses += 1;
            return definition.node;
        }
        // A reference to a reference counts as a level, so that a chain of them ends.
        let level = if target.get("$ref").is_some() { level + 1 } else { level };
        let node = self.add(PlannedSchema { schema: target, level, is_outermost, form: PlannedForm::Stub });
        if !is_outermost {
            self.referenced.insert(name, ReferencedDefinition { node, uses: 1 });
        }
        self.queue.push_front(node);
        node
    }

    fn add(&mut self, node: PlannedSchema<'a>) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn can_afford(&self, cost: usize) -> bool {
        self.spent_bytes + cost <= if self.purpose == Purpose::Listing { MAX_BYTES } else { MAX_READING_BYTES }
    }

    /// The bytes that expanding `schema` adds, with each of its subschemas as a stub.
    fn expansion_cost(&self, schema: &Value) -> usize {
        let mut cost: usize = 0;
        for (keyword, value) in json::members(schema) {
            cost += keyword.len() + KEY_PUNCTUATION_BYTES + self.value_cost(keyword, value);
        }
        // The schema replaces a stub that has already been paid for.
        cost.saturating_sub(STUB_BYTES / 2)
    }

    fn value_cost(&self, keyword: &str, value: &Value) -> usize {
        if keyword == "$ref" {
            // A definition's name is written again as its key.
            return 2 * self.size_of(value);
        }
        if nesting(keyword).is_none() {
            return self.size_of(value);
        }
        let entries = value.as_object().map_or(json::items(value).len(), Map::len);
        if entries > MAX_SUBSCHEMAS {
            return OVER_BUDGET;
        }
        shown_subschemas(keyword, value).map(|subschema| subschema.name.map_or(0, str::len) + STUB_BYTES).sum()
    }

    /// The length of `value` as JSON, or [`OVER_BUDGET`] as soon as it is clear that it cannot fit.
    fn size_of(&self, value: &Value) -> usize {
        let room = MAX_BYTES.saturating_sub(self.spent_bytes) + STUB_BYTES;
        if room_after(value, room).is_some() { json::size_of(value) } else { OVER_BUDGET }
    }
}

/// The most that can be left of `room` once `value` is written, or `None` if it cannot fit.
fn room_after(value: &Value, room: usize) -> Option<usize> {
    let own_bytes = value.as_str().map_or(1, str::len).max(1);
    let mut room = room.checked_sub(own_bytes)?;
    for item in json::items(value) {
        room = room_after(item, room)?;
    }
    for (key, member) in json::members(value) {
        room = room_after(member, room.checked_sub(key.len())?)?;
    }
    Some(room)
}

/// The subschemas of one keyword that clients are shown, which is all but the properties that they may not send.
pub(super) fn shown_subschemas<'a>(keyword: &str, value: &'a Value) -> impl Iterator<Item = Subschema<'a>> + use<'a> {
    let is_properties = keyword == "properties";
    subschemas_under(keyword, value).filter(move |subschema| !is_properties || may_be_sent(subschema.schema))
}

fn may_be_sent(property: &Value) -> bool {
    *property != false && property["readOnly"] != true
}
