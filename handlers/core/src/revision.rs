//! The revisions of MCP, and what sets them apart.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
pub enum Revision {
    #[serde(rename = "2024-11-05")]
    V2024_11_05,
    #[serde(rename = "2025-03-26")]
    V2025_03_26,
    #[serde(rename = "2025-06-18")]
    V2025_06_18,
    #[serde(rename = "2025-11-25")]
    V2025_11_25,
    #[serde(rename = "2026-07-28")]
    V2026_07_28,
}

/// What a revision allows as structured output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OutputForm {
    /// Results have no `structuredContent`, and tools no `outputSchema`.
    Unstructured,
    /// It must be a JSON object.
    Object,
    /// It may be any JSON value.
    Any,
}

impl Revision {
    /// The revision without `initialize`, where each request stands alone.
    pub const MODERN: Self = Self::V2026_07_28;
    pub const NEWEST_LEGACY: Self = Self::V2025_11_25;
    /// Every revision, newest first.
    pub const ALL: [Self; 5] =
        [Self::MODERN, Self::NEWEST_LEGACY, Self::V2025_06_18, Self::V2025_03_26, Self::V2024_11_05];

    pub fn parse(text: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|revision| revision.as_str().as_bytes() == text)
    }

    pub const fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    pub fn is_modern(self) -> bool {
        self >= Self::MODERN
    }

    pub fn output_form(self) -> OutputForm {
        match self {
            Self::V2024_11_05 | Self::V2025_03_26 => OutputForm::Unstructured,
            Self::V2025_06_18 | Self::V2025_11_25 => OutputForm::Object,
            Self::V2026_07_28 => OutputForm::Any,
        }
    }
}
