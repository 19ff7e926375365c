//! The settings for trimming.

use serde_json::json;
use toolgate_core::Tool;
use toolgate_core::json::JsonText;
use toolgate_core::schema::FieldKind;
use toolgate_core::settings::Size;

use super::field_path::FieldPath;
use super::project::project;
use super::wrapper::{WRAPPER_KEY, inside_wrapper};

/// What is done to one tool's results.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trimming {
    /// The only fields that are shown. With `None`, all are.
    pub keep: Option<Vec<FieldPath>>,
    pub remove: Vec<FieldPath>,
    pub max_size: Option<Size>,
    /// Whether the model may pick fields.
    pub is_pickable: bool,
}

impl Trimming {
    /// Whether the operator keeps some fields from the model.
    pub fn hides_fields(&self) -> bool {
        self.keep.is_some() || !self.remove.is_empty()
    }

    /// Whether a result keeps the field at `path`. It tries that on a sample, so that the two cannot disagree.
    pub fn shows(&self, path: &[String], kind: FieldKind) -> bool {
        let innermost = if kind == FieldKind::WithFields { json!({}) } else { json!(0) };
        let sample = JsonText::from(&path.iter().rev().fold(innermost, |inner, key| json!({key: inner})));
        project(&sample, self.keep.as_deref(), &self.remove)
            .is_some_and(|kept| kept.bytes().len() == sample.bytes().len())
    }

    /// The same, for the fields that the output schema of `original` names, which may be inside a wrapper.
    pub fn for_schema_of(&self, original: &Tool) -> Self {
        let mut trimming = self.clone();
        if let Some(keep) = &mut trimming.keep
            && original.endpoint.is_none()
            && let Some(output) = &original.output
            && output.root()["properties"].as_object().is_some_and(|fields| fields.keys().eq([WRAPPER_KEY]))
        {
            keep.extend(inside_wrapper(keep));
        }
        trimming
    }

    pub(super) fn max_bytes(&self) -> usize {
        self.max_size.map_or(usize::MAX, |size| size.0)
    }
}
