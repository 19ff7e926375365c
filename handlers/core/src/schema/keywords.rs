//! The keywords through which one schema holds others.

use serde_json::{Map, Value, json};

use crate::json;

/// The keywords under which a self-contained schema keeps its own definitions.
pub(crate) const DEFINITION_KEYWORDS: [&str; 2] = ["$defs", "definitions"];

/// How a keyword holds subschemas.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nesting {
    /// Its value is a schema.
    One,
    /// Its value is an array of schemas.
    List,
    /// Its value is an object whose members are schemas.
    Named,
}

/// How `keyword` holds subschemas, or `None` if it holds none.
pub(super) fn nesting(keyword: &str) -> Option<Nesting> {
    match keyword {
        "properties" | "patternProperties" | "dependentSchemas" => Some(Nesting::Named),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Some(Nesting::List),
        "items"
        | "additionalProperties"
        | "propertyNames"
        | "contains"
        | "not"
        | "if"
        | "then"
        | "else"
        | "unevaluatedItems"
        | "unevaluatedProperties" => Some(Nesting::One),
        _ => None,
    }
}

pub(super) struct Subschema<'a> {
    /// Its key, if the keyword holds its subschemas by name.
    pub name: Option<&'a str>,
    pub schema: &'a Value,
}

/// The subschemas in `value`, which is the value of `keyword`.
pub(super) fn subschemas_under<'a>(keyword: &str, value: &'a Value) -> impl Iterator<Item = Subschema<'a>> + use<'a> {
    let mut unnamed: &[Value] = &[];
    let mut named = None;
    match nesting(keyword) {
        Some(Nesting::One) => unnamed = std::slice::from_ref(value),
        Some(Nesting::List) => unnamed = json::items(value),
        Some(Nesting::Named) => named = value.as_object(),
        None => {}
    }
    let unnamed = unnamed.iter().map(|schema| Subschema { name: None, schema });
    let named = named.into_iter().flatten().map(|(name, schema)| Subschema { name: Some(name), schema });
    unnamed.chain(named)
}

/// The schemas directly inside `schema`, each with the keyword that holds it.
pub fn subschemas(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    json::members(schema).flat_map(|(keyword, value)| {
        subschemas_under(keyword, value).map(|subschema| (keyword.as_str(), subschema.schema))
    })
}

/// The schemas directly inside `schema` that describe the same value.
pub fn in_place(schema: &Value) -> impl Iterator<Item = &Value> {
    const KEYWORDS: [&str; 8] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"];
    subschemas(schema).filter(|(keyword, _)| KEYWORDS.contains(keyword)).map(|(_, child)| child)
}

/// The schemas directly inside `schema`, for changing them.
pub fn subschemas_mut(schema: &mut Value) -> Vec<&mut Value> {
    let mut children = Vec::new();
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (nesting(keyword), value) {
            (Some(Nesting::List), Value::Array(list)) => children.extend(list),
            (Some(Nesting::Named), Value::Object(named)) => children.extend(named.values_mut()),
            (Some(Nesting::One), child) => children.push(child),
            _ => {}
        }
    }
    children
}

/// Adds `schema` to the front of the `allOf` in `members`, so that a value must fit it too.
pub fn also_fit(members: &mut Map<String, Value>, schema: Value) {
    if let Value::Array(all_of) = members.entry("allOf").or_insert(json!([])) {
        all_of.insert(0, schema);
    }
}

/// Calls `change` on each schema of a self-contained `document` of any draft, before those inside it.
pub fn change_each(document: &mut Value, change: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(members) = document else { return };
    change(members);
    for (keyword, value) in members {
        match (nesting_in_any_draft(keyword), value) {
            (None, _) => {}
            (Some(Nesting::Named), Value::Object(named)) => {
                named.values_mut().for_each(|schema| change_each(schema, change));
            }
            (_, Value::Array(list)) => list.iter_mut().for_each(|schema| change_each(schema, change)),
            (_, schema) => change_each(schema, change),
        }
    }
}

/// Like [`nesting`], with the keywords that only a self-contained schema has.
pub(super) fn nesting_in_any_draft(keyword: &str) -> Option<Nesting> {
    match keyword {
        "$defs" | "definitions" | "dependencies" => Some(Nesting::Named),
        "additionalItems" | "contentSchema" => Some(Nesting::One),
        _ => nesting(keyword),
    }
}
