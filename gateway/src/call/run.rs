//! The stage that hands a call to its source.

use std::sync::Arc;

use bytes::Bytes;
use toolgate_core::handler::{Encoded, JobCondition, Poll};
use toolgate_core::memory::Reservation;
use toolgate_core::{Arguments, BoxFuture, Call, Interruption, Requester, Tool, ToolResult, TraceContext};

use super::check_result::check_result;
use super::context::CallContext;
use super::error::CallError;
use super::offload::{MAX_SMALL_BYTES, are_small, in_pool};
use super::resolve::Resolved;
use crate::catalogue::{Polling, Until};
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
    let outcome = match resolved.source.curation.polling_of(resolved.tool.tool) {
        // Boxed, so that a plain call's future stays small.
        Some(polling) => Box::pin(send_and_poll(context, resolved, call, encoded, polling)).await,
        None => send(resolved, call, encoded).await,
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

fn send<'a>(
    resolved: Resolved<'a>,
    call: Call<'a>,
    encoded: Option<Encoded>,
) -> BoxFuture<'a, Result<ToolResult, Interruption>> {
    if let Some(encoded) = encoded
        && let Some(encoder) = resolved.source.handler.encoder()
    {
        let sending = encoder.send(call, encoded);
        return Box::pin(async { Ok(sending.await) });
    }
    resolved.source.handler.call(call)
}

async fn send_and_poll(
    context: &CallContext,
    resolved: Resolved<'_>,
    call: Call<'_>,
    encoded: Option<Encoded>,
    polling: &Polling,
) -> Result<ToolResult, Interruption> {
    let until = polling.until.as_ref().map(|until| UntilInPool { context, until });
    let poll = Poll { every: polling.every, until: until.as_ref().map(|until| until as &dyn JobCondition) };
    send(resolved, Call { poll: Some(&poll), ..call }, encoded).await
}

/// Evaluates `until` in the turn of this server and caller, since a reply may be large.
struct UntilInPool<'a> {
    context: &'a CallContext,
    until: &'a Arc<dyn Until>,
}

impl JobCondition for UntilInPool<'_> {
    fn holds(&self, body: Bytes) -> BoxFuture<'_, Result<bool, String>> {
        let (context, until) = (self.context, self.until.clone());
        Box::pin(async move {
            let job = move || until.holds(&body);
            let outcome = context.run_in_pool(job).await;
            outcome.map_err(|error| error.to_string())?
        })
    }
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
        timeout: resolved.source.curation.timeout_of(resolved.tool.tool),
        poll: None,
    }
}
