//! Checking a result against its tool's output schema.

use serde_json::json;
use toolgate_core::json::Document;
use toolgate_core::{Content, Tool, ToolResult};

/// Turns a success that does not fit the tool's `outputSchema` into an error, because a client would throw on it.
pub(crate) fn check(mut result: ToolResult, tool: &Tool) -> ToolResult {
    let Some(schema) = &tool.output else { return result };
    if result.is_error {
        return result;
    }
    if result.structured.is_none() && result.upstream_status == Some(204) {
        result.structured = Some((&json!({})).into());
    }
    let violations = match &result.structured {
        Some(json) => schema.violations_in(Document::from(json).root()),
        None => Some("- it is not JSON".to_owned()),
    };
    if let Some(violations) = violations {
        result.structured = None;
        result.is_error = true;
        result.content.push(Content::Text(format!(
            "The call itself succeeded, so do not repeat it. Its reply, above, does not fit the output schema:\n{violations}"
        )));
    }
    result
}
