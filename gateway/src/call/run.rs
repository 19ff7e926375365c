//! The stage that hands a call to its source.

use toolgate_core::handler::Encoded;
use toolgate_core::memory::Reservation;
use toolgate_core::{Arguments, Call, Interruption, Requester, Tool, ToolResult, TraceContext};

use super::check_result::check_result;
use super::context::CallContext;
use super::error::CallError;
use super::offload::{MAX_SMALL_BYTES, are_small, in_pool};
use super::resolve::Resolved;
use crate::limits::PoolError;
use crate::telemetry::CallRecord;
use crate::telemetry::trace::Trace;

/// Whether encoding the arguments for the source is too much work for an I/O worker.
pub fn is_costly_to_encode(resolved: Resolved<'_>, arguments: &Arguments) -> bool {
    if are_small(arguments) {
        return false;
    }
    let encoder = resolved.source.handler.encoder();
    encoder.is_some_and(|encoder| encoder.bytes_to_encode(resolved.tool.tool, arguments) > MAX_SMALL_BYTES)
}

/// Encodes the arguments in the pool, once there is room for all that it takes.
pub async fn encode(
    context: &CallContext,
    resolved: Resolved<'_>,
    arguments: &mut Arguments,
) -> Result<Encoded, CallError> {
    let mut room = context.reservation.as_ref().map(Reservation::part);
    if let Some(room) = &mut room {
        let (handler, tool) = (resolved.source.handler.clone(), resolved.tool.shared().cloned());
        let weigh = move |arguments: &mut Arguments| Some(handler.encoder()?.room_to_encode(&*tool?, arguments));
        room.resize(in_pool(context, arguments, weigh).await?.ok_or(PoolError::Failed)?).await?;
    }
    let (own_context, server, name) = (context.clone(), resolved.server.clone(), resolved.tool.name.to_owned());
    let job = move |arguments: &mut Arguments| {
        let _room = room;
        let (source, tool) = server.find(&name)?;
        let resolved = Resolved { server: &server, source, tool };
        Some(source.handler.encoder()?.encode(handler_call(
            &own_context,
            resolved,
            arguments,
            Requester::nobody(),
            None,
        )))
    };
    Ok(in_pool(context, arguments, job).await?.ok_or(PoolError::Failed)?)
}

/// An MCP server's word that a tool only reads proves nothing, while an endpoint's method does.
pub fn is_known_read(tool: &Tool) -> bool {
    tool.endpoint.is_some() && tool.is_read_only()
}

/// Refuses a write that a required audit log does not record. It comes before a confirmation or an approval is spent.
pub async fn require_record(resolved: Resolved<'_>, record: &mut CallRecord<'_>) -> Result<(), CallError> {
    if record.is_required() && !is_known_read(resolved.tool.tool) {
        record.write_started().await.map_err(|_| CallError::Unrecorded)?;
    }
    Ok(())
}

pub async fn run(
    context: &CallContext,
    resolved: Resolved<'_>,
    arguments: &Arguments,
    encoded: Option<Encoded>,
    requester: &Requester,
    record: &mut CallRecord<'_>,
) -> Result<ToolResult, Interruption> {
    if !is_known_read(resolved.tool.tool) {
        // A line that is late has been counted. One that is required has been written already.
        let _ = record.write_started().await;
    }
    record.begin_upstream();
    let trace = record.trace.as_ref().map(Trace::context);
    let call = handler_call(context, resolved, arguments, requester, trace);
    let outcome = if let Some(encoded) = encoded
        && let Some(encoder) = resolved.source.handler.encoder()
    {
        Ok(encoder.send(call, encoded).await)
    } else {
        resolved.source.handler.call(call).await
    };
    record.end_upstream();
    if resolved.tool.tool.output.is_some()
        // A caller whose results are redacted is promised no schema.
        && !context.server.profile.redaction.applies_to(context.caller())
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
