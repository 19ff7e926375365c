//! What an upstream MCP server sends, and what can go wrong with it.

use std::collections::VecDeque;

use bytes::Bytes;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use toolgate_core::handler::Interruption;
use toolgate_core::json::{JsonText, excerpt};
use toolgate_core::{Content, ToolResult, json};
use toolgate_upstream::{Effect, Failure, RequestError};

pub(super) enum Message {
    Response { id: Value, outcome: Result<Bytes, Value> },
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
}

impl Message {
    /// One message, or those of a batch. What is not a message is left out.
    pub fn parse_all(bytes: &Bytes) -> VecDeque<Self> {
        match bytes.trim_ascii_start().starts_with(b"[").then(|| JsonText::check(bytes)?.items()).flatten() {
            Some(batch) => batch.iter().filter_map(|message| Self::parse(message.bytes())).collect(),
            None => Self::parse(bytes).into_iter().collect(),
        }
    }

    fn parse(bytes: &Bytes) -> Option<Self> {
        #[derive(Deserialize)]
        struct Fields<'a> {
            id: Option<Value>,
            method: Option<String>,
            #[serde(default)]
            params: Value,
            #[serde(borrow)]
            result: Option<&'a RawValue>,
            error: Option<Value>,
        }
        let Fields { id, method, params, result, error } = serde_json::from_slice(bytes).ok()?;
        Some(match (id, method) {
            (Some(id), Some(method)) => Self::Request { id, method, params },
            (None, Some(method)) => Self::Notification { method, params },
            (id, None) => {
                let outcome = error.map(Err).or(result.map(|result| Ok(bytes.slice_ref(result.get().as_bytes()))))?;
                Self::Response { id: id.unwrap_or_default(), outcome }
            }
        })
    }
}

/// The answer to a request of the server's.
pub(super) fn response(id: Value, outcome: Result<Value, Value>) -> Bytes {
    let (key, value) = outcome.map_or_else(|error| ("error", error), |result| ("result", result));
    json!({"jsonrpc": "2.0", "id": id, key: value}).to_string().into()
}

/// Appends each member with a comma after it.
pub(super) fn push_members<'a>(out: &mut Vec<u8>, members: impl IntoIterator<Item = (&'a String, &'a Value)>) {
    for (key, value) in members {
        json::push_string(out, key);
        out.push(b':');
        json::push_value(out, value);
        out.push(b',');
    }
}

#[derive(Clone, Debug)]
pub(super) enum Fault {
    /// Nothing was sent. The words are for the model, and the cause has been logged.
    NotSent(String),
    Transport(Failure),
    /// An HTTP status, with the JSON-RPC error that came under it, if any.
    Status(u16, Option<Value>),
    /// A JSON-RPC error.
    Error(Value),
    /// The session or process that the request was for has gone, and the request was not run.
    Stale,
    Malformed(&'static str),
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Transport(failure)
    }
}

impl From<RequestError> for Fault {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::NotSent(error) => Self::NotSent(error.to_string()),
            RequestError::Failed(failure) => Self::Transport(failure),
        }
    }
}

impl Fault {
    /// For the operator.
    pub fn detail(&self) -> String {
        match self {
            Self::NotSent(why) => format!("was not called: {why}"),
            Self::Transport(failure) => failure.detail(),
            Self::Status(status, _) => format!("answered HTTP {status}"),
            Self::Error(error) => format!("answered with the error {}", excerpt(&error.to_string(), 300)),
            Self::Stale => "keeps ending its session".to_owned(),
            Self::Malformed(what) => format!("sent {what}"),
        }
    }

    /// For the model. It names no address, and passes no challenge on.
    pub fn explain(&self, is_read: bool) -> String {
        match self {
            Self::NotSent(why) => why.clone(),
            Self::Transport(failure) => {
                failure.explain("MCP server", if is_read { Effect::Read } else { Effect::Write })
            }
            Self::Status(500.., _) | Self::Malformed(_) if !is_read => {
                format!("The MCP server {}. The outcome is unknown, so check before calling again.", self.detail())
            }
            // Its words and data have not been through the tool's trimming.
            Self::Error(error) => {
                format!("The MCP server answered with the error {}.", error["code"].as_i64().unwrap_or_default())
            }
            other => format!("The MCP server {}.", other.detail()),
        }
    }
}

/// A complete result's members, without those that the gateway writes itself.
pub(super) type Members = IndexMap<String, JsonText>;

pub(super) fn read_result(result: &Bytes) -> Result<Result<Members, Interruption>, Fault> {
    let malformed = || Fault::Malformed("a result that is not a JSON object");
    let mut members = JsonText::members_in(result).ok_or_else(malformed)?;
    let mut take =
        |key: &str| members.shift_remove(key).and_then(|text| serde_json::from_slice::<Value>(text.bytes()).ok());
    match take("resultType").as_ref().map(Value::as_str) {
        None | Some(Some("complete")) => {}
        Some(Some("input_required")) => {
            let state = take("requestState").and_then(|state| state.as_str().map(str::to_owned));
            return Ok(Err(Interruption::InputRequired { requests: take("inputRequests").unwrap_or_default(), state }));
        }
        Some(_) => return Err(Fault::Malformed("a kind of result that cannot be relayed")),
    }
    let meta = take("_meta").unwrap_or_default();
    let own: Map<_, _> = json::members(&meta)
        .filter(|(key, _)| *key != "io.modelcontextprotocol/serverInfo")
        .map(|(k, v)| (k.clone(), v.clone()))
        .collect();
    members.extend((!own.is_empty()).then(|| ("_meta".to_owned(), JsonText::from(&Value::from(own)))));
    Ok(Ok(members))
}

pub(super) fn tool_result(mut members: Members) -> ToolResult {
    let blocks = members.shift_remove("content").and_then(|content| content.items()).unwrap_or_default();
    ToolResult {
        content: blocks.into_iter().map(Content::Block).collect(),
        structured: members.shift_remove("structuredContent"),
        is_error: members.shift_remove("isError").is_some_and(|flag| flag.as_str() == "true"),
        upstream_status: None,
        others: members.into_iter().collect(),
    }
}
