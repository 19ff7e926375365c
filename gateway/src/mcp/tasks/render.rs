//! Writing a task for its client.

use bytes::Bytes;
use serde_json::{Value, json};
use toolgate_core::Revision;

use super::record::{Task, Wait};
use crate::mcp::render::{Answer, ResultWriter};
use crate::store::database::{TaskState, timestamp};

const POLL_INTERVAL_MS: u64 = 1000;
const POLL_INTERVAL_FOR_APPROVAL_MS: u64 = 5000;

/// The answer to the call that has become `task`.
pub fn created(id: Option<&Bytes>, task: &Task) -> Answer {
    begin(id, task).into_answer(r#""task""#)
}

/// The answer to `tasks/get`. `content` is the result or the error of a task that has one.
pub fn report(id: Option<&Bytes>, task: &Task, content: Option<&Bytes>) -> Answer {
    let mut writer = begin(id, task);
    if let Some(content) = content {
        writer.member(if task.row.state == TaskState::Failed { "error" } else { "result" }).shared(content);
    }
    if let Some(requests) = input_requests(task) {
        writer.member("inputRequests").value(&requests);
    }
    writer.complete()
}

fn begin(id: Option<&Bytes>, task: &Task) -> ResultWriter {
    let Task { row, summary } = task;
    let status = match row.state {
        TaskState::Waiting if input_requests(task).is_some() => "input_required",
        TaskState::Running | TaskState::Waiting => "working",
        ended => ended.as_str(),
    };
    let poll_interval = match summary.wait {
        Some(Wait::Approval { .. }) => POLL_INTERVAL_FOR_APPROVAL_MS,
        _ => POLL_INTERVAL_MS,
    };
    let writer = ResultWriter::new(id, Revision::MODERN)
        .with("taskId", &json!(row.id))
        .with("status", &json!(status))
        .with("createdAt", &json!(timestamp(row.created_at)))
        .with("lastUpdatedAt", &json!(timestamp(row.updated_at)))
        .with("ttlMs", &json!(row.expires_at.saturating_sub(row.created_at).saturating_mul(1000)))
        .with("pollIntervalMs", &json!(poll_interval));
    match &summary.message {
        Some(message) => writer.with("statusMessage", &json!(message)),
        None => writer,
    }
}

fn input_requests(task: &Task) -> Option<Value> {
    let Some(Wait::Answers(open)) = &task.summary.wait else { return None };
    let requests = open.requests.iter().map(|(key, request)| (format!("{}{key}", open.prefix), request.clone()));
    (!open.requests.is_empty()).then(|| requests.collect())
}
