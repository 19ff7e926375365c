//! Going on with a task that waits, in the name of the request that finds it ready.

use std::time::Duration;

use serde_json::json;

use super::record::{Change, Task, Wait, work_on};
use super::round::Round;
use crate::call::{self, CallContext};
use crate::mcp::client_channel::DetachableConnection;
use crate::mcp::envelope::{Incoming, Message, Request, parse};
use crate::mcp::error::RpcError;
use crate::mcp::exchange::Exchange;
use crate::mcp::tools;
use crate::store::database::{ApprovalState, TaskState, until_stored};

/// The request waits this long for the call, so that a quick one is reported at once.
const SHORT_WAIT: Duration = Duration::from_secs(1);
const EXPIRED: &str =
    "The request for approval has expired or was withdrawn. Nothing was sent. Repeat the call to ask anew.";
const SPENT: &str = "The approval has been used by another request for the same call. Nothing was sent for this one.";

/// Returns whether the task may have changed.
pub async fn resume_if_ready(context: &CallContext, task: &Task) -> Result<bool, RpcError> {
    match &task.summary.wait {
        Some(Wait::Answers(open)) if open.requests.is_empty() => resume(context, task).await?,
        Some(Wait::Answers(_) | Wait::Source { .. }) | None => return Ok(false),
        Some(Wait::Approval { id, .. }) => {
            let end = |message| Change::ending(TaskState::Completed, message);
            match context.settings.directory.database().approval(id).await?.map(|approval| approval.state) {
                Some(ApprovalState::Pending) => return Ok(false),
                // The call itself finds the rejection, and is audited with it.
                Some(ApprovalState::Approved | ApprovalState::Rejected) => resume(context, task).await?,
                Some(ApprovalState::Spent) => _ = task.change(context, &end(SPENT)).await?,
                None => _ = task.change(context, &end(EXPIRED)).await?,
            }
        }
    }
    Ok(true)
}

async fn resume(asking: &CallContext, task: &Task) -> Result<(), RpcError> {
    // The call may outlive the request, and so has a place and memory of its own.
    let reservation = asking.reservation.as_ref().map(|_| call::reserve(asking)).transpose()?;
    let exchange = Exchange::new(CallContext { reservation, ..asking.clone() });
    let Some(mut request) = stored_request(&exchange.context, task).await? else { return Ok(()) };
    if let Some(Wait::Answers(open)) = &task.summary.wait {
        request.set_param("inputResponses", &json!(open.responses));
        request.set_param("requestState", &json!(open.state));
    }
    let call = tools::take_call(&exchange, &mut request)?;
    let round = Round::new(exchange, request, call, DetachableConnection::to(None));
    // It runs by itself, since a client that hangs up must not leave the task claimed and not running.
    let running = asking.gateway.tasks.spawn(claim_and_finish(round, task.clone()));
    let _ = tokio::time::timeout(SHORT_WAIT, running).await;
    Ok(())
}

/// `None` if the task has changed since it was read.
async fn stored_request(context: &CallContext, task: &Task) -> Result<Option<Request>, RpcError> {
    let Some(text) = task.content(context).await? else { return Ok(None) };
    let max_depth = context.settings.limits.json_depth;
    let Incoming::One(Message::Request(request)) =
        work_on(context, text.len(), move || parse(&text, max_depth)).await??
    else {
        return Ok(None);
    };
    call::reserve_tree(context, request.envelope_nodes).await?;
    Ok(Some(*request))
}

/// Of all who try on any replica, one runs the call.
async fn claim_and_finish(round: Round, waiting: Task) {
    let context = round.context.clone();
    let Some(running) = context.gateway.running_tasks.enter(&waiting.row.id) else { return };
    let claim = Change::to(TaskState::Running);
    let claimed = waiting.after(&context, &claim);
    if until_stored(|| waiting.replace(&context, &claimed, &claim)).await == Ok(true) {
        let (message, wait) = (waiting.summary.message, waiting.summary.wait);
        round.finish(claimed, running, Some(Change { message, wait, ..Change::to(TaskState::Waiting) })).await;
    }
}
