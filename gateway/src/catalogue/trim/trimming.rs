//! The settings for trimming.

use toolgate_core::settings::Size;

use super::field_path::FieldPath;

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

    pub(super) fn max_bytes(&self) -> usize {
        self.max_size.map_or(usize::MAX, |size| size.0)
    }
}
