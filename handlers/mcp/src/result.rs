//! Reading the result of a request that is relayed for a client.

use bytes::Bytes;
use serde_json::{Map, Value};
use toolgate_core::json::JsonText;
use toolgate_core::{Content, Interruption, ToolResult};

use crate::error::McpError;
use crate::members::{ResultMembers, take};
use crate::nodes::{self, MAX_MESSAGE_NODES, MAX_RESULT_NODES};
use crate::room;
use crate::tasks::read_task;

pub(crate) enum RelayedResult {
    /// The members that the gateway writes itself have been removed.
    Complete(ResultMembers),
    /// The server needs input from the client first, or has made the call a task.
    Interrupted(Interruption),
}

impl RelayedResult {
    pub fn parse(result: &Bytes) -> Result<Self, McpError> {
        nodes::check_to_depth(result, 1, MAX_MESSAGE_NODES)?;
        let Some(mut members) = JsonText::members_in(result) else {
            return Err(McpError::Malformed("a result that is not a JSON object"));
        };
        // A legacy server gives no type.
        if let Some(result_type) = take(&mut members, "resultType")? {
            match result_type.as_str() {
                Some("complete") => {}
                Some("input_required") => return Ok(Self::Interrupted(input_required(&mut members)?)),
                Some("task") => return Ok(Self::Interrupted(Interruption::Task(read_task(&mut members)?.into()))),
                _ => return Err(McpError::Malformed("a kind of result that cannot be relayed")),
            }
        }
        if let Some(Value::Object(mut meta)) = take(&mut members, "_meta")? {
            meta.shift_remove("io.modelcontextprotocol/serverInfo");
            if !meta.is_empty() {
                members.insert("_meta".to_owned(), JsonText::from(&Value::Object(meta)));
            }
        }
        // Blocks are taken apart, and rewritten for older clients. Structured content stays text, whatever its size.
        if let Some(content) = members.get("content") {
            // Servers in Go write null for an empty list.
            if !content.as_str().starts_with('[') && content.as_str() != "null" {
                return Err(McpError::Malformed("a result whose `content` is not an array"));
            }
            nodes::check(content.bytes(), MAX_RESULT_NODES)?;
        }
        Ok(Self::Complete(members))
    }

    /// What a tool's result takes besides its text.
    pub fn room_for_trees(&self) -> usize {
        match self {
            Self::Complete(members) => {
                let blocks = members.get("content").map_or(0, |content| room::to_parse(content.bytes()));
                blocks + members.len() * size_of::<(String, JsonText)>()
            }
            Self::Interrupted(Interruption::InputRequired { requests, .. }) => room::of_tree(requests),
            Self::Interrupted(Interruption::Task(_) | Interruption::Protocol { .. }) => 0,
        }
    }
}

fn input_required(members: &mut ResultMembers) -> Result<Interruption, McpError> {
    let state = match take(members, "requestState")? {
        Some(Value::String(state)) => Some(state),
        _ => None,
    };
    Ok(Interruption::InputRequired { requests: take(members, "inputRequests")?.unwrap_or_default(), state })
}

/// The result for a prompt, a resource or a completion. All of it becomes a tree, which the gateway filters.
pub(crate) fn parse_members(members: ResultMembers) -> Map<String, Value> {
    members.into_iter().map(|(key, text)| (key, serde_json::from_slice(text.bytes()).unwrap_or_default())).collect()
}

pub(crate) fn tool_result(mut members: ResultMembers) -> ToolResult {
    let blocks = members.shift_remove("content").and_then(|content| content.items()).unwrap_or_default();
    ToolResult {
        content: blocks.into_iter().map(Content::Block).collect(),
        structured: members.shift_remove("structuredContent"),
        is_error: members.shift_remove("isError").is_some_and(|flag| flag.as_str() == "true"),
        upstream_status: None,
        others: members.into_iter().collect(),
    }
}
