//! OpenAPI Overlay 1.0 and 1.1.

use serde::Deserialize;
use serde_json::Value;
use serde_json_path::JsonPath;
use toolgate_core::json;

/// What all overlays together may add. Each `copy` can double the document, which is held as a tree.
pub(super) const MOST_GROWTH: usize = 16 << 20;
const MOST_DEPTH: usize = 128;

#[derive(Deserialize)]
pub(super) struct Overlay {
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
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        let overlay: Self = serde_json::from_slice(json).map_err(|error| {
            format!("not an Overlay document: {}", error.to_string().split(" at line").next().unwrap_or_default())
        })?;
        match super::text_of(&overlay.overlay).is_some_and(|version| version.starts_with('1')) {
            true => Ok(overlay),
            false => Err(format!("Overlay version {} is not supported; 1.0 and 1.1 are", overlay.overlay)),
        }
    }

    /// Returns a warning for each action that matched nothing. `room` is how many bytes may still be added.
    pub fn apply(&self, document: &mut Value, room: &mut usize) -> Result<Vec<String>, String> {
        let mut warnings = Vec::new();
        for (position, action) in self.actions.iter().enumerate() {
            let name = format!("action {} (`{}`)", position + 1, action.target);
            if action.apply(document, room).map_err(|error| format!("{name}: {error}"))? == 0 {
                warnings.push(format!("{name} matches nothing"));
            }
        }
        Ok(warnings)
    }
}

fn parse_path(text: &str) -> Result<JsonPath, String> {
    JsonPath::parse(text).map_err(|error| format!("not an RFC 9535 JSONPath: {error}"))
}

impl Action {
    fn apply(&self, document: &mut Value, room: &mut usize) -> Result<usize, String> {
        let found = parse_path(&self.target)?.query_located(document).dedup();
        let mut pointers: Vec<String> = found.locations().map(|location| location.to_json_pointer()).collect();
        if self.remove {
            // Deepest and last first, so that no removal moves what is still to be removed.
            let last_index = |pointer: &str| pointer.rsplit('/').next().and_then(|key| key.parse::<usize>().ok());
            pointers
                .sort_by_cached_key(|pointer| std::cmp::Reverse((pointer.matches('/').count(), last_index(pointer))));
            pointers.iter().for_each(|pointer| _ = remove(document, pointer));
            return Ok(pointers.len());
        }
        let update = match (&self.update, &self.copy) {
            (Some(update), None) => update.clone(),
            (None, Some(source)) => {
                parse_path(source)?.query(document).exactly_one().map_err(|_| "`copy` must match one node")?.clone()
            }
            _ => return Err("an action has one of `update`, `copy` and `remove: true`".into()),
        };
        let deepest = pointers.iter().map(|pointer| pointer.matches('/').count()).max().unwrap_or(0);
        *room = room
            .checked_sub(json::size_of(&update).saturating_mul(pointers.len()))
            .filter(|_| deepest + depth_of(&update) <= MOST_DEPTH)
            .ok_or("it makes the spec too large or too deep")?;
        for pointer in &pointers {
            match document.pointer_mut(pointer) {
                Some(Value::Array(items)) if !update.is_array() => items.push(update.clone()),
                Some(Value::Object(_)) if !update.is_object() => {
                    return Err("only an object can update an object".into());
                }
                Some(target) => merge(target, &update),
                None => {}
            }
        }
        Ok(pointers.len())
    }
}

fn depth_of(value: &Value) -> usize {
    let inside = json::items(value).iter().chain(json::members(value).map(|(_, member)| member));
    inside.map(|inner| 1 + depth_of(inner)).max().unwrap_or(0)
}

fn remove(document: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, key) = pointer.rsplit_once('/')?;
    match document.pointer_mut(parent)? {
        Value::Object(members) => members.shift_remove(&key.replace("~1", "/").replace("~0", "~")),
        Value::Array(items) => key.parse().ok().filter(|index| *index < items.len()).map(|index| items.remove(index)),
        _ => None,
    }
}

fn merge(target: &mut Value, update: &Value) {
    match (target, update) {
        (Value::Object(members), Value::Object(changes)) => {
            changes.iter().for_each(|(key, change)| merge(members.entry(key).or_insert(Value::Null), change));
        }
        (Value::Array(items), Value::Array(more)) => items.extend_from_slice(more),
        (target, update) => *target = update.clone(),
    }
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
        assert_eq!(overlay.apply(&mut document, &mut 1000).unwrap(), ["action 5 (`$.absent`) matches nothing"]);
        let deep = json!({"x": 1, "y": 2});
        assert_eq!(
            document,
            json!({"list": [{"n": 2}, {"n": 3}], "info": {"tags": ["a", "b"], "deep": deep}, "twin": deep})
        );
    }
}
