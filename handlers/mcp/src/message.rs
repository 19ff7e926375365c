//! The JSON-RPC messages that an MCP server sends, and those that the gateway sends without awaiting an answer.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolgate_core::json::JsonText;
use toolgate_core::memory::COPIES_OF_A_REPLY;
use toolgate_core::rpc_code;
use toolgate_upstream::{Failure, mask};

use crate::error::McpError;
use crate::nodes::{self, MAX_MESSAGE_NODES};
use crate::room;

const MAX_BATCH_MESSAGES: usize = 1000;
const MAX_NOTIFICATION_BYTES: usize = 1 << 20;
/// For an id and for a method.
const MAX_NAME_BYTES: usize = 1024;
/// A result may keep this much of the text around it alive, or as much as it has itself.
const MAX_SURROUNDING_BYTES: usize = 4096;

pub(crate) enum Message {
    /// The outcome is the text of the result, or why there is none.
    Response {
        id: Value,
        outcome: Result<Bytes, McpError>,
    },
    Request {
        id: Value,
        method: String,
        params: Params,
    },
    /// A request that is too large to pass on. The server waits for an answer all the same.
    OversizedRequest {
        id: Value,
    },
    Notification {
        method: String,
        params: Params,
    },
}

/// Parameters stay as text until they are used, so that a message in a queue takes no more room than it came in.
#[derive(Default)]
pub(crate) struct Params(Box<str>);

impl Params {
    /// Returns `None` if there are too many values. The text is copied, or it would keep all that came with it alive.
    fn new(text: &str) -> Option<Self> {
        nodes::check(text.as_bytes(), MAX_MESSAGE_NODES).ok()?;
        Some(Self(text.into()))
    }

    /// Parameters that are absent are null.
    pub fn to_value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

/// The members that a message of any kind can have.
#[derive(Deserialize)]
struct RawMessage<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

impl Message {
    /// Parses one message, or those of a batch. What is not a message is left out, as is an oversized notification.
    pub fn parse_all(bytes: &Bytes) -> VecDeque<Self> {
        if !bytes.trim_ascii_start().starts_with(b"[") {
            return Self::parse(bytes, bytes.len()).into_iter().collect();
        }
        if nodes::check_to_depth(bytes, 1, MAX_BATCH_MESSAGES + 1).is_err() {
            return VecDeque::new();
        }
        let batch = JsonText::check(bytes).and_then(|text| text.items()).unwrap_or_default();
        batch.iter().filter_map(|message| Self::parse(message.bytes(), bytes.len())).collect()
    }

    /// Parses a reply of JSON, in which some servers put a message on each line.
    pub fn parse_body(bytes: &Bytes) -> VecDeque<Self> {
        let messages = Self::parse_all(bytes);
        if !messages.is_empty() || bytes.trim_ascii_start().starts_with(b"[") {
            return messages;
        }
        let lines = bytes.split(|byte| *byte == b'\n').take(MAX_BATCH_MESSAGES);
        lines.filter_map(|line| Self::parse(&bytes.slice_ref(line), bytes.len())).collect()
    }

    pub fn masked(mut self, secrets: &[Arc<str>]) -> Self {
        if secrets.is_empty() {
            return self;
        }
        match &mut self {
            Self::Response { outcome: Ok(result), .. } => *result = mask(std::mem::take(result), secrets),
            Self::Response { outcome: Err(McpError::Rpc(error)), .. } => {
                *error = serde_json::from_slice(&mask(error.to_string().into(), secrets)).unwrap_or_default();
            }
            Self::Request { params, .. } | Self::Notification { params, .. } => {
                let text = mask(String::from(std::mem::take(&mut params.0)).into(), secrets);
                params.0 = String::from_utf8_lossy(&text).into();
            }
            Self::Response { .. } | Self::OversizedRequest { .. } => {}
        }
        self
    }

    /// What stands in for the messages of a line that was not kept, given its outline.
    pub fn stand_ins(outline: &Bytes, failure: &Failure) -> VecDeque<Self> {
        let stand_in = |message| match message {
            Self::Response { id, .. } => Some(Self::Response { id, outcome: Err(failure.clone().into()) }),
            Self::Request { id, .. } | Self::OversizedRequest { id } => Some(Self::OversizedRequest { id }),
            Self::Notification { .. } => None,
        };
        Self::parse_all(outline).into_iter().filter_map(stand_in).collect()
    }

    /// `bytes` are a slice of a buffer of `buffer_bytes`.
    fn parse(bytes: &Bytes, buffer_bytes: usize) -> Option<Self> {
        let RawMessage { id, method, params, result, error } = serde_json::from_slice(bytes).ok()?;
        let id = match id {
            Some(id) => Some(parse_id(id.get())?),
            None => None,
        };
        let params = params.map_or("", RawValue::get);
        match (id, method) {
            (_, Some(method)) if method.len() > MAX_NAME_BYTES => None,
            (Some(id), Some(method)) => Some(match Params::new(params) {
                Some(params) => Self::Request { id, method, params },
                None => Self::OversizedRequest { id },
            }),
            (None, Some(_)) if params.len() > MAX_NOTIFICATION_BYTES => None,
            (None, Some(method)) => Some(Self::Notification { method, params: Params::new(params)? }),
            (id, None) => {
                let outcome = match error {
                    Some(error) => match nodes::parse(error.get().as_bytes(), MAX_MESSAGE_NODES) {
                        Ok(error) => Err(McpError::Rpc(error)),
                        Err(unreadable) => Err(unreadable),
                    },
                    None => {
                        let result = result?.get().as_bytes();
                        let is_small_part = buffer_bytes - result.len() > result.len().max(MAX_SURROUNDING_BYTES);
                        Ok(if is_small_part { Bytes::copy_from_slice(result) } else { bytes.slice_ref(result) })
                    }
                };
                Some(Self::Response { id: id.unwrap_or_default(), outcome })
            }
        }
    }

    /// The memory that it takes until it has been dealt with.
    pub fn room(&self) -> usize {
        match self {
            Self::Response { outcome: Ok(result), .. } => COPIES_OF_A_REPLY * result.len(),
            Self::Response { outcome: Err(McpError::Rpc(error)), .. } => room::of_tree(error),
            _ => COPIES_OF_A_REPLY * self.size(),
        }
    }

    /// The bytes of its parameters.
    pub fn size(&self) -> usize {
        match self {
            Self::Request { params, .. } | Self::Notification { params, .. } => params.0.len(),
            Self::Response { .. } | Self::OversizedRequest { .. } => 0,
        }
    }
}

fn parse_id(text: &str) -> Option<Value> {
    if text.len() > MAX_NAME_BYTES || text.starts_with(['[', '{']) {
        return None;
    }
    serde_json::from_str(text).ok()
}

/// Writes the answer to a request of the server's that no client is asked.
pub(crate) fn refusal(id: Value, reason: &str) -> Bytes {
    response(id, Err(json!({"code": rpc_code::INTERNAL_ERROR, "message": reason})))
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
