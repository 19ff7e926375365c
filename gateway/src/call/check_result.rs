//! Holding a result to its tool's output schema, for the handlers that ask for it.

use toolgate_core::handler::ResultCheck;
use toolgate_core::{ToolResult, budget};

use super::context::CallContext;
use super::resolve::Resolved;
use crate::limits::INLINE_STEPS;

const MAX_SMALL_BYTES: usize = 16 << 10;
const NOT_CHECKED: &str = "The call itself succeeded, so do not repeat it. Its reply took too much work to check against \
                           the output schema, and is withheld.";

pub async fn check_result(
    context: &CallContext,
    resolved: Resolved<'_>,
    check: ResultCheck,
    result: ToolResult,
) -> ToolResult {
    let Some(tool) = resolved.tool.shared().filter(|_| !result.is_error) else { return result };
    let is_compiled = tool.output.as_ref().is_some_and(|schema| schema.compiled_validator().is_some());
    let is_small = result.structured.as_ref().is_some_and(|json| json.bytes().len() <= MAX_SMALL_BYTES);
    if is_compiled
        && is_small
        && let Ok(checked) = budget::within(INLINE_STEPS, || check(result.clone(), tool))
    {
        return checked;
    }
    let (tool, upstream_status) = (tool.clone(), result.upstream_status);
    let job = move || check(result, &tool);
    let checked = context.run_in_pool(job).await;
    checked.unwrap_or_else(|_| ToolResult { upstream_status, ..ToolResult::error(NOT_CHECKED) })
}
