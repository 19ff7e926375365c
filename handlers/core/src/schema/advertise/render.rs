//! Writing the schema that a plan describes.

use serde_json::{Map, Value, json};

use super::parts::step_to;
use super::plan::{PlannedForm, PlannedSchema, Purpose, ROOT, SchemaPlan, shown_subschemas};
use crate::json;
use crate::schema::definitions::definition_name;
use crate::schema::keywords::{Nesting, nesting};

/// These keywords can refuse more when a schema inside them says less, so a loosened schema leaves them out.
const STRICTER_WHEN_LOOSENED: [&str; 7] =
    ["not", "if", "then", "else", "maxContains", "unevaluatedProperties", "unevaluatedItems"];

/// Past this many, a stub states only a type of its own, and not one from what it is composed of.
const MAX_FACETS_SEARCHED: usize = 8192;

pub(super) fn render(plan: &SchemaPlan<'_>) -> Value {
    let path = match plan.purpose {
        Purpose::Reading { path } if !path.is_empty() => vec![path.to_owned()],
        _ => Vec::new(),
    };
    let mut renderer = SchemaRenderer { plan, shared: Map::new(), facets_searched: 0, path };
    let mut advertised = renderer.write(ROOT);
    if !renderer.shared.is_empty() {
        advertised["$defs"] = renderer.shared.into();
    }
    advertised
}

struct SchemaRenderer<'a> {
    plan: &'a SchemaPlan<'a>,
    /// The definitions that are used more than once, which become `$defs`.
    shared: Map<String, Value>,
    facets_searched: usize,
    /// The steps to the schema that is being written. A listing needs none.
    path: Vec<String>,
}

/// A subschema's node, and its key if its keyword holds subschemas by name.
struct ChildNode<'a> {
    name: Option<&'a str>,
    index: usize,
    keyword: &'a str,
    /// Among the subschemas of all of its parent's keywords.
    position: usize,
}

impl SchemaRenderer<'_> {
    fn write(&mut self, index: usize) -> Value {
        let node = &self.plan.nodes[index];
        match &node.form {
            PlannedForm::Stub => self.stub(node.schema, None),
            PlannedForm::DescribedStub => self.stub(node.schema, node.schema.get("description")),
            PlannedForm::Expanded { children } => self.write_expanded(node, children),
        }
    }

    fn write_as_object(&mut self, index: usize) -> Value {
        // Some clients cannot read a boolean schema.
        match self.write(index) {
            Value::Bool(true) => json!({}),
            Value::Bool(false) => json!({"not": {}}),
            other => other,
        }
    }

    fn write_expanded(&mut self, node: &PlannedSchema<'_>, children: &[usize]) -> Value {
        let Value::Object(members) = node.schema else {
            return node.schema.clone();
        };
        if let Some(name) = definition_name(node.schema)
            && let Some(&target) = children.first()
        {
            return self.write_reference(node, name, target);
        }
        let mut remaining_children = children.iter();
        let mut written = Map::new();
        let is_loosened = self.plan.is_loosened && self.plan.purpose == Purpose::Listing;
        let mut next_position = 0;
        for (keyword, value) in members {
            let first_position = next_position;
            next_position += shown_subschemas(keyword, value).count();
            if !self.plan.check_visible(node.schema, keyword, value) {
                continue;
            }
            // The plan has children for every keyword that it shows, so they are taken even if this one is left out.
            let own_children: Vec<ChildNode<'_>> = shown_subschemas(keyword, value)
                .zip(remaining_children.by_ref())
                .zip(first_position..)
                .map(|((subschema, &index), position)| ChildNode { name: subschema.name, index, keyword, position })
                .collect();
            if is_loosened && STRICTER_WHEN_LOOSENED.contains(&keyword.as_str()) {
                continue;
            }
            let value = match nesting(keyword) {
                Some(nesting) => self.write_children(nesting, &own_children),
                None => value.clone(),
            };
            // Two loosened variants could both match, which `oneOf` would refuse.
            let keyword = if keyword == "oneOf" && is_loosened { "anyOf" } else { keyword };
            written.insert(keyword.to_owned(), value);
        }
        with_items_schema(written)
    }

    fn write_children(&mut self, nesting: Nesting, children: &[ChildNode<'_>]) -> Value {
        match nesting {
            Nesting::One => match children.first() {
                Some(child) => self.write_child(child, Self::write),
                None => json!({}),
            },
            Nesting::List => children.iter().map(|child| self.write_child(child, Self::write_as_object)).collect(),
            Nesting::Named => {
                let mut named = Map::new();
                for child in children {
                    named.insert(
                        child.name.unwrap_or_default().to_owned(),
                        self.write_child(child, Self::write_as_object),
                    );
                }
                named.into()
            }
        }
    }

    fn write_child(&mut self, child: &ChildNode<'_>, write: fn(&mut Self, usize) -> Value) -> Value {
        if self.plan.purpose == Purpose::Listing {
            return write(self, child.index);
        }
        self.path.push(step_to(child.keyword, child.name, child.position));
        let written = write(self, child.index);
        self.path.pop();
        written
    }

    /// A reference stays one only if its definition is repeated. Otherwise the definition is written in its place.
    fn write_reference(&mut self, reference: &PlannedSchema<'_>, name: &str, target: usize) -> Value {
        let target_node = &self.plan.nodes[target];
        let is_repeated = self.plan.is_repeated(name);
        let is_expanded = matches!(target_node.form, PlannedForm::Expanded { .. });
        if is_repeated && is_expanded && !reference.is_outermost {
            self.share(name, target);
            return reference.schema.clone();
        }
        let mut written = if is_repeated && !is_expanded {
            // The plan paid for the description only once, so it cannot be repeated.
            self.stub(target_node.schema, None)
        } else {
            self.write_as_object(target)
        };
        for (keyword, annotation) in json::members(reference.schema) {
            if keyword != "$ref" {
                written[keyword] = annotation.clone();
            }
        }
        // An argument's `type` stands beside its reference, so the schema may only now have become an array's.
        match written {
            Value::Object(members) => with_items_schema(members),
            other => other,
        }
    }

    /// Writes a definition to `$defs`, unless it is there already.
    fn share(&mut self, name: &str, index: usize) {
        if self.shared.contains_key(name) {
            return;
        }
        // The name is taken before the definition is written, because the definition may refer to itself.
        self.shared.insert(name.to_owned(), Value::Null);
        let written = self.write_as_object(index);
        self.shared.insert(name.to_owned(), written);
    }

    fn stub(&mut self, schema: &Value, description: Option<&Value>) -> Value {
        let mut stub = Map::new();
        let may_search = self.facets_searched < MAX_FACETS_SEARCHED;
        let facets = if may_search { self.plan.definitions.facets(schema, &["allOf"]) } else { vec![schema] };
        self.facets_searched += facets.len();
        if let Some(stated_type) = facets.iter().find_map(|facet| facet.get("type")) {
            stub.insert("type".into(), stated_type.clone());
        }
        if let Some(description) = description {
            stub.insert("description".into(), description.clone());
        }
        let says_more = json::members(schema).any(|(keyword, _)| keyword != "title" && !stub.contains_key(keyword));
        if says_more && self.plan.purpose != Purpose::Listing {
            stub.insert("$comment".into(), format!("Cut; ask for part {}", self.path.join(".")).into());
        }
        with_items_schema(stub)
    }
}

/// Makes sure that an array's `items` is an object. Model APIs refuse an array without it, or with a boolean there.
fn with_items_schema(mut schema: Map<String, Value>) -> Value {
    if schema.get("items") == Some(&Value::Bool(false)) {
        let length = schema.get("prefixItems").map_or(0, |items| json::items(items).len());
        schema.entry("maxItems").or_insert(length.into());
    }
    let needs_items = match schema.get("items") {
        Some(items) => items.is_boolean(),
        None => schema.get("type").is_some_and(|types| json::strings(types).any(|name| name == "array")),
    };
    if needs_items {
        schema.insert("items".into(), json!({}));
    }
    schema.into()
}
