//! Reading a JSON-RPC message in one pass. Only what every call needs is picked out; the rest stays text.

use std::borrow::Cow;

use bytes::Bytes;
use serde_json::Value;
use toolgate_core::json::{JsonError, Kind, Reader};
use toolgate_core::requester::log_rank;
use toolgate_core::{Arguments, Revision};

use super::empty_lists::{is_empty_list, mend_param};
use super::error::RpcError;

const MAX_IN_BATCH: usize = 100;
/// Any part of a request but a tool's arguments may be made into a tree, so all those have only this many values and keys.
const MAX_ENVELOPE_NODES: usize = 10_000;

pub enum Incoming {
    One(Message),
    Batch(Vec<Message>),
}

impl Incoming {
    pub fn messages(&self) -> &[Message] {
        match self {
            Self::One(message) => std::slice::from_ref(message),
            Self::Batch(messages) => messages,
        }
    }

    /// The message, if it is a lone request or notification.
    pub fn request(&self) -> Option<&Request> {
        if let Self::One(Message::Request(request)) = self { Some(request) } else { None }
    }
}

pub enum Message {
    /// A notification if it has no id.
    Request(Box<Request>),
    /// A client's answer to a request of the server, with all of its text.
    Response { id: Option<Bytes>, text: Bytes },
    /// As much as could be read of it.
    Invalid(Box<Request>, RpcError),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Method {
    CallTool,
    ListTools,
    Discover,
    Initialize,
    #[default]
    Missing,
    Other(String),
}

impl Method {
    fn parse(name: &str) -> Self {
        let known = [Self::CallTool, Self::ListTools, Self::Discover, Self::Initialize];
        known.into_iter().find(|known| known.as_str() == name).unwrap_or_else(|| Self::Other(name.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::CallTool => "tools/call",
            Self::ListTools => "tools/list",
            Self::Discover => "server/discover",
            Self::Initialize => "initialize",
            Self::Missing => "",
            Self::Other(name) => name,
        }
    }
}

#[derive(Clone, Default)]
pub struct Request {
    /// As JSON text, to be echoed unchanged.
    pub id: Option<Bytes>,
    pub method: Method,
    pub name: Option<String>,
    pub arguments: Arguments,
    pub has_malformed_arguments: bool,
    pub meta: Meta,
    /// How many values and keys it has outside the arguments of a tool.
    pub envelope_nodes: usize,
    /// The whole message as it came, if it is a call.
    pub text: Bytes,
    /// The other members of `params`, as JSON text.
    others: Vec<(String, Bytes)>,
}

#[derive(Clone, Default)]
pub struct Meta {
    pub version: Option<StatedVersion>,
    /// An object, as JSON text.
    pub capabilities: Option<Bytes>,
    pub log_level: LogLevel,
    pub has_progress_token: bool,
    pub traceparent: Option<String>,
    pub tracestate: Option<String>,
    text: Bytes,
}

#[derive(Clone)]
pub enum StatedVersion {
    Modern,
    /// No other revision is stated in a request's body.
    Other(String),
}

impl StatedVersion {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Modern => Revision::MODERN.as_str(),
            Self::Other(version) => version,
        }
    }
}

/// The lowest level of log message that the client wants.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum LogLevel {
    #[default]
    Absent,
    Unknown,
    /// As by [`log_rank`].
    Rank(usize),
}

impl Meta {
    /// All of it, for a handler that passes it on.
    pub fn all(&self) -> Value {
        serde_json::from_slice(&self.text).unwrap_or_default()
    }
}

impl Request {
    /// A member of `params` besides `name`, `arguments` and `_meta`; null if absent.
    pub fn param(&self, key: &str) -> Value {
        parse_param(key, self.raw_param(key))
    }

    pub fn raw_param(&self, key: &str) -> &[u8] {
        self.others.iter().find(|(own, _)| own == key).map_or(b"null", |(_, text)| text)
    }

    pub fn params(&self) -> serde_json::Map<String, Value> {
        self.others.iter().map(|(key, text)| (key.clone(), parse_param(key, text))).collect()
    }

    pub fn set_param(&mut self, key: &str, value: &Value) {
        self.others.retain(|(own, _)| own != key);
        self.others.push((key.to_owned(), value.to_string().into()));
    }

    pub fn is_call_with_progress(&self) -> bool {
        self.method == Method::CallTool && self.meta.has_progress_token
    }

    pub fn is_listen(&self) -> bool {
        self.method.as_str() == "subscriptions/listen"
    }

    /// A request is made of slices of its connection's buffer. A listener stays for hours, so it takes copies of the
    /// little that it needs, and the buffer can be used again.
    pub fn copy_for_listening(&self) -> Self {
        let copy = |text: &Bytes| Bytes::copy_from_slice(text);
        let meta = Meta {
            version: self.meta.version.clone(),
            capabilities: self.meta.capabilities.as_ref().map(copy),
            ..Meta::default()
        };
        let others = vec![("notifications".to_owned(), Bytes::copy_from_slice(self.raw_param("notifications")))];
        Self { id: self.id.as_ref().map(copy), method: self.method.clone(), meta, others, ..Self::default() }
    }
}

fn parse_param(key: &str, text: &[u8]) -> Value {
    let mut value = serde_json::from_slice(text).unwrap_or_default();
    mend_param(key, &mut value);
    value
}

pub fn parse(input: &Bytes, max_depth: usize) -> Result<Incoming, RpcError> {
    let mut reader = Reader::new(input, max_depth)?;
    let mut argument_nodes = 0;
    if reader.kind()? != Kind::Array {
        let message = read_message(&mut reader, input, &mut argument_nodes)?;
        reader.finish()?;
        check_envelope_size(reader.node_count() - argument_nodes)?;
        return Ok(Incoming::One(message));
    }
    let mut messages = Vec::new();
    reader.items(|reader| {
        if messages.len() > MAX_IN_BATCH || reader.node_count() - argument_nodes > MAX_ENVELOPE_NODES {
            return reader.skip();
        }
        messages.push(read_message(reader, input, &mut argument_nodes)?);
        Ok(())
    })?;
    reader.finish()?;
    if !(1..=MAX_IN_BATCH).contains(&messages.len()) {
        return Err(RpcError::invalid_request(format!("A batch holds from 1 to {MAX_IN_BATCH} messages")));
    }
    check_envelope_size(reader.node_count() - argument_nodes)?;
    Ok(Incoming::Batch(messages))
}

fn check_envelope_size(node_count: usize) -> Result<(), RpcError> {
    if node_count > MAX_ENVELOPE_NODES {
        return Err(RpcError::invalid_request(format!(
            "A request holds at most {MAX_ENVELOPE_NODES} values and keys outside the arguments of tools"
        )));
    }
    Ok(())
}

/// What the members of a message have shown so far.
#[derive(Default)]
struct Shape {
    is_version_2: bool,
    has_method: bool,
    has_result_or_error: bool,
    problem: Option<&'static str>,
    argument_nodes: usize,
}

/// Adds the values and keys in a tool's arguments to `argument_nodes`.
fn read_message(reader: &mut Reader<'_>, input: &Bytes, argument_nodes: &mut usize) -> Result<Message, JsonError> {
    let mut request = Box::<Request>::default();
    if reader.kind()? != Kind::Object {
        reader.skip()?;
        return Ok(Message::Invalid(request, RpcError::invalid_request("A message is a JSON object")));
    }
    let mut shape = Shape::default();
    let nodes_before = reader.node_count();
    let ((), span) = reader
        .spanned(|reader| reader.members(|reader, key| read_member(reader, key, input, &mut request, &mut shape)))?;
    request.envelope_nodes = reader.node_count() - nodes_before;
    if request.method == Method::CallTool {
        request.envelope_nodes -= shape.argument_nodes;
        *argument_nodes += shape.argument_nodes;
        request.text = input.slice(span.clone());
    }
    let problem = match shape {
        Shape { problem: Some(problem), .. } => problem,
        Shape { is_version_2: false, .. } => "`jsonrpc` must be \"2.0\"",
        Shape { has_method: true, .. } => return Ok(Message::Request(request)),
        Shape { has_result_or_error: true, .. } => {
            return Ok(Message::Response { id: request.id, text: input.slice(span) });
        }
        Shape { .. } => "`method` must be a string",
    };
    Ok(Message::Invalid(request, RpcError::invalid_request(problem)))
}

fn read_member(
    reader: &mut Reader<'_>,
    key: &str,
    input: &Bytes,
    request: &mut Request,
    shape: &mut Shape,
) -> Result<(), JsonError> {
    match key {
        "jsonrpc" => shape.is_version_2 = reader.string()?.as_deref() == Some("2.0"),
        "id" => {
            let id = reader.raw()?;
            if id.starts_with('"') || id.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') {
                request.id = Some(input.slice_ref(id.as_bytes()));
            } else {
                shape.problem = Some("An `id` is a string or an integer");
            }
        }
        "method" => {
            if let Some(name) = reader.string()? {
                request.method = Method::parse(&name);
                shape.has_method = true;
            }
        }
        "params" => match reader.kind()? {
            Kind::Object => read_params(reader, input, request, shape)?,
            Kind::Null => reader.skip()?,
            _ => {
                if !is_empty_list(reader.raw()?) {
                    shape.problem = Some("`params` is an object");
                }
            }
        },
        _ => {
            shape.has_result_or_error |= key == "result" || key == "error";
            reader.skip()?;
        }
    }
    Ok(())
}

fn read_params(
    reader: &mut Reader<'_>,
    input: &Bytes,
    request: &mut Request,
    shape: &mut Shape,
) -> Result<(), JsonError> {
    reader.members(|reader, key| {
        match (key, reader.kind()?) {
            ("name", _) => request.name = reader.string()?.map(Cow::into_owned),
            ("arguments", Kind::Object) => {
                let nodes_before = reader.node_count();
                request.arguments = Arguments::read(reader, input)?;
                shape.argument_nodes = reader.node_count() - nodes_before;
            }
            ("arguments", kind) => {
                let text = reader.raw()?;
                request.has_malformed_arguments = kind != Kind::Null && !is_empty_list(text);
            }
            ("_meta", Kind::Object) => {
                let ((), span) = reader.spanned(|reader| read_meta(reader, input, &mut request.meta))?;
                request.meta.text = input.slice(span);
            }
            // The request is going to be refused.
            _ if request.others.len() > MAX_ENVELOPE_NODES => reader.skip()?,
            _ => request.others.push((key.to_owned(), input.slice_ref(reader.raw()?.as_bytes()))),
        }
        Ok(())
    })
}

fn read_meta(reader: &mut Reader<'_>, input: &Bytes, meta: &mut Meta) -> Result<(), JsonError> {
    reader.members(|reader, key| {
        match key {
            "io.modelcontextprotocol/protocolVersion" => {
                let stated = reader.string()?.unwrap_or_default();
                let is_modern = stated == Revision::MODERN.as_str();
                meta.version =
                    Some(if is_modern { StatedVersion::Modern } else { StatedVersion::Other(stated.into()) });
            }
            "io.modelcontextprotocol/clientCapabilities" => {
                let text = reader.raw()?;
                if text.starts_with('{') {
                    meta.capabilities = Some(input.slice_ref(text.as_bytes()));
                } else if is_empty_list(text) {
                    meta.capabilities = Some(Bytes::from_static(b"{}"));
                }
            }
            "io.modelcontextprotocol/logLevel" => {
                let rank = reader.string()?.as_deref().and_then(log_rank);
                meta.log_level = rank.map_or(LogLevel::Unknown, LogLevel::Rank);
            }
            "progressToken" => meta.has_progress_token = reader.raw()? != "null",
            "traceparent" => meta.traceparent = reader.string()?.map(Cow::into_owned),
            "tracestate" => meta.tracestate = reader.string()?.map(Cow::into_owned),
            _ => reader.skip()?,
        }
        Ok(())
    })
}
