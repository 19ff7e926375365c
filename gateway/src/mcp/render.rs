//! Writing results and errors in the form that the caller's revision has.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderName, HeaderValue, StatusCode};
use serde_json::Value;
use toolgate_core::json::JsonText;
use toolgate_core::result::Media;
use toolgate_core::tool::OutputForm;
use toolgate_core::{Content, Revision, ToolResult};

use super::{Payload, RpcError};

pub const SERVER_INFO: &str = concat!(r#"{"name":"toolgate","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);
/// How long clients may keep a listing, and so how late they may see a change.
const TTL: Duration = Duration::from_secs(30);

/// A JSON-RPC response. Transports without statuses use only the payload.
#[derive(Debug)]
pub struct Answer {
    pub status: StatusCode,
    pub header: Option<(HeaderName, HeaderValue)>,
    pub payload: Payload,
}

impl Answer {
    pub fn error(id: Option<&Bytes>, error: RpcError) -> Self {
        let error = *error.0;
        let mut payload = begin(id, 256);
        payload.raw(r#""error":{"code":"#).raw(error.code.to_string()).raw(r#","message":"#).string(&error.message);
        if let Some(data) = &error.data {
            payload.raw(r#","data":"#).value(data);
        }
        payload.raw("}}");
        Self { status: error.status, header: error.header, payload }
    }
}

fn begin(id: Option<&Bytes>, capacity: usize) -> Payload {
    let mut payload = Payload::with_capacity(capacity);
    payload.raw(r#"{"jsonrpc":"2.0","#);
    if let Some(id) = id {
        payload.raw(r#""id":"#).raw(id).raw(",");
    }
    payload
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
        Self::with_capacity(id, revision, 512)
    }

    fn with_capacity(id: Option<&Bytes>, revision: Revision, capacity: usize) -> Self {
        let mut payload = begin(id, capacity);
        payload.raw(r#""result":{"#);
        Self { payload, revision, has_members: false, meta: None }
    }

    /// Begins a member, whose value the caller then writes. `key` needs no escaping.
    pub fn member(&mut self, key: &str) -> &mut Payload {
        let separator = if std::mem::replace(&mut self.has_members, true) { ",\"" } else { "\"" };
        self.payload.raw(separator).raw(key).raw("\":")
    }

    pub fn with(mut self, key: &str, value: &Value) -> Self {
        self.member(key).value(value);
        self
    }

    /// A member that the gateway has no name for.
    pub fn relayed_member(&mut self, key: &str, value: &JsonText) {
        if key == "_meta" {
            self.meta = Some(value.clone()).filter(|meta| meta.is_object() && meta.bytes().contains(&b':'));
        } else {
            let separator = if std::mem::replace(&mut self.has_members, true) { "," } else { "" };
            self.payload.raw(separator).string(key).raw(":").shared(value.bytes());
        }
    }

    pub fn with_server_info(mut self) -> Self {
        self.member("serverInfo").raw(SERVER_INFO);
        self
    }

    /// A result that depends on the caller must be `private`, or a shared cache could show it to another.
    pub fn cacheable(self, is_private: bool) -> Self {
        self.cacheable_for(TTL, is_private)
    }

    pub fn cacheable_for(mut self, ttl: Duration, is_private: bool) -> Self {
        if self.revision.is_modern() {
            self.member("ttlMs").raw(itoa::Buffer::new().format(ttl.min(TTL).as_millis()));
            self.member("cacheScope").raw(if is_private { r#""private""# } else { r#""public""# });
        }
        self
    }

    pub fn complete(self) -> Answer {
        self.finish(r#""complete""#)
    }

    pub fn input_required(self) -> Answer {
        self.finish(r#""input_required""#)
    }

    fn finish(mut self, result_type: &str) -> Answer {
        let meta = self.meta.take();
        if self.revision.is_modern() {
            self.member("resultType").raw(result_type);
            let own = self.member("_meta").raw(r#"{"io.modelcontextprotocol/serverInfo":"#).raw(SERVER_INFO);
            match meta {
                Some(meta) => own.raw(",").raw(&meta.bytes()[1..]),
                None => own.raw("}"),
            };
        } else if let Some(meta) = meta {
            self.member("_meta").raw(meta.bytes());
        }
        self.payload.raw("}}");
        Answer { status: StatusCode::OK, header: None, payload: self.payload }
    }

    /// `wraps` where the tool's `outputSchema` is that of `{"result": ...}` for revisions that need an object.
    pub fn tool_result(id: Option<&Bytes>, revision: Revision, result: &ToolResult, wraps: bool) -> Answer {
        let size = result.structured.as_ref().map_or(0, |json| json.bytes().len());
        let mut writer = Self::with_capacity(
            id,
            revision,
            512 + size + size / 3 + if size < Payload::SHARED_FROM { size } else { 0 },
        );
        let payload = writer.member("content").raw("[");
        // An MCP server need not repeat its structured content as text, which is all that these clients get.
        let is_lost = revision.output_form() == OutputForm::Unstructured && !result.has_text();
        let as_text = result.structured.as_ref().filter(|_| is_lost).cloned().map(Content::Json);
        for (position, content) in as_text.iter().chain(&result.content).enumerate() {
            write_content(payload.raw(if position == 0 { "" } else { "," }), content, revision);
        }
        payload.raw("]");
        match (result.structured.as_ref().filter(|_| !result.is_error), revision.output_form()) {
            (None, _) | (_, OutputForm::Unstructured) => {}
            (Some(json), OutputForm::Object) if wraps || !json.is_object() => {
                writer.member("structuredContent").raw(r#"{"result":"#).shared(json.bytes()).raw("}");
            }
            (Some(json), _) => _ = writer.member("structuredContent").shared(json.bytes()),
        }
        writer.member("isError").raw(if result.is_error { "true" } else { "false" });
        result.others.iter().for_each(|(key, value)| writer.relayed_member(key, value));
        writer.complete()
    }
}

fn write_content(payload: &mut Payload, content: &Content, revision: Revision) {
    fn media<'a>(payload: &'a mut Payload, opening: &str, key: &str, media: &Media) -> &'a mut Payload {
        payload.raw(opening).raw(r#","mimeType":"#).string(&media.media_type).raw(",\"").raw(key).raw("\":\"");
        payload.shared(&BASE64_STANDARD.encode(&media.data).into()).raw("\"}")
    }
    match content {
        Content::Block(block) => {
            let as_words = || downgraded(&serde_json::from_slice(block.bytes()).ok()?, revision);
            match (revision < Revision::V2025_06_18).then(as_words).flatten() {
                Some(text) => payload.raw(r#"{"type":"text","text":"#).string(&text).raw("}"),
                None => payload.shared(block.bytes()),
            }
        }
        Content::Text(text) | Content::Note(text) => payload.raw(r#"{"type":"text","text":"#).string(text).raw("}"),
        Content::UpstreamError { heading, body } => payload
            .raw(r#"{"type":"text","text":"#)
            .string(&toolgate_core::result::upstream_error_text(heading, body))
            .raw("}"),
        Content::Json(json) => payload.raw(r#"{"type":"text","text":"#).quoted(json).raw("}"),
        Content::Image(image) => media(payload, r#"{"type":"image""#, "data", image),
        Content::Audio(audio) if revision > Revision::V2024_11_05 => {
            media(payload, r#"{"type":"audio""#, "data", audio)
        }
        // The upstream's own URL would give an internal address away.
        Content::Audio(bytes) | Content::Resource(bytes) => {
            media(payload, r#"{"type":"resource","resource":{"uri":"toolgate://reply""#, "blob", bytes).raw("}")
        }
    };
}

/// Words for a block of a kind that `revision` does not have.
pub fn downgraded(block: &Value, revision: Revision) -> Option<String> {
    let text = |key: &str| block[key].as_str().unwrap_or_default();
    match text("type") {
        "resource_link" if revision < Revision::V2025_06_18 => {
            Some(format!("Resource {}: {}", text("name"), text("uri")))
        }
        "audio" if revision == Revision::V2024_11_05 => {
            Some(format!("(audio of type {}, which this client cannot take)", text("mimeType")))
        }
        _ => None,
    }
}
