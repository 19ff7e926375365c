//! One run of a task's call, from its start to storing how it ended.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use serde_json::Map;
use toolgate_core::Revision;
use toolgate_core::caller::now;
use toolgate_core::crypto::{hex, random};
use toolgate_core::failure::{Classify, Retry};
use toolgate_core::memory::Reservation;

use super::record::{Change, MAX_CONTENT_BYTES, OpenQuestions, Task, Wait};
use crate::call::{CallContext, CallError, Questions, Reply, ToolCall, ToolOutput, Unapproved};
use crate::mcp::client::McpClient;
use crate::mcp::client_channel::DetachableConnection;
use crate::mcp::envelope::Request;
use crate::mcp::error::{RpcError, is_error_result};
use crate::mcp::exchange::Exchange;
use crate::mcp::render::tool_result_text;
use crate::mcp::tools::{self, CallOutcome};
use crate::store::database::{RunningTask, TaskState, timestamp, until_stored};

pub const OUTCOME_UNKNOWN: &str = "The gateway stopped while this call was running, so its outcome is unknown. It was \
                                   not sent again. Check whether it took effect before repeating it.";
const NOT_KEPT: &str = "The call has run, but the gateway has no room for what came of it. Do not repeat a write.";

/// A call that borrows nothing, and so can outlive its request.
pub struct Round {
    pub context: CallContext,
    pub call: BoxFuture<'static, CallOutcome>,
    /// The whole request, from which a later round begins.
    pub request: Bytes,
}

impl Round {
    /// The outlet of `exchange` is not used: the client is reached by `connection`.
    pub fn new(exchange: Exchange, request: Request, call: ToolCall, connection: DetachableConnection) -> Self {
        let (context, text) = (exchange.context.clone(), request.text.clone());
        let run = async move {
            let client = McpClient::new(&exchange, &request, Revision::MODERN).reached_by(connection);
            tools::run(&exchange.context, call, &client).await
        };
        Self { call: Box::pin(Reservation::scope(context.reservation.clone(), run)), context, request: text }
    }

    /// Runs the call to its end, and stores that. A call that is refused for now is left as `retry` says, if it is given.
    pub async fn finish(self, task: Task, running: RunningTask, retry: Option<Change>) {
        let Self { context, call, request } = self;
        // Its caller needs the connections, if only to cancel it.
        if let Some(reservation) = &context.reservation {
            reservation.give_back_place();
        }
        let finish = async {
            let outcome = tokio::select! {
                biased;
                () = running.cancellation.cancelled() => return,
                outcome = call => Some(outcome),
                // The call watches for this too, but only if the database was in use when it began.
                rejection = context.stopped() => Some(Ok(tools::cut_off(&rejection))),
                () = context.gateway.running_tasks.exiting.cancelled() => None,
            };
            let change = match (outcome, retry) {
                (None, _) => Change::ending(TaskState::Failed, OUTCOME_UNKNOWN),
                (Some(Err(error)), Some(retry)) if is_refusal_for_now(&error) => retry,
                (Some(outcome), _) => change_for(&context, &task, outcome, request).await,
            };
            let next = task.after(&context, &change);
            // Until this is stored, the task is reported as running.
            while until_stored(|| task.replace(&context, &next, &change)).await.is_err() {}
        };
        let lifetime = Duration::from_secs(task.row.expires_at.saturating_sub(now()));
        let _ = tokio::time::timeout(lifetime, finish).await;
    }
}

/// Whether the same call may go through a little later.
fn is_refusal_for_now(error: &CallError) -> bool {
    !matches!(error, CallError::Unapproved(Unapproved::Pending { .. }))
        && matches!(error.retry(), Retry::Safe | Retry::After(_))
}

async fn change_for(context: &CallContext, task: &Task, outcome: CallOutcome, request: Bytes) -> Change {
    let (change, content) = match outcome {
        Ok(Reply::Complete(output)) => (Change::to(TaskState::Completed), tool_result_text(&output).into()),
        Ok(Reply::InputRequired(questions)) => match waiting_for_answers(questions) {
            Some(change) => (change, request),
            None => return Change::ending(TaskState::Completed, NOT_KEPT),
        },
        Ok(Reply::Task(of_source)) => {
            return Change { wait: Some(Wait::Source { sealed_id: of_source.id }), ..Change::to(TaskState::Waiting) };
        }
        Err(error) => match waiting_for_approval(&error) {
            Some(change) => (change, request),
            None if is_error_result(&error, Revision::MODERN) => {
                (Change::to(TaskState::Completed), tool_result_text(&ToolOutput::of_error(&error)).into())
            }
            None => (Change::to(TaskState::Failed), RpcError::of_call(error, context, Revision::MODERN).to_json()),
        },
    };
    if content.len() <= MAX_CONTENT_BYTES
        && let Ok(sealed) = task.seal_content(context, content).await
    {
        return Change { content: Some(sealed), ..change };
    }
    Change::ending(TaskState::Completed, NOT_KEPT)
}

/// `None` unless `error` says that the call waits for an approval. The change has no content yet.
pub fn waiting_for_approval(error: &CallError) -> Option<Change> {
    let CallError::Unapproved(Unapproved::Pending { id, link, expires_at }) = error else { return None };
    let message = format!(
        "This call waits for a second person's approval. Nothing was sent. An approver decides at {link} before {}.",
        timestamp(*expires_at)
    );
    let wait = Wait::Approval { id: id.to_string(), expires_at: *expires_at };
    Some(Change { message: Some(message), wait: Some(wait), ..Change::to(TaskState::Waiting) })
}

/// `None` if the questions are too large to keep.
fn waiting_for_answers(questions: Questions) -> Option<Change> {
    let open = OpenQuestions {
        prefix: format!("{}-", hex(&random::<6>())),
        requests: serde_json::from_value(questions.requests).unwrap_or_default(),
        responses: Map::new(),
        state: questions.state,
    };
    (!open.is_too_large()).then(|| Change { wait: Some(Wait::Answers(open)), ..Change::to(TaskState::Waiting) })
}
