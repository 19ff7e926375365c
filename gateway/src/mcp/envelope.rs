//! Reading a JSON-RPC message in one pass. Only what every call needs is picked out; the rest stays text.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use serde_json::Value;
use toolgate_core::json::{JsonError, Kind, Reader};
use toolgate_core::requester::{Progress, log_rank};
use toolgate_core::{Arguments, Revision};

use super::RpcError;

const MOST_IN_BATCH: usize = 100;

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
    /// A client's answer to a request of the server: its id, and all its text.
    Response(Option<Bytes>, Bytes),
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

#[derive(Default)]
pub struct Request {
    /// As JSON text, to be echoed unchanged.
    pub id: Option<Bytes>,
    pub method: Method,
    pub name: Option<String>,
    pub arguments: Arguments,
    pub has_malformed_arguments: bool,
    /// The call came inside another, so its arguments are not mirrored in headers.
    pub is_wrapped: bool,
    /// That other call is one that clients approve as only reading.
    pub must_only_read: bool,
    pub meta: Meta,
    pub progress: OnceLock<Arc<Progress>>,
    /// The other members of `params`, as JSON text.
    others: Vec<(String, Bytes)>,
}

#[derive(Default)]
pub struct Meta {
    /// The error holds a version that is not the modern one.
    pub version: Option<Result<Revision, String>>,
    /// An object, as JSON text.
    pub capabilities: Option<Bytes>,
    /// As by [`log_rank`]; the inner `None` where it is not a level.
    pub log_rank: Option<Option<usize>>,
    pub traceparent: Option<String>,
    pub tracestate: Option<String>,
    text: Bytes,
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
        serde_json::from_slice(self.raw_param(key)).unwrap_or_default()
    }

    pub fn raw_param(&self, key: &str) -> &[u8] {
        self.others.iter().find(|(own, _)| own == key).map_or(b"null", |(_, text)| text)
    }

    pub fn params(&self) -> serde_json::Map<String, Value> {
        self.others.iter().map(|(key, text)| (key.clone(), serde_json::from_slice(text).unwrap_or_default())).collect()
    }

    pub fn set_param(&mut self, key: &str, value: &Value) {
        self.others.retain(|(own, _)| own != key);
        self.others.push((key.to_owned(), value.to_string().into()));
    }
}

pub fn parse(input: &Bytes, max_depth: usize) -> Result<Incoming, RpcError> {
    let mut reader = Reader::new(input, max_depth)?;
    if reader.kind()? != Kind::Array {
        let message = read_message(&mut reader, input)?;
        return Ok(reader.finish().map(|()| Incoming::One(message))?);
    }
    let mut messages = Vec::new();
    reader.items(|reader| match messages.len() > MOST_IN_BATCH {
        true => reader.skip(),
        false => read_message(reader, input).map(|message| messages.push(message)),
    })?;
    reader.finish()?;
    match (1..=MOST_IN_BATCH).contains(&messages.len()) {
        true => Ok(Incoming::Batch(messages)),
        false => Err(RpcError::invalid_request(format!("A batch holds from 1 to {MOST_IN_BATCH} messages"))),
    }
}

fn read_message(reader: &mut Reader<'_>, input: &Bytes) -> Result<Message, JsonError> {
    if reader.kind()? != Kind::Object {
        return reader
            .skip()
            .map(|()| Message::Invalid(Box::default(), RpcError::invalid_request("A message is a JSON object")));
    }
    let mut request = Box::<Request>::default();
    let (mut is_version_2, mut has_method, mut is_response, mut fault) = (false, false, false, None);
    let member = |reader: &mut Reader<'_>, key: &str| {
        match key {
            "jsonrpc" => is_version_2 = reader.string()?.as_deref() == Some("2.0"),
            "id" => match reader.raw()? {
                id if id.starts_with('"') || id.bytes().all(|it| it.is_ascii_digit() || it == b'-') => {
                    request.id = Some(input.slice_ref(id.as_bytes()));
                }
                _ => fault = Some("An `id` is a string or an integer"),
            },
            "method" => has_method = reader.string()?.map(|name| request.method = Method::parse(&name)).is_some(),
            "params" if reader.kind()? == Kind::Object => read_params(reader, input, &mut request)?,
            "params" if reader.kind()? != Kind::Null => {
                fault = reader.skip().map(|()| Some("`params` is an object"))?
            }
            _ => {
                is_response |= key == "result" || key == "error";
                reader.skip()?;
            }
        }
        Ok(())
    };
    let ((), span) = reader.spanned(|reader| reader.members(member))?;
    let fault = fault.or((!is_version_2).then_some("`jsonrpc` must be \"2.0\""));
    Ok(match (fault, has_method, is_response) {
        (Some(fault), ..) => Message::Invalid(request, RpcError::invalid_request(fault)),
        (None, true, _) => Message::Request(request),
        (None, false, true) => Message::Response(request.id, input.slice(span)),
        (None, false, false) => Message::Invalid(request, RpcError::invalid_request("`method` must be a string")),
    })
}

fn read_params(reader: &mut Reader<'_>, input: &Bytes, request: &mut Request) -> Result<(), JsonError> {
    reader.members(|reader, key| {
        match (key, reader.kind()?) {
            ("name", _) => request.name = reader.string()?.map(Cow::into_owned),
            ("arguments", Kind::Object) => request.arguments = Arguments::read(reader, input)?,
            ("arguments", kind) => request.has_malformed_arguments = reader.skip().map(|()| kind != Kind::Null)?,
            ("_meta", Kind::Object) => {
                request.meta.text =
                    input.slice(reader.spanned(|reader| read_meta(reader, input, &mut request.meta))?.1);
            }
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
                meta.version =
                    Some(if stated == Revision::MODERN.as_str() { Ok(Revision::MODERN) } else { Err(stated.into()) });
            }
            "io.modelcontextprotocol/clientCapabilities" => {
                meta.capabilities =
                    Some(reader.raw()?).filter(|it| it.starts_with('{')).map(|it| input.slice_ref(it.as_bytes()));
            }
            "io.modelcontextprotocol/logLevel" => meta.log_rank = Some(reader.string()?.as_deref().and_then(log_rank)),
            "traceparent" => meta.traceparent = reader.string()?.map(Cow::into_owned),
            "tracestate" => meta.tracestate = reader.string()?.map(Cow::into_owned),
            _ => reader.skip()?,
        }
        Ok(())
    })
}
