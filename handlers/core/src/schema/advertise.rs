//! The form of a schema that every client accepts: self-contained, plain and bounded in size.
//!
//! A plan takes subschemas breadth first until the budget is spent, so the work is bounded however large or dense the
//! spec is. What is left out becomes a stub that states only its type. The result never refuses a valid value.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde_json::{Map, Value, json};

use super::Schema;
use super::definitions::{Definitions, Holds, definition_name, holds};
use crate::json;

const BUDGET: usize = 32 * 1024;
/// Clients' JSON parsers stop at about 128 levels, and a schema level takes two.
const MAX_LEVEL: usize = 24;
/// Room for a stub or a reference, with its punctuation.
const STUB_BYTES: usize = 40;
/// The cost of what cannot fit, so that a huge part is not measured again for each tool.
const OVER_BUDGET: usize = 2 * BUDGET;
const MOST_SUBSCHEMAS: usize = OVER_BUDGET / STUB_BYTES;
/// These can refuse more when a schema inside them says less.
const STRICTER_WHEN_LOOSENED: [&str; 7] =
    ["not", "if", "then", "else", "maxContains", "unevaluatedProperties", "unevaluatedItems"];

impl Schema {
    /// About the most that references add to an advertised schema.
    pub const ADVERTISED_BYTES: usize = BUDGET;
}

pub(super) fn advertise(root: &Value, definitions: &Definitions) -> Value {
    let mut plan = Plan { definitions, nodes: Vec::new(), named: HashMap::default(), spent: 0, is_loosened: false };
    plan.grow(root);
    let mut shared = Map::new();
    let mut advertised = plan.write(0, &mut shared);
    if !shared.is_empty() {
        advertised["$defs"] = shared.into();
    }
    advertised
}

struct Plan<'a> {
    definitions: &'a Definitions,
    nodes: Vec<Node<'a>>,
    /// The node of each definition that is referred to, and how often it is.
    named: HashMap<&'a str, (usize, usize)>,
    spent: usize,
    is_loosened: bool,
}

struct Node<'a> {
    schema: &'a Value,
    level: usize,
    /// The root and its properties, whose references are always written out.
    is_outermost: bool,
    /// The nodes of its subschemas, in order, or of its reference's target. `None` makes it a stub.
    children: Option<Vec<usize>>,
    keeps_description: bool,
}

impl<'a> Plan<'a> {
    fn add(&mut self, schema: &'a Value, level: usize, is_outermost: bool) -> usize {
        self.nodes.push(Node { schema, level, is_outermost, children: None, keeps_description: false });
        self.nodes.len() - 1
    }

    fn grow(&mut self, root: &'a Value) {
        let mut queue = VecDeque::from([self.add(root, 0, true)]);
        while let Some(index) = queue.pop_front() {
            let Node { schema, level, .. } = self.nodes[index];
            let cost = self.cost(schema);
            if index == 0 || (level < MAX_LEVEL && self.spent + cost <= BUDGET) {
                self.spent += cost;
                self.nodes[index].children = Some(self.open(index, &mut queue));
            } else {
                self.is_loosened = true;
                let cost = schema.get("description").map_or(0, |text| self.size_of(text) + "description".len() + 4);
                self.nodes[index].keeps_description = self.spent + cost <= BUDGET;
                self.spent += if self.nodes[index].keeps_description { cost } else { 0 };
            }
        }
    }

    /// Adds the node's children. Those that describe the same value are no deeper, so they go first.
    fn open(&mut self, index: usize, queue: &mut VecDeque<usize>) -> Vec<usize> {
        let Node { schema, level, is_outermost, .. } = self.nodes[index];
        if let (Some(name), Some(target)) = (definition_name(schema), self.definitions.target(schema)) {
            if let Some((node, uses)) = self.named.get_mut(name).filter(|_| !is_outermost) {
                *uses += 1;
                return vec![*node];
            }
            // A reference to a reference counts as a level, so that a chain of them ends.
            let node = self.add(target, level + usize::from(target.get("$ref").is_some()), is_outermost);
            if !is_outermost {
                self.named.insert(name, (node, 1));
            }
            queue.push_front(node);
            return vec![node];
        }
        let mut children = Vec::new();
        for (keyword, held) in json::members(schema) {
            if !self.shows(schema, keyword, held) {
                self.is_loosened |= keyword != "discriminator";
                continue;
            }
            for (_, child) in held_by(keyword, held) {
                let node = self.add(child, level + 1, index == 0);
                children.push(node);
                match keyword.as_str() {
                    "allOf" => queue.push_front(node),
                    _ => queue.push_back(node),
                }
            }
        }
        children
    }

    fn shows(&self, schema: &Value, keyword: &str, held: &Value) -> bool {
        let is_portable = |pattern: &str| !self.definitions.unportable_patterns.contains(pattern);
        match keyword {
            "pattern" => held.as_str().is_some_and(is_portable),
            "patternProperties" | "additionalProperties" => {
                json::members(&schema["patternProperties"]).all(|(pattern, _)| is_portable(pattern))
            }
            // A discriminator's dispatch only repeats the variants.
            "discriminator" => false,
            "dependentSchemas" => schema.get("discriminator").is_none(),
            _ => true,
        }
    }

    /// The bytes that opening `schema` adds, with each subschema as a stub.
    fn cost(&self, schema: &Value) -> usize {
        let member = |(keyword, held): (&String, &Value)| {
            let inside = match holds(keyword) {
                Some(_) if held.as_object().map_or(json::items(held).len(), Map::len) > MOST_SUBSCHEMAS => OVER_BUDGET,
                Some(_) => held_by(keyword, held).map(|(name, _)| name.map_or(0, str::len) + STUB_BYTES).sum(),
                // A definition's name is written again as its key.
                None if keyword == "$ref" => 2 * self.size_of(held),
                None => self.size_of(held),
            };
            keyword.len() + 4 + inside
        };
        // The stub that was paid for is replaced.
        json::members(schema).map(member).sum::<usize>().saturating_sub(STUB_BYTES / 2)
    }

    fn size_of(&self, value: &Value) -> usize {
        room_after(value, BUDGET.saturating_sub(self.spent) + STUB_BYTES).map_or(OVER_BUDGET, |_| json::size_of(value))
    }

    fn write(&self, index: usize, shared: &mut Map<String, Value>) -> Value {
        let node = &self.nodes[index];
        let Some(children) = &node.children else { return self.stub(node) };
        let Value::Object(schema) = node.schema else { return node.schema.clone() };
        if let (Some(name), Some(&target)) = (definition_name(node.schema), children.first()) {
            return self.write_reference(node, name, target, shared);
        }
        let mut children = children.iter();
        let mut written = Map::new();
        for (keyword, held) in schema.iter().filter(|(keyword, held)| self.shows(node.schema, keyword, held)) {
            let own = held_by(keyword, held).zip(children.by_ref()).map(|((name, _), child)| (name, *child));
            let mut own = own.collect::<Vec<_>>().into_iter();
            if self.is_loosened && STRICTER_WHEN_LOOSENED.contains(&keyword.as_str()) {
                continue;
            }
            let value = match holds(keyword) {
                None => held.clone(),
                Some(Holds::One) => own.next().map_or(json!({}), |(_, child)| self.write(child, shared)),
                Some(Holds::List) => own.map(|(_, child)| as_object(self.write(child, shared))).collect(),
                Some(Holds::Named) => {
                    own.map(|(name, child)| (name.unwrap_or_default(), as_object(self.write(child, shared)))).collect()
                }
            };
            // Two loosened variants could both match.
            let keyword = if keyword == "oneOf" && self.is_loosened { "anyOf" } else { keyword };
            written.insert(keyword.to_owned(), value);
        }
        with_items(written).into()
    }

    fn write_reference(&self, node: &Node<'_>, name: &str, target: usize, shared: &mut Map<String, Value>) -> Value {
        let is_repeated = self.named.get(name).is_some_and(|(_, uses)| *uses > 1);
        if is_repeated && !node.is_outermost && self.nodes[target].children.is_some() {
            if !shared.contains_key(name) {
                // Claimed before it is written, for a definition that refers to itself.
                shared.insert(name.to_owned(), Value::Null);
                let written = as_object(self.write(target, shared));
                shared.insert(name.to_owned(), written);
            }
            return node.schema.clone();
        }
        let mut written = match is_repeated && self.nodes[target].children.is_none() {
            // Its description was paid for only once.
            true => self.stub(&Node { keeps_description: false, children: None, ..self.nodes[target] }),
            false => as_object(self.write(target, shared)),
        };
        for (keyword, annotation) in json::members(node.schema).filter(|(keyword, _)| *keyword != "$ref") {
            written[keyword] = annotation.clone();
        }
        // An argument's `type` stands beside its reference.
        if let Value::Object(members) = written { with_items(members).into() } else { written }
    }

    fn stub(&self, node: &Node<'_>) -> Value {
        let mut stub = Map::new();
        let facets = self.definitions.facets(node.schema, &["allOf"]);
        stub.extend(facets.iter().find_map(|facet| facet.get("type")).map(|kind| ("type".to_owned(), kind.clone())));
        if let Some(description) = node.schema.get("description").filter(|_| node.keeps_description) {
            stub.insert("description".into(), description.clone());
        }
        with_items(stub).into()
    }
}

/// What is at most left of `room` once `value` is written. `None` if it cannot fit.
fn room_after(value: &Value, room: usize) -> Option<usize> {
    let room = room.checked_sub(value.as_str().map_or(1, str::len).max(1))?;
    let room = json::items(value).iter().try_fold(room, |room, item| room_after(item, room))?;
    json::members(value).try_fold(room, |room, (key, member)| room_after(member, room.checked_sub(key.len())?))
}

/// The subschemas that are shown of one keyword, with their names where they have any.
fn held_by<'a>(keyword: &str, held: &'a Value) -> impl Iterator<Item = (Option<&'a str>, &'a Value)> {
    let how = holds(keyword);
    let is_asked_for = |schema: &Value| *schema != false && schema["readOnly"] != true;
    let is_properties = keyword == "properties";
    let one = (how == Some(Holds::One)).then_some(held);
    let list = json::items(held).iter().filter(move |_| how == Some(Holds::List));
    let named = json::members(held)
        .filter(move |(_, child)| how == Some(Holds::Named) && (!is_properties || is_asked_for(child)));
    let unnamed = one.into_iter().chain(list).map(|child| (None, child));
    unnamed.chain(named.map(|(name, child)| (Some(name.as_str()), child)))
}

/// Boolean schemas trip clients up.
fn as_object(schema: Value) -> Value {
    match schema {
        Value::Bool(true) => json!({}),
        Value::Bool(false) => json!({"not": {}}),
        other => other,
    }
}

/// Model APIs refuse an array without `items`, or with a boolean there.
fn with_items(mut schema: Map<String, Value>) -> Map<String, Value> {
    if schema.get("items") == Some(&Value::Bool(false)) {
        let length = schema.get("prefixItems").map_or(0, |items| json::items(items).len());
        schema.entry("maxItems").or_insert(length.into());
    }
    let is_array = schema.get("type").is_some_and(|kind| json::strings(kind).any(|kind| kind == "array"));
    if schema.get("items").map_or(is_array, Value::is_boolean) {
        schema.insert("items".into(), json!({}));
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reference(name: impl std::fmt::Display) -> Value {
        json!({"$ref": format!("#/$defs/{name}")})
    }

    fn advertised(body: Value, schemas: impl IntoIterator<Item = (String, Value)>) -> Value {
        let definitions = Definitions { schemas: schemas.into_iter().collect(), ..Definitions::default() };
        advertise(&json!({"type": "object", "properties": {"body": body}}), &definitions)
    }

    #[test]
    fn a_definition_is_inlined_unless_it_repeats() {
        let pair = json!({"type": "object", "properties": {"a": reference("Twice"), "b": reference("Twice"), "c": reference("Once")}});
        let schemas = [("Pair", pair), ("Twice", json!({"type": "string"})), ("Once", json!({"type": "array"}))];
        let schema = advertised(reference("Pair"), schemas.map(|(name, schema)| (name.to_owned(), schema)));
        let wanted = json!({"a": reference("Twice"), "b": reference("Twice"), "c": {"type": "array", "items": {}}});
        assert_eq!(schema["properties"]["body"]["properties"], wanted);
        assert_eq!(schema["$defs"], json!({"Twice": {"type": "string"}}));
    }

    #[test]
    fn a_dense_graph_stays_within_the_budget_and_still_admits_valid_values() {
        let node = |n: usize| {
            let links: Value = (0..40).map(|link| (format!("p{link}"), reference((n * 7 + link) % 500))).collect();
            let variants = json!([{"type": "object", "required": ["p1"], "properties": links}, {"type": "string"}]);
            (n.to_string(), json!({"description": "x".repeat(200), "oneOf": variants}))
        };
        let schema = advertised(reference(0), (0..500).map(node));
        assert!((BUDGET / 2..=BUDGET).contains(&json::size_of(&schema)), "{}", json::size_of(&schema));
        let value = json!({"body": {"p1": {"p1": {"p1": {"p1": "leaf"}}}}});
        assert!(jsonschema::is_valid(&schema, &value));
    }

    #[test]
    fn a_long_chain_does_not_nest_past_what_parsers_take() {
        let link = |n: usize| (n.to_string(), json!({"type": "object", "properties": {"next": reference(n + 1)}}));
        let text = advertised(reference(0), (0..5000).map(link)).to_string();
        assert!(serde_json::from_str::<Value>(&text).is_ok());
    }
}
