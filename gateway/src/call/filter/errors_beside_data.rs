//! The errors that a source reports beside data, as GraphQL does. Their text may quote the value of any field.

use toolgate_core::{Content, ToolResult};

use crate::call::disclosure::Disclosure;

const WITHHELD: &str = "(The text of the service's errors is withheld, because it could quote a field that is hidden.)";

pub(super) fn are_in(result: &ToolResult) -> bool {
    result.structured.is_some() && result.content.iter().any(|block| matches!(block, Content::UpstreamError { .. }))
}

/// Withholds their text where fields are hidden. In a result that is no error they become notes, which reach a model
/// also where its client gives it only structured content.
pub(super) fn filter(result: &mut ToolResult, disclosure: Disclosure) {
    let is_shown = disclosure == Disclosure::Everything;
    if result.is_error {
        result.structured = None;
    }
    for block in &mut result.content {
        let Content::UpstreamError { heading, body } = block else { continue };
        if result.is_error && !is_shown {
            body.clear();
        } else if !result.is_error {
            *block = Content::Note(if is_shown { format!("{heading}: {body}") } else { format!("{heading}.") });
        }
    }
    if !is_shown {
        result.content.dedup_by(|one, other| matches!((one, other), (Content::Note(a), Content::Note(b)) if a == b));
        result.content.push(Content::Note(WITHHELD.to_owned()));
    }
}
