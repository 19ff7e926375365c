//! The members of a result, which are parsed one by one.

use indexmap::IndexMap;
use serde_json::Value;
use toolgate_core::json::JsonText;

use crate::error::McpError;
use crate::nodes::{self, MAX_MESSAGE_NODES};

/// A result's members, which stay as text so that a large one is not parsed.
pub(crate) type ResultMembers = IndexMap<String, JsonText>;

/// Removes a member, and parses it.
pub(crate) fn take(members: &mut ResultMembers, key: &str) -> Result<Option<Value>, McpError> {
    let Some(text) = members.shift_remove(key) else { return Ok(None) };
    nodes::check(text.bytes(), MAX_MESSAGE_NODES)?;
    Ok(serde_json::from_slice(text.bytes()).ok())
}
