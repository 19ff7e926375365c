//! What was left out or repaired when a source's tools were made.

/// What the operator should know about how a source's tools were made.
#[derive(Debug, Default)]
pub struct Diagnostics {
    /// Each operation that became no tool, and why.
    pub skipped: Vec<String>,
    pub warnings: Vec<String>,
}
