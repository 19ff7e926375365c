//! Writing results and errors in the form that the caller's revision has.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, StatusCode};
use serde_json::Value;
use toolgate_core::json::JsonText;
use toolgate_core::tool::OutputForm;
use toolgate_core::{Caller, Content, Revision, ToolResult};

use super::blocks::{write_content, write_json_block, write_text_block};
use super::error::RpcError;
use super::payload::Payload;
use super::structured::Layout;
use crate::call::{Questions, ToolOutput};

const SERVER_INFO: &str = concat!(r#"{"name":"toolgate","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);
/// How long clients may keep a listing, and so how late they may see a change.
const MAX_TTL: Duration = Duration::from_secs(30);
/// Enough for a reply without much content.
const SMALL_CAPACITY: usize = 512;
/// Codex leaves out the blocks that follow a text which is much longer.
const MAX_TEXT_BEFORE_NOTES: usize = 8 * 1024;
const NO_ROOM_FOR_NOTES: &str =
    "The call itself succeeded, so do not repeat it. Its reply, above, has no place for the notes that follow it.";

/// A JSON-RPC response. Transports without statuses use only the payload.
#[derive(Debug)]
pub struct Answer {
    pub status: StatusCode,
    pub header: Option<(HeaderName, HeaderValue)>,
    pub payload: Payload,
}

impl Answer {
    pub fn error(id: Option<&Bytes>, error: RpcError) -> Self {
        let mut payload = begin_response(id, SMALL_CAPACITY);
        error.write(payload.raw(r#""error":"#));
        payload.raw("}");
        Self { status: error.0.status, header: error.0.header, payload }
    }
}

fn begin_response(id: Option<&Bytes>, capacity: usize) -> Payload {
    let mut payload = Payload::with_capacity(capacity);
    payload.raw(r#"{"jsonrpc":"2.0","#);
    if let Some(id) = id {
        payload.raw(r#""id":"#).raw(id).raw(",");
    }
    payload
}

#[derive(Clone, Copy)]
pub enum CacheScope {
    Public,
    Private,
}

impl CacheScope {
    /// A result that depends on the caller must be private, or a shared cache could show it to another.
    pub fn of_caller(caller: Option<&Caller>) -> Self {
        if caller.is_some() { Self::Private } else { Self::Public }
    }
}

/// A result object that is being written, member by member.
pub struct ResultWriter {
    payload: Payload,
    revision: Revision,
    has_members: bool,
    /// An object with at least one member.
    meta: Option<JsonText>,
}

impl ResultWriter {
    pub fn new(id: Option<&Bytes>, revision: Revision) -> Self {
        Self::in_response(id, revision, SMALL_CAPACITY)
    }

    fn in_response(id: Option<&Bytes>, revision: Revision, capacity: usize) -> Self {
        let mut payload = begin_response(id, capacity);
        payload.raw(r#""result":{"#);
        Self { payload, revision, has_members: false, meta: None }
    }

    /// Begins a member, whose value the caller then writes. `key` needs no escaping.
    pub fn member(&mut self, key: &str) -> &mut Payload {
        let opening = if self.has_members { ",\"" } else { "\"" };
        self.has_members = true;
        self.payload.raw(opening).raw(key).raw("\":")
    }

    pub fn with(mut self, key: &str, value: &Value) -> Self {
        self.member(key).value(value);
        self
    }

    /// A member that a source wrote. Its `_meta` is merged with the gateway's own.
    pub fn relayed_member(&mut self, key: &str, value: &JsonText) {
        if key == "_meta" {
            let has_members = value.is_object() && value.bytes().contains(&b':');
            self.meta = has_members.then(|| value.clone());
            return;
        }
        if self.has_members {
            self.payload.raw(",");
        }
        self.has_members = true;
        self.payload.string(key).raw(":").shared(value.bytes());
    }

    pub fn with_server_info(mut self) -> Self {
        self.member("serverInfo").raw(SERVER_INFO);
        self
    }

    pub fn cacheable_for(mut self, ttl: Duration, scope: CacheScope) -> Self {
        if self.revision.is_modern() {
            self.member("ttlMs").raw(itoa::Buffer::new().format(ttl.min(MAX_TTL).as_millis()));
            self.member("cacheScope").raw(match scope {
                CacheScope::Public => r#""public""#,
                CacheScope::Private => r#""private""#,
            });
        }
        self
    }

    pub fn complete(self) -> Answer {
        self.into_answer(r#""complete""#)
    }

    pub(super) fn into_answer(mut self, result_type: &str) -> Answer {
        self.write_last_members(result_type);
        self.payload.raw("}}");
        Answer { status: StatusCode::OK, header: None, payload: self.payload }
    }

    fn write_last_members(&mut self, result_type: &str) {
        let meta = self.meta.take();
        if self.revision.is_modern() {
            self.member("resultType").raw(result_type);
            let own = self.member("_meta").raw(r#"{"io.modelcontextprotocol/serverInfo":"#).raw(SERVER_INFO);
            match meta {
                // Without its opening brace.
                Some(meta) => own.raw(",").raw(&meta.bytes()[1..]),
                None => own.raw("}"),
            };
        } else if let Some(meta) = meta {
            self.member("_meta").raw(meta.bytes());
        }
    }

    fn write_tool_output(&mut self, output: &ToolOutput) {
        let result = &output.result;
        let revision = self.revision;
        let layout = Layout::of(output, revision.output_form());
        let blocks = self.member("content").raw("[");
        let mut separator = "";
        if !layout.is_structured()
            && let Some(json) = &result.structured
            && !is_in_text(json, result, revision)
        {
            write_json_block(blocks, json);
            separator = ",";
        }
        let (before, after) = result.content.split_at(usize::from(has_notes_after_long_text(result)));
        for content in after.iter().chain(before) {
            write_content(blocks.raw(separator), content, revision);
            separator = ",";
        }
        if layout == Layout::TextAsError {
            write_text_block(blocks.raw(separator), NO_ROOM_FOR_NOTES);
        }
        blocks.raw("]");
        if layout.is_structured()
            && let Some(json) = &result.structured
        {
            layout.write(self.member("structuredContent"), json, result);
        }
        let is_error = result.is_error || layout == Layout::TextAsError;
        self.member("isError").raw(if is_error { "true" } else { "false" });
        for (key, value) in &result.others {
            self.relayed_member(key, value);
        }
    }
}

/// The notes then go first. A file's name alone is not worth changing the order for.
fn has_notes_after_long_text(result: &ToolResult) -> bool {
    let [Content::Text(text), rest @ ..] = &result.content[..] else { return false };
    text.len() > MAX_TEXT_BEFORE_NOTES
        && result.structured.is_none()
        && rest.len() == result.notes().count()
        && !matches!(rest, [Content::UpstreamHeaders(headers)] if is_file_name(headers))
}

fn is_file_name(headers: &[(String, String)]) -> bool {
    matches!(headers, [(name, _)] if name == "content-disposition")
}

/// Whether the blocks say what `json` does, which an MCP server's need not.
fn is_in_text(json: &JsonText, result: &ToolResult, revision: Revision) -> bool {
    // The server has written its text for these cases, and does not expect a value to be withheld in any other.
    if result.is_error || revision.output_form() == OutputForm::Unstructured {
        return result.has_text();
    }
    result.content.iter().any(|content| match content {
        Content::Json(own) => own == json,
        Content::Text(text) => text.as_bytes() == json.bytes(),
        _ => false,
    })
}

pub fn tool_result(id: Option<&Bytes>, revision: Revision, output: &ToolOutput) -> Answer {
    // JSON is written once as text, where escapes make it longer, and once more unless it is large enough to be shared.
    let size = output.result.structured.as_ref().map_or(0, |json| json.bytes().len());
    let copied = if size < Payload::MIN_SHARED_BYTES { size } else { 0 };
    let mut writer = ResultWriter::in_response(id, revision, SMALL_CAPACITY + size + size / 3 + copied);
    writer.write_tool_output(output);
    writer.complete()
}

/// The result object alone, as a modern client gets it.
pub fn tool_result_text(output: &ToolOutput) -> String {
    let mut writer =
        ResultWriter { payload: Payload::default(), revision: Revision::MODERN, has_members: false, meta: None };
    writer.payload.raw("{");
    writer.write_tool_output(output);
    writer.write_last_members(r#""complete""#);
    writer.payload.raw("}");
    String::from_utf8_lossy(&writer.payload.into_vec()).into_owned()
}

/// For a modern client, which answers by sending its request again.
pub fn input_required(id: Option<&Bytes>, revision: Revision, questions: Questions) -> Answer {
    let mut writer = ResultWriter::new(id, revision);
    if !questions.requests.is_null() {
        writer.member("inputRequests").value(&questions.requests);
    }
    if let Some(state) = &questions.state {
        writer.member("requestState").string(state);
    }
    writer.into_answer(r#""input_required""#)
}
