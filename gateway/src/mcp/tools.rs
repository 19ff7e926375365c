//! `tools/call`: from a request to a call, and from how that ends to an answer.

use toolgate_core::Revision;

use super::client::McpClient;
use super::envelope::{Method, Request};
use super::error::{RpcError, is_error_result};
use super::exchange::Exchange;
use super::relay;
use super::render::{self, Answer};
use crate::call::{self, CallContext, CallError, Reply, ToolCall, ToolOutput};
use crate::identity::Rejection;
use crate::telemetry::Outcome;

/// It has passed the filter.
pub(super) type CallOutcome = Result<Reply<ToolOutput>, CallError>;

pub(super) async fn call_tool(
    exchange: &Exchange,
    request: &mut Request,
    revision: Revision,
) -> Result<Answer, RpcError> {
    let call = take_call(exchange, request)?;
    let client = McpClient::new(exchange, request, revision);
    answer(exchange, request, revision, run(&exchange.context, call, &client).await)
}

pub(super) fn take_call(exchange: &Exchange, request: &mut Request) -> Result<ToolCall, RpcError> {
    if request.name.is_none() {
        return Err(refuse_call(exchange, request, RpcError::invalid_params("`name` must be a string")));
    }
    if request.has_malformed_arguments {
        return Err(refuse_call(exchange, request, RpcError::malformed_arguments()));
    }
    let call = ToolCall {
        name: request.name.take().unwrap_or_default(),
        arguments: std::mem::take(&mut request.arguments),
        trace: exchange.trace_of(request),
    };
    // The caller may have been stopped while the body arrived, or during an earlier call of a batch.
    if let Err(rejection) = exchange.context.check_not_stopped() {
        exchange.context.record(Some(&call.name)).outcome = Outcome::Unauthenticated;
        return Err(RpcError::stopped(&rejection));
    }
    Ok(call)
}

pub(super) async fn run(context: &CallContext, call: ToolCall, client: &McpClient<'_>) -> CallOutcome {
    // Boxed, so that a plain call's future stays small.
    let progress = async { Box::pin(call::keep_reporting_progress(context, client)).await };
    tokio::select! {
        biased;
        outcome = call::call_tool(context, call, client) => outcome.into_inner(),
        rejection = context.stopped() => Ok(cut_off(&rejection)),
        never = progress, if client.wants_progress() => match never {},
    }
}

/// This is a result, because after a 401 or a 403 a client would sign in again and repeat the call.
pub(super) fn cut_off(rejection: &Rejection) -> Reply<ToolOutput> {
    let cause = rejection.check.caller_message();
    let text = format!("{cause}, so this call was cut off. It may have run; do not repeat it.");
    Reply::Complete(ToolOutput::of_refusal(text))
}

/// Records a request that is too malformed to become a call.
pub(super) fn refuse_call(exchange: &Exchange, request: &Request, error: RpcError) -> RpcError {
    let mut record = exchange.context.record(request.name.as_deref());
    record.set_trace(exchange.trace_of(request));
    record.outcome = Outcome::Invalid;
    error
}

/// Status 429 ends the connection of some older clients, so their call is refused by a result that a model can read.
pub(super) fn answer_error(exchange: &Exchange, request: &Request, error: RpcError) -> Answer {
    if error.is_overload()
        && request.method == Method::CallTool
        && request.meta.version.is_none()
        && let Some(revision) = exchange.legacy
    {
        let seconds = error.0.header.as_ref().and_then(|(_, wait)| wait.to_str().ok()).unwrap_or("1");
        let refusal = ToolOutput::of_refusal(format!("{error}; try again in {seconds} s"));
        return render::tool_result(request.id.as_ref(), revision, &refusal);
    }
    Answer::error(request.id.as_ref(), error)
}

pub(super) fn answer(
    exchange: &Exchange,
    request: &Request,
    revision: Revision,
    outcome: CallOutcome,
) -> Result<Answer, RpcError> {
    let id = request.id.as_ref();
    match outcome {
        Ok(Reply::Complete(output)) => Ok(render::tool_result(id, revision, &output)),
        Ok(Reply::InputRequired(questions)) => Ok(render::input_required(id, revision, questions)),
        Ok(Reply::Task(task)) => Ok(relay::tasks::created(id, &task)),
        Err(error) if is_error_result(&error, revision) => {
            Ok(render::tool_result(id, revision, &ToolOutput::of_error(&error)))
        }
        Err(error) => Err(RpcError::of_call(error, &exchange.context, revision)),
    }
}
