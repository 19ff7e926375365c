//! `additionalProperties: false` sees only the `properties` beside it, but specs write it as though it saw all fields.

use indexmap::IndexMap;
use serde_json::{Value, json};
use toolgate_core::json::{self, weight};
use toolgate_core::schema::{Definitions, subschemas_mut};

use super::COMPOSITIONS;
use crate::document::{SpecBudget, SpecError};

/// Deeper parts stay closed, which also ends a cycle.
const MAX_OPENED_DEPTH: usize = 8;
const STEPS_PER_FIELD: usize = 8;

/// The names of fields, each with the schema that admits it without saying more.
type Fields = IndexMap<String, Value>;

/// Lets each closed object in `schema` have the fields that it requires, and those of the schemas it is composed of.
pub(super) fn admit_own_fields(
    schema: &mut Value,
    definitions: &Definitions,
    budget: &mut SpecBudget,
) -> Result<(), SpecError> {
    for inner in subschemas_mut(schema) {
        admit_own_fields(inner, definitions, budget)?;
    }
    let is_composed = COMPOSITIONS.iter().any(|keyword| schema.get(keyword).is_some());
    if is_closed(schema) && (is_composed || json::strings(&schema["required"]).any(|name| lacks(schema, name))) {
        let fields = fields_of(&definitions.facets(schema, &COMPOSITIONS), budget)?;
        admit(schema, &fields, budget)?;
    }
    Ok(())
}

/// Where one part of an `allOf` forbids a field that another requires, lets the parts have each other's fields.
///
/// A part that forbids only optional fields stays as it is, since that may be meant.
pub(super) fn admit_required_fields(
    schema: &mut Value,
    definitions: &Definitions,
    budget: &mut SpecBudget,
) -> Result<(), SpecError> {
    for inner in subschemas_mut(schema) {
        admit_required_fields(inner, definitions, budget)?;
    }
    if schema.get("allOf").is_none() {
        return Ok(());
    }
    let facets = definitions.facets(schema, &["allOf"]);
    let required: Vec<&str> = facets.iter().flat_map(|facet| json::strings(&facet["required"])).collect();
    let closed: Vec<_> = facets.iter().filter(|facet| is_closed(facet)).collect();
    budget.spend(required.iter().map(|name| 1 + name.len() / 32).sum::<usize>() * (1 + closed.len()))?;
    if closed.iter().any(|facet| required.iter().any(|name| lacks(facet, name))) {
        let fields = fields_of(&facets, budget)?;
        open(schema, &fields, definitions, budget, 0)?;
    }
    Ok(())
}

/// A definition may be shared, so a copy of it is opened and put in the reference's place.
fn open(
    part: &mut Value,
    fields: &Fields,
    definitions: &Definitions,
    budget: &mut SpecBudget,
    depth: usize,
) -> Result<(), SpecError> {
    budget.spend(1)?;
    if depth > MAX_OPENED_DEPTH || !definitions.facets(part, &["allOf"]).into_iter().any(is_closed) {
        return Ok(());
    }
    if let Some(target) = definitions.target(part) {
        budget.keep(weight::of_value(target))?;
        *part = target.clone();
        return open(part, fields, definitions, budget, depth + 1);
    }
    if is_closed(part) {
        admit(part, fields, budget)?;
    }
    for inner in part.get_mut("allOf").and_then(Value::as_array_mut).into_iter().flatten() {
        open(inner, fields, definitions, budget, depth + 1)?;
    }
    Ok(())
}

pub(super) fn is_closed(schema: &Value) -> bool {
    schema["additionalProperties"] == false
}

fn lacks(schema: &Value, name: &str) -> bool {
    schema["properties"].get(name).is_none()
}

fn fields_of(facets: &[&Value], budget: &mut SpecBudget) -> Result<Fields, SpecError> {
    let mut fields = Fields::new();
    for facet in facets {
        let declared =
            json::members(&facet["properties"]).map(|(name, field)| (name.as_str(), field["readOnly"] == true));
        for (name, is_read_only) in declared.chain(json::strings(&facet["required"]).map(|name| (name, false))) {
            budget.spend(STEPS_PER_FIELD + name.len() / 8)?;
            let field = fields.entry(name.to_owned()).or_insert(json!({}));
            if is_read_only {
                field["readOnly"] = true.into();
            }
        }
    }
    Ok(fields)
}

fn admit(schema: &mut Value, fields: &Fields, budget: &mut SpecBudget) -> Result<(), SpecError> {
    for (name, field) in fields {
        budget.spend(1 + name.len() / 32)?;
        if lacks(schema, name) {
            budget.keep_entry(name)?;
            schema["properties"][name] = field.clone();
        }
    }
    Ok(())
}
