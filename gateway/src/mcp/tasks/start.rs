//! `tools/call` from a client that takes tasks.

use bytes::Bytes;
use tokio::sync::oneshot;
use toolgate_core::Revision;

use super::record::{Change, Task};
use super::render;
use super::round::{Round, waiting_for_approval};
use crate::call::{CallContext, ToolCall, served_name_for_app};
use crate::mcp::client_channel::DetachableConnection;
use crate::mcp::envelope::Request;
use crate::mcp::error::RpcError;
use crate::mcp::exchange::Exchange;
use crate::mcp::render::Answer;
use crate::mcp::tools::{self, CallOutcome};
use crate::state::SEARCH_TOOLS;
use crate::store::database::{DatabaseError, RunningTask, TaskState};

pub async fn call_tool(exchange: &Exchange, request: &mut Request) -> Result<Answer, RpcError> {
    let context = &exchange.context;
    let call = tools::take_call(exchange, request)?;
    let tool = tool_of(context, &call);
    let tool = served_name_for_app(context, &tool).await.unwrap_or(tool);
    let connection = DetachableConnection::to(exchange.outlet.clone());
    let own_exchange = Exchange { headers: exchange.headers.clone(), ..Exchange::new(context.clone()) };
    let mut round = Round::new(own_exchange, request.clone(), call, connection.clone());
    if let Ok(outcome) = tokio::time::timeout(context.server.profile.task_after, &mut round.call).await {
        return answer(exchange, request, tool, outcome).await;
    }

    let (sender, stored) = oneshot::channel();
    context.gateway.tasks.spawn(store(context.clone(), tool.clone(), sender));
    // If it cannot be stored, the client waits.
    let (task, running) = tokio::select! {
        biased;
        Ok(stored) = stored => stored,
        outcome = &mut round.call => return answer(exchange, request, tool, outcome).await,
    };
    connection.detach();
    let mut answer = render::created(request.id.as_ref(), &task);
    // The call goes on in this reservation, which therefore must not shrink to the answer.
    if let Some(reservation) = &context.reservation {
        answer.payload.keep(reservation.clone());
    }
    context.gateway.tasks.spawn(round.finish(task, running, None));
    Ok(answer)
}

/// For a call through a search tool, the tool that it names.
fn tool_of(context: &CallContext, call: &ToolCall) -> String {
    let is_through_search = context.server.profile.search.is_some() && SEARCH_TOOLS.contains(&&*call.name);
    let named = if is_through_search { call.arguments.text("name") } else { None };
    named.and_then(|name| serde_json::from_slice(&name).ok()).unwrap_or_else(|| call.name.clone())
}

/// It runs by itself, so that it can remove the row again if the call has ended or its client has gone meanwhile.
async fn store(context: CallContext, tool: String, sender: oneshot::Sender<(Task, RunningTask)>) {
    let directory = &context.settings.directory;
    let work = async {
        directory.begin_use().await?;
        let task = Task::new(&context, tool);
        let Some(running) = context.gateway.running_tasks.enter(&task.row.id) else { return Ok(()) };
        let task = task.insert(&context, &Change::to(TaskState::Running)).await?;
        if let Err((task, _)) = sender.send((task, running)) {
            context.gateway.running_tasks.in_turn(directory.database().delete_task(&task.row.id)).await?;
        }
        Ok::<_, DatabaseError>(())
    };
    if let Err(error) = work.await {
        tracing::warn!(server = &*context.server.profile.id, "a slow call did not become a task: {error}");
    }
}

/// For a call that has ended while its client waits.
async fn answer(
    exchange: &Exchange,
    request: &Request,
    tool: String,
    outcome: CallOutcome,
) -> Result<Answer, RpcError> {
    // Without a task, the client gets the link as any other does.
    if let Some(change) = outcome.as_ref().err().and_then(waiting_for_approval)
        && let Ok(task) = Box::pin(store_waiting(&exchange.context, tool, change, request.text.clone())).await
    {
        return Ok(render::created(request.id.as_ref(), &task));
    }
    tools::answer(exchange, request, Revision::MODERN, outcome)
}

async fn store_waiting(context: &CallContext, tool: String, change: Change, request: Bytes) -> Result<Task, RpcError> {
    let task = Task::new(context, tool);
    let content = Some(task.seal_content(context, request).await?);
    Ok(task.insert(context, &Change { content, ..change }).await?)
}
