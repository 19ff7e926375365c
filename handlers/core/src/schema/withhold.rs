//! Taking a property out of a schema, wherever references and composition have put it.

use serde_json::{Map, Value};

use super::definitions::{Definitions, resolve_reference};
use super::keywords::{DEFINITION_KEYWORDS, also_fit, nesting};
use crate::json;
use crate::settings::ConfigError;

const MAX_VISITS: usize = 100_000;
const MAX_OPEN_REFERENCES: usize = 64;
/// An array that holds itself is copied into its own `items` without end, which would overflow the stack.
const MAX_DEPTH: usize = 512;

/// A property that was taken out.
#[derive(Clone, Debug, PartialEq)]
pub struct WithheldArgument {
    /// The way from the arguments down to the property, with each name as the schema spells it.
    pub steps: Vec<Step>,
    /// Its `type`, or an empty list if it states none.
    pub kind: Value,
    pub is_required: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub name: String,
    /// The property is an array, so the next step applies to each of its items.
    pub is_array: bool,
}

/// Following every way to the property would take too many visits, or would lead too deep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("its schema is too intricate to take a field out of")]
pub struct SchemaTooComplex;

impl From<SchemaTooComplex> for ConfigError {
    fn from(error: SchemaTooComplex) -> Self {
        Self::new(error.to_string())
    }
}

/// Removes the properties that `path` leads to from `root`. Arrays on the way stand for their items.
pub fn withhold(
    root: &mut Value,
    definitions: Option<&Definitions>,
    path: &[&str],
    same_name: fn(&str, &str) -> bool,
) -> Result<Vec<WithheldArgument>, SchemaTooComplex> {
    let mut remover = PropertyRemover {
        definitions,
        own_definitions: DEFINITION_KEYWORDS.into_iter().map(|keyword| (keyword, root[keyword].clone())).collect(),
        same_name,
        open_references: Vec::new(),
        steps: Vec::new(),
        removed: Vec::new(),
        visits: 0,
        depth: 0,
    };
    remover.visit(root, path)?;
    Ok(remover.removed)
}

/// Each `visit` method returns whether it changed the schema that it was given.
struct PropertyRemover<'a> {
    definitions: Option<&'a Definitions>,
    /// A copy of the root's own definitions under their keywords, to look references up in while the root changes.
    own_definitions: Value,
    same_name: fn(&str, &str) -> bool,
    open_references: Vec<OpenReference>,
    /// The way from the root to the schema that is being visited.
    steps: Vec<Step>,
    removed: Vec<WithheldArgument>,
    visits: usize,
    depth: usize,
}

/// A reference that is being followed. To meet it again with as much of the path left is to go in a circle.
#[derive(PartialEq)]
struct OpenReference {
    reference: String,
    path_length: usize,
}

impl PropertyRemover<'_> {
    fn visit(&mut self, schema: &mut Value, path: &[&str]) -> Result<bool, SchemaTooComplex> {
        self.visits += 1;
        if self.visits > MAX_VISITS || self.depth > MAX_DEPTH || self.open_references.len() > MAX_OPEN_REFERENCES {
            return Err(SchemaTooComplex);
        }
        self.depth += 1;
        let changed = self.visit_keywords(schema, path)?;
        self.depth -= 1;
        Ok(changed)
    }

    fn visit_keywords(&mut self, schema: &mut Value, path: &[&str]) -> Result<bool, SchemaTooComplex> {
        let mut changed = self.visit_reference(schema, path)?;
        let Some(members) = schema.as_object_mut() else {
            return Ok(changed);
        };
        let required = members.get("required").cloned().unwrap_or_default();
        for (keyword, value) in members.iter_mut() {
            changed |= match (keyword.as_str(), value) {
                ("properties", Value::Object(properties)) => self.visit_properties(properties, &required, path)?,
                ("required", Value::Array(names)) => self.visit_required(names, path),
                ("allOf" | "anyOf" | "oneOf", Value::Array(parts)) => self.visit_each(parts.iter_mut(), path)?,
                ("dependentSchemas", Value::Object(named)) => self.visit_each(named.values_mut(), path)?,
                ("items" | "then" | "else", subschema) => self.visit(subschema, path)?,
                _ => false,
            };
        }
        if changed {
            adjust_after_removal(members);
        }
        Ok(changed)
    }

    fn visit_each<'s>(
        &mut self,
        schemas: impl Iterator<Item = &'s mut Value>,
        path: &[&str],
    ) -> Result<bool, SchemaTooComplex> {
        let mut changed = false;
        for schema in schemas {
            changed |= self.visit(schema, path)?;
        }
        Ok(changed)
    }

    /// A definition may be shared, so a copy of it is changed and put in the reference's place.
    fn visit_reference(&mut self, schema: &mut Value, path: &[&str]) -> Result<bool, SchemaTooComplex> {
        let Some(reference) = schema["$ref"].as_str() else { return Ok(false) };
        let Some(target) = self.target(schema) else { return Ok(false) };
        let open = OpenReference { reference: reference.to_owned(), path_length: path.len() };
        if self.open_references.contains(&open) {
            return Ok(false);
        }
        let mut copy = target.clone();
        self.open_references.push(open);
        let changed = self.visit(&mut copy, path)?;
        self.open_references.pop();
        if changed {
            replace_reference(schema, copy);
        }
        Ok(changed)
    }

    fn visit_required(&self, names: &mut Vec<Value>, path: &[&str]) -> bool {
        let [withheld] = path else { return false };
        let count_before = names.len();
        names.retain(|name| !name.as_str().is_some_and(|name| (self.same_name)(name, withheld)));
        names.len() < count_before
    }

    fn visit_properties(
        &mut self,
        properties: &mut Map<String, Value>,
        required: &Value,
        path: &[&str],
    ) -> Result<bool, SchemaTooComplex> {
        let Some((wanted, rest)) = path.split_first() else { return Ok(false) };
        let names: Vec<String> = properties.keys().filter(|name| (self.same_name)(name, wanted)).cloned().collect();
        let mut changed = false;
        for name in names {
            let Some(property) = properties.get_mut(&name) else { continue };
            let kind = self.type_of(property);
            let is_array = json::strings(&kind).any(|type_name| type_name == "array");
            self.steps.push(Step { name: name.clone(), is_array });
            if rest.is_empty() {
                let is_reported = self.removed.iter().any(|removed| removed.steps == self.steps);
                // A read-only field is not reported, because the API sets it by itself.
                if !is_reported && property["readOnly"] != true {
                    let is_required = json::strings(required).any(|required| required == name);
                    self.removed.push(WithheldArgument { steps: self.steps.clone(), kind, is_required });
                }
                properties.shift_remove(&name);
                changed = true;
            } else {
                changed |= self.visit(property, rest)?;
            }
            self.steps.pop();
        }
        Ok(changed)
    }

    fn target(&self, schema: &Value) -> Option<&Value> {
        resolve_reference(schema, self.definitions, &self.own_definitions)
    }

    /// The `type` of `schema`, or else the list of the types of its `anyOf` variants.
    fn type_of(&self, schema: &Value) -> Value {
        let own_type = match self.definitions {
            Some(definitions) => definitions.type_of(schema),
            None => self.target(schema).unwrap_or(schema).get("type").cloned(),
        };
        if let Some(own_type) = own_type {
            return own_type;
        }
        json::items(&schema["anyOf"]).iter().flat_map(|variant| json::strings(&variant["type"])).collect()
    }
}

/// Puts `target` in the place of the `$ref` in `schema`, and keeps what stands beside the reference.
fn replace_reference(schema: &mut Value, mut target: Value) {
    let Some(siblings) = schema.as_object_mut() else { return };
    siblings.shift_remove("$ref");
    // An upstream's schema may have rules beside a reference, which add to the target's and do not replace them.
    let is_rule = |keyword: &str| keyword == "required" || nesting(keyword).is_some();
    if siblings.keys().any(|keyword| is_rule(keyword) && target.get(keyword).is_some()) {
        also_fit(siblings, target);
        return;
    }
    for (keyword, sibling) in std::mem::take(siblings) {
        target[keyword] = sibling;
    }
    *schema = target;
}

/// Changes the keywords of a schema that no longer hold once a property inside it is gone.
fn adjust_after_removal(members: &mut Map<String, Value>) {
    // These could still show the property.
    members.shift_remove("examples");
    members.shift_remove("default");
    // The property may have been all that told two variants apart.
    if !members.contains_key("anyOf")
        && let Some(variants) = members.shift_remove("oneOf")
    {
        members.insert("anyOf".into(), variants);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn properties_beside_a_reference_do_not_replace_those_of_its_target() {
        let order = json!({"$ref": "#/$defs/Owned", "properties": {"note": {}}, "required": ["note"]});
        let owned = json!({"properties": {"tenant": {}, "id": {}}, "required": ["tenant", "id"]});
        let mut root = json!({"properties": {"order": order}, "$defs": {"Owned": owned}});
        assert_eq!(withhold(&mut root, None, &["order", "tenant"], |a, b| a == b).unwrap().len(), 1);
        let rest = json!({"properties": {"id": {}}, "required": ["id"]});
        let wanted = json!({"properties": {"note": {}}, "required": ["note"], "allOf": [rest]});
        assert_eq!(root["properties"]["order"], wanted);
    }

    #[test]
    fn an_array_that_holds_itself_is_refused() {
        let reference = json!({"$ref": "#/$defs/Filter"});
        let filter = json!({"anyOf": [{"properties": {"tenant": {}}}, {"type": "array", "items": reference}]});
        let mut root = json!({"properties": {"filter": reference}, "$defs": {"Filter": filter}});
        assert_eq!(withhold(&mut root, None, &["filter", "tenant"], |a, b| a == b), Err(SchemaTooComplex));
    }
}
