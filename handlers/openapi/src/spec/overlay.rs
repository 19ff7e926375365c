//! OpenAPI Overlay 1.0 and 1.1.

use std::cmp::Reverse;

use serde::Deserialize;
use serde_json::Value;
use toolgate_core::budget;
use toolgate_core::json::{self, weight};

use super::targets::{Target, value_depth};
use crate::document::{SpecError, text_of};

/// What all overlays together may add. Each `copy` can double the document, which is held as a tree.
pub(super) const MAX_GROWTH_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 128;
const STEPS_PER_COPIED_NODE: usize = 32;

/// How large the spec is as a tree, and how much overlays may still add to it.
pub(super) struct Growth {
    pub nodes: usize,
    pub max_nodes: usize,
    pub bytes_left: usize,
}

#[derive(Deserialize)]
pub(super) struct Overlay {
    /// The version of the format.
    overlay: Value,
    actions: Vec<Action>,
}

#[derive(Deserialize)]
struct Action {
    target: String,
    #[serde(default)]
    update: Option<Value>,
    #[serde(default)]
    copy: Option<String>,
    #[serde(default)]
    remove: bool,
}

impl Overlay {
    pub fn parse(json: &[u8]) -> Result<Self, SpecError> {
        let overlay: Self = serde_json::from_slice(json).map_err(|error| {
            // serde_json's line and column are cut off, because they are those of the JSON and not of the file.
            let message = error.to_string();
            SpecError::new(message.split(" at line").next().unwrap_or_default()).about("not an Overlay document")
        })?;
        let version = &overlay.overlay;
        if !text_of(version).is_some_and(|version| version.starts_with('1')) {
            return Err(SpecError::new(format!("Overlay version {version} is not supported; 1.0 and 1.1 are")));
        }
        Ok(overlay)
    }

    /// Returns a warning for each action that matched nothing.
    pub fn apply(&self, document: &mut Value, growth: &mut Growth) -> Result<Vec<String>, SpecError> {
        let mut warnings = Vec::new();
        for (index, action) in self.actions.iter().enumerate() {
            let name = format!("action {} (`{}`)", index + 1, action.target);
            let match_count = action.apply(document, growth).map_err(|error| error.about(&name))?;
            if match_count == 0 {
                warnings.push(format!("{name} matches nothing"));
            }
        }
        Ok(warnings)
    }
}

impl Action {
    /// Returns how many nodes the target matched.
    fn apply(&self, document: &mut Value, growth: &mut Growth) -> Result<usize, SpecError> {
        let mut pointers = Target::parse(&self.target)?.pointers(document, growth.nodes)?;
        let pointer_bytes: usize = pointers.iter().map(String::len).sum();
        budget::spend(pointer_bytes.saturating_mul(4)).map_err(|_| too_much_work())?;
        if self.remove {
            remove_all(document, &mut pointers)?;
        } else {
            let update = self.update_in(document, growth)?;
            update_all(document, &pointers, &update, growth)?;
        }
        Ok(pointers.len())
    }

    /// The value to merge into each target.
    fn update_in(&self, document: &Value, growth: &Growth) -> Result<Value, SpecError> {
        match (&self.update, &self.copy) {
            (Some(update), None) => Ok(update.clone()),
            (None, Some(source)) => {
                let [node] = Target::parse(source)?.values(document, growth.nodes)?[..] else {
                    return Err(SpecError::new("`copy` must match one node"));
                };
                let nodes = weight::of_value(node);
                if growth.nodes + nodes > growth.max_nodes {
                    return Err(too_large());
                }
                budget::spend(nodes * STEPS_PER_COPIED_NODE).map_err(|_| too_much_work())?;
                Ok(node.clone())
            }
            _ => Err(SpecError::new("an action has one of `update`, `copy` and `remove: true`")),
        }
    }
}

fn too_large() -> SpecError {
    SpecError::new("it makes the spec too large or too deep")
}

fn too_much_work() -> SpecError {
    SpecError::new("the overlays take more work than `limits.spec_size` allows")
}

fn remove_all(document: &mut Value, pointers: &mut [String]) -> Result<(), SpecError> {
    // The deepest and the last go first, so that no removal moves what is still to be removed.
    pointers.sort_by_cached_key(|pointer| Reverse((pointer_depth(pointer), last_index(pointer))));
    for pointer in pointers {
        // A removal may move every later entry.
        budget::spend(remove(document, pointer) / 4).map_err(|_| too_much_work())?;
    }
    Ok(())
}

/// Returns how many entries are left beside it.
fn remove(document: &mut Value, pointer: &str) -> usize {
    let Some((parent, key)) = pointer.rsplit_once('/') else { return 0 };
    match document.pointer_mut(parent) {
        Some(Value::Object(members)) => {
            members.shift_remove(&key.replace("~1", "/").replace("~0", "~"));
            members.len()
        }
        Some(Value::Array(items)) => {
            if let Ok(index) = key.parse::<usize>()
                && index < items.len()
            {
                items.remove(index);
            }
            items.len()
        }
        _ => 0,
    }
}

fn update_all(document: &mut Value, pointers: &[String], update: &Value, growth: &mut Growth) -> Result<(), SpecError> {
    let added_bytes = json::size_of(update).saturating_mul(pointers.len());
    let deepest_target = pointers.iter().map(|pointer| pointer_depth(pointer)).max().unwrap_or(0);
    let update_nodes = weight::of_value(update);
    let added_nodes = pointers.iter().map(|pointer| update_nodes.saturating_mul(weight::of_bytes(pointer.len())));
    let nodes = added_nodes.fold(growth.nodes, usize::saturating_add);
    if added_bytes > growth.bytes_left || nodes > growth.max_nodes || deepest_target + value_depth(update) > MAX_DEPTH {
        return Err(too_large());
    }
    growth.bytes_left -= added_bytes;
    growth.nodes = nodes;
    for pointer in pointers {
        match document.pointer_mut(pointer) {
            Some(Value::Array(items)) if !update.is_array() => items.push(update.clone()),
            Some(Value::Object(_)) if !update.is_object() => {
                return Err(SpecError::new("only an object can update an object"));
            }
            Some(target) => merge(target, update),
            None => {}
        }
    }
    Ok(())
}

fn merge(target: &mut Value, update: &Value) {
    match (target, update) {
        (Value::Object(members), Value::Object(changes)) => {
            for (key, change) in changes {
                merge(members.entry(key).or_insert(Value::Null), change);
            }
        }
        (Value::Array(items), Value::Array(more)) => items.extend_from_slice(more),
        (target, update) => *target = update.clone(),
    }
}

fn pointer_depth(pointer: &str) -> usize {
    pointer.matches('/').count()
}

/// The last key of a pointer, if it is a number.
fn last_index(pointer: &str) -> Option<usize> {
    pointer.rsplit('/').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn actions_apply_in_order() {
        let actions = json!([
            {"target": "$.list[?@.drop]", "remove": true},
            {"target": "$.list", "update": {"n": 3}},
            {"target": "$.info", "update": {"tags": ["b"], "deep": {"y": 2}}},
            {"target": "$.twin", "copy": "$.info.deep"},
            {"target": "$.absent", "remove": true},
        ]);
        let overlay = Overlay::parse(json!({"overlay": "1.1.0", "actions": actions}).to_string().as_bytes()).unwrap();
        let mut document = json!({"list": [{"drop": 1}, {"n": 2}, {"drop": 1}], "info": {"tags": ["a"], "deep": {"x": 1}}, "twin": {}});
        let mut growth = Growth { nodes: weight::of_value(&document), max_nodes: 100, bytes_left: 1000 };
        assert_eq!(overlay.apply(&mut document, &mut growth).unwrap(), ["action 5 (`$.absent`) matches nothing"]);
        let deep = json!({"x": 1, "y": 2});
        assert_eq!(
            document,
            json!({"list": [{"n": 2}, {"n": 3}], "info": {"tags": ["a", "b"], "deep": deep}, "twin": deep})
        );
    }
}
