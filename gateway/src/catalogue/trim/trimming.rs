//! The settings for trimming.

use serde_json::json;
use toolgate_core::json::JsonText;
use toolgate_core::schema::FieldKind;
use toolgate_core::settings::Size;

use super::field_path::FieldPath;
use super::project::project;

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

    pub(super) fn max_bytes(&self) -> usize {
        self.max_size.map_or(usize::MAX, |size| size.0)
    }
}
