//! The names of a result's fields in one short line, such as `[]{id, user{login}, labels[]{…}}`.
//!
//! References are followed only as far as the line reaches, since a whole output schema can take megabytes.

use std::collections::VecDeque;

use foldhash::HashSet;
use indexmap::IndexMap;
use serde_json::Value;

use super::dialect::at_pointer;
use super::tool_schema::Schema;
use crate::budget;
use crate::json::{self, weight};

/// The outermost fields may take this much.
const MAX_BYTES: usize = 8192;
/// Fields inside them are named while the line stays within this.
const MAX_NESTED_BYTES: usize = 1280;
/// How many schemas may describe one value.
const MAX_PARTS: usize = 64;
const STEPS_PER_NODE: usize = 16;

/// A schema of any dialect, and the number of the document that its references start from.
pub struct SchemaPart {
    pub schema: Value,
    pub document: usize,
}

/// Gives what a reference leads to, when it is written in the document of that number.
pub type FollowReference<'a> = &'a mut dyn FnMut(&str, usize) -> Option<SchemaPart>;

pub struct OutlineQuery<'a> {
    /// The field whose own fields are wanted. It is empty for those of the result.
    pub path: &'a [String],
    /// Whether the field at a path from the top may be named.
    pub is_shown: &'a dyn Fn(&[String], FieldKind) -> bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FieldKind {
    WithFields,
    Plain,
}

impl OutlineQuery<'_> {
    /// The outline of a self-contained schema.
    pub fn of_schema(&self, schema: &Schema) -> Option<String> {
        let document = schema.root();
        let mut follow = |reference: &str, _| {
            let target = at_pointer(&document, reference)?;
            budget::spend(STEPS_PER_NODE * weight::of_value(target)).ok()?;
            Some(SchemaPart { schema: target.clone(), document: 0 })
        };
        self.of_variants(vec![SchemaPart { schema: document.clone(), document: 0 }], &mut follow)
    }

    /// The outline of a result that fits any of `variants`. It is `None` if there is no field to name.
    pub fn of_variants(&self, variants: Vec<SchemaPart>, follow: FollowReference<'_>) -> Option<String> {
        let mut shape = Shape::of(variants, follow);
        for (depth, name) in self.path.iter().enumerate() {
            shape = Shape::of(shape.fields.shift_remove(name)?, follow);
            if !(self.is_shown)(&self.path[..=depth], FieldKind::WithFields) {
                return None;
            }
        }
        let mut fields = vec![Field::new(self.path.to_vec(), &shape)];
        let mut queue = VecDeque::from([(0, shape)]);
        let mut bytes = 0;
        while let Some((parent, shape)) = queue.pop_front() {
            let mut room = if parent == 0 { MAX_BYTES } else { MAX_NESTED_BYTES.saturating_sub(bytes) };
            let path_to = |name: &String| [&fields[parent].path[..], std::slice::from_ref(name)].concat();
            let mut shown: Vec<_> = shape.fields.into_iter().map(|(name, parts)| (path_to(&name), parts)).collect();
            shown.retain(|(path, _)| (self.is_shown)(path, FieldKind::WithFields));
            if parent > 0 && shown.iter().map(|(path, _)| cost_of(path)).sum::<usize>() > room {
                continue;
            }
            fields[parent].has_more = false;
            for (path, parts) in shown {
                let Some(left) = room.checked_sub(cost_of(&path)) else {
                    fields[parent].has_more = true;
                    break;
                };
                let shape = Shape::of(parts, follow);
                if shape.fields.is_empty() && !(self.is_shown)(&path, FieldKind::Plain) {
                    continue;
                }
                (room, bytes) = (left, bytes + cost_of(&path));
                let index = fields.len();
                fields[parent].inner.push(index);
                fields.push(Field::new(path, &shape));
                // A list in an envelope is mostly what the caller is after.
                if shape.is_list && parent == 0 && !fields[0].is_list {
                    queue.push_front((index, shape));
                } else {
                    queue.push_back((index, shape));
                }
            }
        }
        if fields[0].inner.is_empty() { None } else { Some(write(&fields, 0)) }
    }
}

fn cost_of(path: &[String]) -> usize {
    path.last().map_or(0, String::len) + ", ".len()
}

struct Field {
    path: Vec<String>,
    is_list: bool,
    /// The positions of its own fields among all.
    inner: Vec<usize>,
    /// It has fields that are not named.
    has_more: bool,
}

impl Field {
    fn new(path: Vec<String>, shape: &Shape) -> Self {
        Self { path, is_list: shape.is_list, inner: Vec::new(), has_more: !shape.fields.is_empty() }
    }
}

/// What follows the name of the field at `index`.
fn write(fields: &[Field], index: usize) -> String {
    let field = &fields[index];
    let named = |&inner: &usize| fields[inner].path.last().cloned().unwrap_or_default() + &write(fields, inner);
    let mut names: Vec<String> = field.inner.iter().map(named).collect();
    if field.has_more {
        names.push("…".into());
    }
    let list = if field.is_list { "[]" } else { "" };
    if names.is_empty() { list.to_owned() } else { format!("{list}{{{}}}", names.join(", ")) }
}

/// One value, or each item of it, with the schemas of its fields.
#[derive(Default)]
struct Shape {
    is_list: bool,
    fields: IndexMap<String, Vec<SchemaPart>>,
}

impl Shape {
    fn of(parts: Vec<SchemaPart>, follow: FollowReference<'_>) -> Self {
        let mut shape = Self::default();
        let mut pending = VecDeque::from(parts);
        let mut followed = HashSet::default();
        for _ in 0..MAX_PARTS {
            let Some(SchemaPart { schema, document }) = pending.pop_front() else { break };
            if budget::spend(STEPS_PER_NODE).is_err() {
                break;
            }
            shape.is_list |= json::strings(&schema["type"]).any(|name| name == "array");
            let Value::Object(members) = schema else { continue };
            let part = |schema| SchemaPart { schema, document };
            let has_properties = members.contains_key("properties");
            for (keyword, value) in members {
                match (keyword.as_str(), value) {
                    ("$ref", Value::String(reference)) if followed.insert((document, reference.clone())) => {
                        pending.extend(follow(&reference, document));
                    }
                    ("allOf" | "anyOf" | "oneOf", Value::Array(list)) => pending.extend(list.into_iter().map(part)),
                    ("items", items) => pending.push_back(part(items)),
                    ("additionalProperties", any) if !has_properties && json::members(&any).next().is_some() => {
                        shape.fields.entry("*".into()).or_default().push(part(any));
                    }
                    ("properties", Value::Object(properties)) => {
                        for (name, property) in properties {
                            if property != false && property["writeOnly"] != true {
                                shape.fields.entry(name).or_default().push(part(property));
                            }
                        }
                    }
                    _ => {}
                }
            }
        }
        shape
    }
}
