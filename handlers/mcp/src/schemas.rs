//! Making an upstream's schemas safe to list: well-formed, and with argument names that model APIs take.

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};
use toolgate_core::json;
use toolgate_core::json::weight::NodeLimits;
use toolgate_core::schema::{Schema, SchemaCompileError, SchemaScale, SchemaTooLarge, change_each, in_place, repair};
use toolgate_core::tool::{MAX_NAME_LENGTH, is_name_character, replace_runs, suffix_for, with_suffix};

/// How an upstream's schemas are advertised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaForm {
    /// As a spec's are, which every client takes.
    Plain,
    /// As they were written, unless they are malformed.
    Verbatim,
}

#[derive(Clone, Copy)]
pub struct SchemaSettings {
    pub form: SchemaForm,
    /// What the schemas of one listing may compile to.
    pub limits: NodeLimits,
}

/// The text is for the operator.
#[derive(Debug, thiserror::Error)]
pub(crate) enum UnusableSchema {
    #[error(transparent)]
    TooLarge(#[from] SchemaTooLarge),
    #[error("with it, the server's schemas compile to over {0} nodes, a limit that follows from `limits.spec_size`")]
    NoRoom(usize),
    #[error("its schema is malformed: {0}")]
    Malformed(#[from] SchemaCompileError),
}

/// The nodes that the schemas of one listing may compile to.
pub(crate) struct NodeBudget {
    pub for_one: usize,
    pub for_all: usize,
    pub used: usize,
}

/// Repairs `schema` and makes sure that it compiles. Returns the keywords that were malformed.
pub(crate) fn make_usable(schema: &mut Value, room: &mut NodeBudget) -> Result<Vec<String>, UnusableSchema> {
    let nodes = SchemaScale::new(None, room.for_one).weigh(schema)?;
    if room.used + nodes > room.for_all {
        return Err(UnusableSchema::NoRoom(room.for_all));
    }
    room.used += nodes;
    let mut repaired = repair(schema);
    if let Err(error) = Schema::verbatim(schema).validator() {
        // It may name an older draft than it is written in, or have an `$id` that is no URI.
        let Value::Object(members) = schema else { return Err(error.into()) };
        repaired.extend(
            ["$schema", "$id"].into_iter().filter(|key| members.shift_remove(*key).is_some()).map(String::from),
        );
        repaired.extend(repair(schema));
        Schema::verbatim(schema).validator()?;
    }
    Ok(repaired.into_iter().collect())
}

/// Before 2026-07-28, each property's schema is an object, and a client refuses the whole listing over one that is not.
pub(crate) fn spell_out_boolean_properties(schema: &mut Value) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for property in properties.values_mut() {
        if let Value::Bool(admits_all) = *property {
            *property = if admits_all { json!({}) } else { json!({"not": {}}) };
        }
    }
}

fn is_argument_character(character: char) -> bool {
    is_name_character(character) || character == '.'
}

pub(crate) fn is_argument_name(name: &str) -> bool {
    (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.chars().all(is_argument_character)
}

/// Pydantic writes a recursive model as a reference to its definition. Where an argument in that needs another name,
/// the root becomes a copy of it, and the values inside the arguments keep their names.
pub(crate) fn inline_root_reference(input: &mut Value) {
    const BESIDE: [&str; 6] = ["$defs", "definitions", "$schema", "type", "title", "description"];
    let own: Vec<_> = json::members(input).filter(|(keyword, _)| !BESIDE.contains(&keyword.as_str())).collect();
    let [(keyword, value)] = own[..] else { return };
    let reference = match (keyword.as_str(), json::items(value)) {
        ("$ref", _) => value,
        ("allOf", [only]) if json::members(only).count() == 1 => &only["$ref"],
        _ => return,
    };
    let Some(pointer) = reference.as_str().and_then(|reference| reference.strip_prefix('#')) else { return };
    let Some(target) = input.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy()) else {
        return;
    };
    if json::members(&target["properties"]).all(|(name, _)| is_argument_name(name)) {
        return;
    }
    // A copy would repeat these, or change what references mean.
    let text = target.to_string();
    let has_identifiers = ["$id", "$anchor", "$dynamicAnchor"].iter().any(|key| text.contains(&format!("\"{key}\":")));
    if has_identifiers || ["$ref", "$defs", "definitions", "id"].iter().any(|key| target.get(key).is_some()) {
        return;
    }
    let (keyword, target) = (keyword.clone(), target.clone());
    if let (Value::Object(root), Value::Object(members)) = (input, target) {
        root.shift_remove(&keyword);
        root.extend(members);
    }
}

/// Gives a valid name to each argument that has none. Returns the new names by the old.
pub(crate) fn rename_arguments(input: &mut Value) -> HashMap<String, String> {
    let mut declared = Vec::new();
    let mut pending = vec![&*input];
    while let Some(schema) = pending.pop() {
        declared.extend(json::members(&schema["properties"]).map(|(name, _)| name.clone()));
        pending.extend(in_place(schema));
    }
    let mut taken: HashSet<String> = declared.iter().cloned().collect();
    let mut renamed = HashMap::default();
    for old in declared {
        if is_argument_name(&old) || renamed.contains_key(&old) {
            continue;
        }
        let mut new =
            replace_runs(old.trim_matches(|character| !is_argument_character(character)), is_argument_character);
        while !is_argument_name(&new) || !taken.insert(new.clone()) {
            let stem = if new.is_empty() { "argument" } else { &new };
            new = with_suffix(stem, &suffix_for(&format!("{old} {new}")), MAX_NAME_LENGTH);
        }
        renamed.insert(old, new);
    }
    if !renamed.is_empty() {
        rename_in_place(input, &renamed);
        change_each(input, &mut |schema| {
            if let Some(Value::String(reference)) = schema.get_mut("$ref") {
                follow_renamed(reference, &renamed);
            }
        });
    }
    renamed
}

fn rename_in_place(schema: &mut Value, renamed: &HashMap<String, String>) {
    let new_name = |name: &str| renamed.get(name).cloned().unwrap_or_else(|| name.to_owned());
    let rename_list = |names: &mut Value| *names = json::strings(names).map(new_name).collect();
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("required", names) => rename_list(names),
            ("not" | "if" | "then" | "else", inner) => rename_in_place(inner, renamed),
            ("allOf" | "anyOf" | "oneOf", Value::Array(parts)) => {
                parts.iter_mut().for_each(|part| rename_in_place(part, renamed));
            }
            ("properties" | "dependencies" | "dependentRequired" | "dependentSchemas", Value::Object(named)) => {
                *named = std::mem::take(named).into_iter().map(|(name, member)| (new_name(&name), member)).collect();
                for dependency in named.values_mut().filter(|_| keyword != "properties") {
                    if dependency.is_array() { rename_list(dependency) } else { rename_in_place(dependency, renamed) }
                }
            }
            _ => {}
        }
    }
}

/// Generators refer to an earlier property that has the same schema.
fn follow_renamed(reference: &mut String, renamed: &HashMap<String, String>) {
    let Some(tail) = reference.strip_prefix("#/properties/") else { return };
    let (token, rest) = tail.split_at(tail.find('/').unwrap_or(tail.len()));
    let name = percent_encoding::percent_decode_str(token).decode_utf8_lossy().replace("~1", "/").replace("~0", "~");
    if let Some(new) = renamed.get(&name) {
        *reference = format!("#/properties/{new}{rest}");
    }
}
