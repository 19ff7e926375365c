//! The argument by which a model picks the fields of a result.

use serde_json::{Value, json};
use toolgate_core::json;

use super::field_path::{FieldPath, InvalidFieldPath, MAX_PICKED_PATHS};

pub const PICK_ARGUMENT: &str = "_fields";

/// The schema of [`PICK_ARGUMENT`].
pub fn pick_schema() -> Value {
    let description = "Only these fields of the result, such as `id` or `items.user.name`. Leave it out for all.";
    json!({"type": "array", "items": {"type": "string"}, "maxItems": 100, "description": description})
}

/// The fields that the model picked.
pub struct Picked {
    paths: Vec<FieldPath>,
    /// What they were read from.
    pub argument: Value,
}

impl Picked {
    /// Reads the value of [`PICK_ARGUMENT`]. An empty list gives `None`, as if the argument had been left out.
    pub fn parse(argument: &Value) -> Result<Option<Self>, InvalidFieldPath> {
        let mut paths = Vec::new();
        for text in json::strings(argument) {
            paths.extend(FieldPath::parse_group(text)?);
            if paths.len() > MAX_PICKED_PATHS {
                return Err(InvalidFieldPath::TooMany);
            }
        }
        if paths.is_empty() { Ok(None) } else { Ok(Some(Self { paths, argument: argument.clone() })) }
    }

    pub(super) fn paths(&self) -> &[FieldPath] {
        &self.paths
    }
}
