//! Answering for the tasks of a server's sources.

use bytes::Bytes;
use serde_json::json;
use toolgate_core::Revision;
use toolgate_core::tasks::{SourceTask, TaskRequest, TaskStatus};

use crate::call::{FilteredReport, RELAYED_TASK_LIFETIME, Reply, TaskAnswer, ToolOutput, ask_after_task};
use crate::mcp::client::McpClient;
use crate::mcp::envelope::Request;
use crate::mcp::error::{RpcError, is_error_result};
use crate::mcp::exchange::Exchange;
use crate::mcp::render::{Answer, ResultWriter, tool_result_text};

/// The answer to the call that has become `task`.
pub fn created(id: Option<&Bytes>, task: &SourceTask) -> Answer {
    begin(id, task).into_answer(r#""task""#)
}

/// Answers `request`, which asks `asked` of the task with the id `sealed`. `None` if there is no such task.
pub async fn answer(
    exchange: &Exchange,
    request: &Request,
    sealed: &str,
    asked: TaskRequest,
) -> Result<Option<Answer>, RpcError> {
    let client = McpClient::new(exchange, request, Revision::MODERN);
    let trace = exchange.trace_of(request);
    let trace = trace.as_ref().map(|trace| trace.context());
    match ask_after_task(&exchange.context, &client, sealed, asked, trace).await {
        Ok(TaskAnswer::Unknown) => Ok(None),
        Ok(TaskAnswer::Acknowledged) => Ok(Some(ResultWriter::new(request.id.as_ref(), Revision::MODERN).complete())),
        Ok(TaskAnswer::Report(report)) => Ok(Some(write_report(exchange, request, report))),
        Err(error) => Err(RpcError::of_call(error, &exchange.context, Revision::MODERN)),
    }
}

fn write_report(exchange: &Exchange, request: &Request, report: FilteredReport) -> Answer {
    let FilteredReport { mut task, outcome } = report;
    // It differs from the sealed one where a task of the gateway's own stands for the source's.
    task.id = request.param("taskId").as_str().unwrap_or_default().to_owned();
    let content: Option<(&str, Bytes)> = match outcome {
        None | Some(Ok(Reply::Task(_))) => None,
        Some(Ok(Reply::Complete(output))) => Some(("result", tool_result_text(&output).into())),
        Some(Ok(Reply::InputRequired(questions))) => Some(("inputRequests", questions.requests.to_string().into())),
        Some(Err(error)) if is_error_result(&error, Revision::MODERN) => {
            task.status = TaskStatus::Completed;
            Some(("result", tool_result_text(&ToolOutput::of_error(&error)).into()))
        }
        Some(Err(error)) => {
            task.status = TaskStatus::Failed;
            Some(("error", RpcError::of_call(error, &exchange.context, Revision::MODERN).to_json()))
        }
    };
    let mut writer = begin(request.id.as_ref(), &task);
    if let Some((key, text)) = &content {
        writer.member(key).shared(text);
    }
    writer.complete()
}

fn begin(id: Option<&Bytes>, task: &SourceTask) -> ResultWriter {
    let longest_ms = RELAYED_TASK_LIFETIME.as_secs() * 1000;
    let mut writer = ResultWriter::new(id, Revision::MODERN)
        .with("taskId", &json!(task.id))
        .with("status", &json!(task.status))
        .with("createdAt", &json!(task.created_at))
        .with("lastUpdatedAt", &json!(task.updated_at))
        .with("ttlMs", &json!(task.ttl_ms.unwrap_or(longest_ms).min(longest_ms)));
    if let Some(interval) = task.poll_interval_ms {
        writer = writer.with("pollIntervalMs", &json!(interval));
    }
    if let Some(message) = &task.message {
        writer = writer.with("statusMessage", &json!(message));
    }
    writer
}
