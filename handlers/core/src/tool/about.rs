//! What a source says of itself.

use serde_json::Value;

use crate::json::excerpt;

const MAX_TITLE_BYTES: usize = 80;
const MAX_INSTRUCTIONS_BYTES: usize = 8 << 10;

/// Each text is bounded, and is empty if the source gives none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct About {
    pub title: String,
    pub instructions: String,
}

impl About {
    pub fn new(title: &Value, instructions: &Value) -> Self {
        let bounded = |text: &Value, bytes| excerpt(text.as_str().unwrap_or_default().trim(), bytes).into_owned();
        Self { title: bounded(title, MAX_TITLE_BYTES), instructions: bounded(instructions, MAX_INSTRUCTIONS_BYTES) }
    }
}
