//! Reading the result of `tasks/get`.

use bytes::Bytes;
use serde_json::Value;
use toolgate_core::tasks::{TaskReport, TaskStatus};
use toolgate_core::{Interruption, ToolResult};

use crate::error::McpError;
use crate::members::{ResultMembers, take};
use crate::pace::read_aside;
use crate::result::{RelayedResult, tool_result};
use crate::room;
use crate::tasks::{UNUSABLE_TASK, read_task};

pub(crate) async fn read_report(mut members: ResultMembers) -> Result<TaskReport, McpError> {
    let task = read_task(&mut members)?;
    let outcome = match task.status {
        TaskStatus::Working | TaskStatus::Cancelled => None,
        TaskStatus::Completed => {
            let text = members.get("result").ok_or(UNUSABLE_TASK)?.bytes().clone();
            let (room_for_trees, result) = read_aside(text, read_result).await??;
            room::keep(room_for_trees).await?;
            Some(Ok(result))
        }
        TaskStatus::Failed => {
            let error = take(&mut members, "error")?.unwrap_or_default();
            room::keep(room::of_tree(&error)).await?;
            Some(Err(read_error(&error)?))
        }
        TaskStatus::InputRequired => {
            let requests = take(&mut members, "inputRequests")?.filter(Value::is_object).ok_or(UNUSABLE_TASK)?;
            room::keep(room::of_tree(&requests)).await?;
            Some(Err(Interruption::InputRequired { requests, state: None }))
        }
    };
    Ok(TaskReport { task, outcome })
}

fn read_result(text: &Bytes) -> Result<(usize, ToolResult), McpError> {
    let result = RelayedResult::parse(text)?;
    let room_for_trees = result.room_for_trees();
    match result {
        RelayedResult::Complete(members) => Ok((room_for_trees, tool_result(members))),
        RelayedResult::Interrupted(_) => Err(UNUSABLE_TASK),
    }
}

fn read_error(error: &Value) -> Result<Interruption, McpError> {
    Ok(Interruption::Protocol {
        code: error["code"].as_i64().ok_or(UNUSABLE_TASK)?,
        message: error["message"].as_str().ok_or(UNUSABLE_TASK)?.to_owned(),
        data: error.get("data").cloned(),
    })
}
