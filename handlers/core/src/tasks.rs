//! Calls that go on at their source, which is asked after them later.

use serde_json::{Map, Value};

pub use crate::source_task::{SourceTask, TaskStatus};
use crate::{BoxFuture, Interruption, Requester, ToolResult, TraceContext};

pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";

pub struct TaskReport {
    pub task: SourceTask,
    /// Its result, its error or its questions, where its status has such.
    pub outcome: Option<Result<ToolResult, Interruption>>,
}

pub enum TaskRequest {
    Get,
    /// With answers to its questions.
    Update(Map<String, Value>),
    Cancel,
}

/// The part of a source whose calls can end in [`Interruption::Task`].
pub trait Tasks: Send + Sync {
    /// Only [`TaskRequest::Get`] gives a report. An error is that of this request, and not the task's.
    fn ask<'a>(
        &'a self,
        id: &'a str,
        request: TaskRequest,
        requester: &'a Requester,
        trace: Option<&'a TraceContext>,
    ) -> BoxFuture<'a, Result<Option<TaskReport>, Interruption>>;
}
