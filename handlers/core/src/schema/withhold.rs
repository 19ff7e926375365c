//! Taking a property out of a schema, wherever references and composition have put it.

use serde_json::Value;

use super::definitions::holds;
use super::{Definitions, also_fit};
use crate::json;

/// A property that was taken out.
#[derive(Clone, Debug, PartialEq)]
pub struct WithheldArgument {
    /// From the arguments down to the property, as the schema spells each name.
    pub steps: Vec<Step>,
    /// Its `type`, or null.
    pub kind: Value,
    pub is_required: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub name: String,
    /// The next step applies to each of its items.
    pub is_array: bool,
}

/// Removes the properties that `path` leads to from `root`. Arrays on the way stand for their items.
pub fn withhold(
    root: &mut Value,
    definitions: Option<&Definitions>,
    path: &[&str],
    same_name: fn(&str, &str) -> bool,
) -> Result<Vec<WithheldArgument>, String> {
    let own = ["$defs", "definitions"].map(|key| (key, root[key].clone())).into_iter().collect();
    let mut search =
        Search { definitions, own, same_name, open: Vec::new(), trail: Vec::new(), found: Vec::new(), visits: 0 };
    search.visit(root, path)?;
    Ok(search.found)
}

const MOST_VISITS: usize = 100_000;
const MOST_OPEN_REFERENCES: usize = 64;

struct Search<'a> {
    definitions: Option<&'a Definitions>,
    /// The root's own definitions, under their keywords.
    own: Value,
    same_name: fn(&str, &str) -> bool,
    /// References being followed, each with the length of the path that was left.
    open: Vec<(String, usize)>,
    trail: Vec<Step>,
    found: Vec<WithheldArgument>,
    visits: usize,
}

impl Search<'_> {
    fn target(&self, schema: &Value) -> Option<&Value> {
        match self.definitions {
            Some(definitions) => definitions.target(schema),
            None => self.own.pointer(schema["$ref"].as_str()?.strip_prefix('#')?),
        }
    }

    fn kind(&self, schema: &Value) -> Value {
        let kind = match self.definitions {
            Some(definitions) => definitions.type_of(schema),
            None => self.target(schema).unwrap_or(schema).get("type").cloned(),
        };
        kind.unwrap_or_else(|| {
            json::items(&schema["anyOf"]).iter().flat_map(|one| json::strings(&one["type"])).collect()
        })
    }

    /// Returns whether `schema` changed.
    fn visit(&mut self, schema: &mut Value, path: &[&str]) -> Result<bool, String> {
        self.visits += 1;
        if self.visits > MOST_VISITS || self.open.len() > MOST_OPEN_REFERENCES {
            return Err("its schema is too intricate to take a field out of".into());
        }
        let mut changed = self.visit_reference(schema, path)?;
        let Some(members) = schema.as_object_mut() else { return Ok(changed) };
        let required = members.get("required").cloned().unwrap_or_default();
        for (keyword, held) in members.iter_mut() {
            let children: Vec<&mut Value> = match (keyword.as_str(), held) {
                ("properties", Value::Object(properties)) => {
                    changed |= self.visit_properties(properties, &required, path)?;
                    continue;
                }
                ("required", Value::Array(names)) if path.len() == 1 => {
                    let before = names.len();
                    names.retain(|name| !name.as_str().is_some_and(|name| (self.same_name)(name, path[0])));
                    changed |= names.len() < before;
                    continue;
                }
                ("allOf" | "anyOf" | "oneOf", Value::Array(variants)) => variants.iter_mut().collect(),
                ("dependentSchemas", Value::Object(named)) => named.values_mut().collect(),
                ("items" | "then" | "else", child) => vec![child],
                _ => continue,
            };
            for child in children {
                changed |= self.visit(child, path)?;
            }
        }
        if changed {
            // These could still show the field.
            members.shift_remove("examples");
            members.shift_remove("default");
            // The field may have been all that told two variants apart.
            if !members.contains_key("anyOf")
                && let Some(variants) = members.shift_remove("oneOf")
            {
                members.insert("anyOf".into(), variants);
            }
        }
        Ok(changed)
    }

    /// A definition may be shared, so a copy of it is changed and put in the reference's place.
    fn visit_reference(&mut self, schema: &mut Value, path: &[&str]) -> Result<bool, String> {
        let (Some(reference), Some(target)) = (schema["$ref"].as_str(), self.target(schema)) else { return Ok(false) };
        let (mark, mut copy) = ((reference.to_owned(), path.len()), target.clone());
        if self.open.contains(&mark) {
            return Ok(false);
        }
        self.open.push(mark);
        let changed = self.visit(&mut copy, path)?;
        self.open.pop();
        let Some(members) = schema.as_object_mut().filter(|_| changed) else { return Ok(false) };
        members.shift_remove("$ref");
        // An upstream's schema may have rules beside a reference, which add to the target's and do not replace them.
        if members
            .keys()
            .any(|keyword| copy.get(keyword).is_some() && (keyword == "required" || holds(keyword).is_some()))
        {
            also_fit(members, copy);
        } else {
            std::mem::take(members).into_iter().for_each(|(keyword, sibling)| copy[keyword] = sibling);
            *schema = copy;
        }
        Ok(true)
    }

    fn visit_properties(
        &mut self,
        properties: &mut serde_json::Map<String, Value>,
        required: &Value,
        path: &[&str],
    ) -> Result<bool, String> {
        let Some((wanted, rest)) = path.split_first() else { return Ok(false) };
        let names: Vec<String> = properties.keys().filter(|name| (self.same_name)(name, wanted)).cloned().collect();
        let mut changed = false;
        for name in names {
            let Some(property) = properties.get_mut(&name) else { continue };
            let kind = self.kind(property);
            let is_array = json::strings(&kind).any(|kind| kind == "array");
            self.trail.push(Step { name: name.clone(), is_array });
            if rest.is_empty() {
                // The API sets a read-only field itself.
                let is_new = !self.found.iter().any(|target| target.steps == self.trail);
                if is_new && property["readOnly"] != true {
                    let is_required = json::strings(required).any(|required| required == name);
                    self.found.push(WithheldArgument { steps: self.trail.clone(), kind, is_required });
                }
                changed |= properties.shift_remove(&name).is_some();
            } else {
                changed |= self.visit(property, rest)?;
            }
            self.trail.pop();
        }
        Ok(changed)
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
}
