//! `tasks/get`, `tasks/update` and `tasks/cancel`.

use bytes::Bytes;
use serde_json::{Map, Value, json};
use toolgate_core::Revision;
use toolgate_core::tasks::TaskRequest;

use super::extension::{EXTENSION, is_declared_by};
use super::record::{Change, Task, Wait, is_own_id};
use super::render;
use super::resume::resume_if_ready;
use super::round::OUTCOME_UNKNOWN;
use crate::call::{CallContext, ToolOutput};
use crate::mcp::envelope::Request;
use crate::mcp::error::RpcError;
use crate::mcp::exchange::Exchange;
use crate::mcp::relay;
use crate::mcp::render::{Answer, ResultWriter, tool_result_text};
use crate::store::database::TaskState;

const CANCELLED_WHILE_RUNNING: &str =
    "The call was cut off. It may have run; check whether it took effect before repeating a write.";
const CANCELLED_BEFORE_APPROVAL: &str = "The call was cancelled while it waited for an approval. Nothing was sent.";
const WITHHELD: &str = "The call has run, but without the redaction that applies to this request, so what came of it \
                        is withheld. Do not repeat a write.";
const QUESTIONS_WITHHELD: &str = "The call waits for answers. It ran without the redaction that applies to this \
                                  request, so its questions are withheld.";
const NOT_SERVED: &str = "This task's tool is not served to this token just now; ask again later";

pub async fn answer(exchange: &Exchange, request: &Request) -> Result<Answer, RpcError> {
    if !is_declared_by(request) {
        let required = json!({"extensions": {EXTENSION: {}}});
        return Err(RpcError::missing_capability("This request needs the client's tasks extension", required));
    }
    let Value::String(id) = request.param("taskId") else {
        return Err(RpcError::invalid_params("`taskId` must be a string"));
    };
    let asked = match (request.method.as_str(), request.param("inputResponses")) {
        ("tasks/get", _) => TaskRequest::Get,
        ("tasks/cancel", _) => TaskRequest::Cancel,
        (_, Value::Object(responses)) => TaskRequest::Update(responses),
        _ => return Err(RpcError::invalid_params("`inputResponses` must be an object")),
    };
    let sealed_id = if is_own_id(&id) {
        let task = read(&exchange.context, &id).await?;
        match &task.summary.wait {
            Some(Wait::Source { sealed_id }) => sealed_id.clone(),
            _ => return answer_for_own(&exchange.context, request, task, asked).await,
        }
    } else {
        id
    };
    relay::tasks::answer(exchange, request, &sealed_id, asked).await?.ok_or_else(unknown_task)
}

/// The same for one that has expired, and for another caller's.
fn unknown_task() -> RpcError {
    RpcError::invalid_params("There is no such task; it may have expired")
}

async fn answer_for_own(
    context: &CallContext,
    request: &Request,
    task: Task,
    asked: TaskRequest,
) -> Result<Answer, RpcError> {
    match asked {
        TaskRequest::Get => return get(context, request, task).await,
        TaskRequest::Cancel => cancel(context, &task.row.id).await?,
        TaskRequest::Update(responses) => update(context, &task.row.id, &responses).await?,
    }
    Ok(ResultWriter::new(request.id.as_ref(), Revision::MODERN).complete())
}

async fn read(context: &CallContext, id: &str) -> Result<Task, RpcError> {
    Task::read(context, id).await?.ok_or_else(unknown_task)
}

/// A request that may not see the tool learns nothing of its calls either.
async fn check_visible(context: &CallContext, task: &Task) -> Result<(), RpcError> {
    let is_same_token = task.ran_with_token_of(context);
    let name = &task.summary.tool;
    // An upstream may not have listed its tools yet to this replica, or for this token.
    let server = if is_same_token { context.server_as_listed().await } else { context.server_for_tool(name).await };
    match server.find(name) {
        Some((_, tool)) => server.check_visible(tool, context.caller()).map_err(|_| unknown_task()),
        None if is_same_token => Ok(()),
        None => Err(RpcError::internal(NOT_SERVED)),
    }
}

async fn get(context: &CallContext, request: &Request, mut task: Task) -> Result<Answer, RpcError> {
    check_visible(context, &task).await?;
    if resume_if_ready(context, &task).await? || fail_if_lost(context, &task).await? {
        task = read(context, &task.row.id).await?;
    }
    if matches!(task.summary.wait, Some(Wait::Answers(_))) && !task.is_redacted_for(context) {
        task.summary.wait = None;
        task.summary.message = Some(QUESTIONS_WITHHELD.to_owned());
    }
    let content = match task.row.state {
        TaskState::Completed | TaskState::Failed => Some(result_or_error(context, &task).await?),
        TaskState::Running | TaskState::Waiting | TaskState::Cancelled => None,
    };
    Ok(render::report(request.id.as_ref(), &task, content.as_ref()))
}

/// Returns whether its replica has died.
async fn fail_if_lost(context: &CallContext, task: &Task) -> Result<bool, RpcError> {
    if task.row.state != TaskState::Running || !context.gateway.running_tasks.has_died(&task.row.replica).await? {
        return Ok(false);
    }
    task.change(context, &Change::ending(TaskState::Failed, OUTCOME_UNKNOWN)).await?;
    Ok(true)
}

async fn result_or_error(context: &CallContext, task: &Task) -> Result<Bytes, RpcError> {
    let message = if task.row.content_size == 0 {
        task.summary.message.as_deref().unwrap_or_default()
    } else if !task.is_redacted_for(context) {
        WITHHELD
    } else {
        return task.content(context).await?.ok_or_else(unknown_task);
    };
    Ok(match task.row.state {
        TaskState::Failed => RpcError::internal(message).to_json(),
        _ => tool_result_text(&ToolOutput::of_refusal(message.to_owned())).into(),
    })
}

/// A task that has ended stays as it is.
async fn cancel(context: &CallContext, id: &str) -> Result<(), RpcError> {
    loop {
        let task = read(context, id).await?;
        let message = match (task.row.state, &task.summary.wait) {
            (TaskState::Waiting, Some(Wait::Approval { .. })) => CANCELLED_BEFORE_APPROVAL,
            (TaskState::Waiting | TaskState::Running, _) => CANCELLED_WHILE_RUNNING,
            (TaskState::Completed | TaskState::Failed | TaskState::Cancelled, _) => return Ok(()),
        };
        if task.change(context, &Change::ending(TaskState::Cancelled, message)).await? {
            context.gateway.running_tasks.cancel(id);
            return Ok(());
        }
    }
}

/// Answers to questions that are not open are ignored.
async fn update(context: &CallContext, id: &str, responses: &Map<String, Value>) -> Result<(), RpcError> {
    loop {
        let task = read(context, id).await?;
        check_visible(context, &task).await?;
        let Some(Wait::Answers(mut open)) = task.summary.wait.clone() else { return Ok(()) };
        let answered_before = open.responses.len();
        for (key, response) in responses {
            if let Some(key) = key.strip_prefix(&open.prefix)
                && open.requests.shift_remove(key).is_some()
            {
                open.responses.insert(key.to_owned(), response.clone());
            }
        }
        if open.responses.len() == answered_before {
            return Ok(());
        }
        if open.is_too_large() {
            return Err(RpcError::invalid_params("A task's questions and answers can take at most 1 MiB"));
        }
        let change = Change { wait: Some(Wait::Answers(open)), ..Change::to(TaskState::Waiting) };
        let answered = task.after(context, &change);
        if task.replace(context, &answered, &change).await? {
            // The answers are stored, so the next `tasks/get` does this if it fails.
            let _ = resume_if_ready(context, &answered).await;
            return Ok(());
        }
    }
}
