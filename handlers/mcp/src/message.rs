//! The JSON-RPC messages that an MCP server sends, and those that the gateway sends without awaiting an answer.

use std::collections::VecDeque;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolgate_core::json::JsonText;

pub(crate) enum Message {
    /// The outcome is the text of the result, or the JSON-RPC error.
    Response {
        id: Value,
        outcome: Result<Bytes, Value>,
    },
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
}

/// The members that a message of any kind can have.
#[derive(Deserialize)]
struct RawMessage<'a> {
    id: Option<Value>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<Value>,
}

impl Message {
    /// Parses one message, or those of a batch. What is not a message is left out.
    pub fn parse_all(bytes: &Bytes) -> VecDeque<Self> {
        if bytes.trim_ascii_start().starts_with(b"[")
            && let Some(text) = JsonText::check(bytes)
            && let Some(batch) = text.items()
        {
            return batch.iter().filter_map(|message| Self::parse(message.bytes())).collect();
        }
        Self::parse(bytes).into_iter().collect()
    }

    fn parse(bytes: &Bytes) -> Option<Self> {
        let RawMessage { id, method, params, result, error } = serde_json::from_slice(bytes).ok()?;
        match (id, method) {
            (Some(id), Some(method)) => Some(Self::Request { id, method, params }),
            (None, Some(method)) => Some(Self::Notification { method, params }),
            (id, None) => {
                let outcome = match error {
                    Some(error) => Err(error),
                    None => Ok(bytes.slice_ref(result?.get().as_bytes())),
                };
                Some(Self::Response { id: id.unwrap_or_default(), outcome })
            }
        }
    }
}

/// Writes the answer to a request of the server's.
pub(crate) fn response(id: Value, outcome: Result<Value, Value>) -> Bytes {
    let message = match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
    };
    message.to_string().into()
}

pub(crate) fn notification(method: &str, params: Value) -> Bytes {
    json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string().into()
}
