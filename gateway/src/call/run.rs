//! The stage that hands a call to its source.

use toolgate_core::{Arguments, Call, Interruption, Requester, ToolResult, TraceContext};

use super::check_result::check_result;
use super::context::CallContext;
use super::error::CallError;
use super::resolve::Resolved;
use crate::telemetry::CallRecord;
use crate::telemetry::trace::Trace;

pub async fn run(
    context: &CallContext,
    resolved: Resolved<'_>,
    arguments: &Arguments,
    requester: &Requester,
    record: &mut CallRecord<'_>,
) -> Result<ToolResult, Interruption> {
    record.begin_upstream();
    let trace = record.trace.as_ref().map(Trace::context);
    let outcome = resolved.source.handler.call(handler_call(context, resolved, arguments, requester, trace)).await;
    record.end_upstream();
    if resolved.tool.tool.output.is_some()
        && let Some(check) = resolved.source.handler.result_check()
    {
        // Boxed, so that a plain call's future stays small.
        let checking = Box::pin(check_result(context, resolved, check, outcome?));
        return Ok(checking.await);
    }
    outcome
}

/// What [`run`] would send, with secrets masked, or why the handler would refuse. Nothing is sent.
pub fn preview(context: &CallContext, resolved: Resolved<'_>, arguments: &Arguments) -> Result<String, CallError> {
    let call = handler_call(context, resolved, arguments, Requester::nobody(), None);
    resolved.source.handler.preview(call).map_err(CallError::RefusedArguments)
}

fn handler_call<'a>(
    context: &'a CallContext,
    resolved: Resolved<'a>,
    arguments: &'a Arguments,
    requester: &'a Requester,
    trace: Option<&'a TraceContext>,
) -> Call<'a> {
    Call {
        server: &context.server.profile.id,
        name: resolved.tool.name,
        tool: resolved.tool.tool,
        arguments,
        caller: context.caller(),
        trace,
        reserved: resolved.source.curation.reserved(),
        requester,
    }
}
