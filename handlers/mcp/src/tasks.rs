//! Reading what a server says of one of its tasks.

use serde_json::Value;
use toolgate_core::Requester;
use toolgate_core::tasks::{EXTENSION, SourceTask};

use crate::error::McpError;
use crate::members::{ResultMembers, take};

pub(crate) const UNUSABLE_TASK: McpError = McpError::Malformed("a task that cannot be relayed");
/// The client repeats the id, sealed, in a header.
const MAX_ID_BYTES: usize = 1024;
const MAX_TIMESTAMP_BYTES: usize = 40;

pub(crate) fn takes_tasks(requester: &Requester) -> bool {
    !requester.capabilities["extensions"][EXTENSION].is_null()
}

pub(crate) fn read_task(members: &mut ResultMembers) -> Result<SourceTask, McpError> {
    let mut member = |key| take(members, key).map(Option::unwrap_or_default);
    let id = member("taskId")?;
    Ok(SourceTask {
        id: id.as_str().filter(|id| id.len() <= MAX_ID_BYTES).ok_or(UNUSABLE_TASK)?.to_owned(),
        status: serde_json::from_value(member("status")?).map_err(|_| UNUSABLE_TASK)?,
        message: member("statusMessage")?.as_str().map(str::to_owned),
        created_at: timestamp(&member("createdAt")?)?,
        updated_at: timestamp(&member("lastUpdatedAt")?)?,
        ttl_ms: member("ttlMs")?.as_u64(),
        poll_interval_ms: member("pollIntervalMs")?.as_u64(),
    })
}

/// It is not redacted, so it must have no room for words.
fn timestamp(value: &Value) -> Result<String, McpError> {
    let is_plain = |text: &&str| {
        text.len() <= MAX_TIMESTAMP_BYTES
            && text.bytes().all(|byte| byte.is_ascii_digit() || b"TZ:.+- ".contains(&byte))
    };
    value.as_str().filter(is_plain).map(str::to_owned).ok_or(UNUSABLE_TASK)
}
