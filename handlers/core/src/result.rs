//! What a call gives back, before it is written for one revision of the protocol.

use std::borrow::Cow;

use bytes::Bytes;
use serde_json::Value;

use crate::json::JsonText;
use crate::source_task::SourceTask;

/// The member of structured content that repeats the notes, since some clients give a model no text beside it.
pub const NOTES_KEY: &str = "_notes";
/// Takes the place of [`NOTES_KEY`] in a value that has such a member of its own, and must stay structured.
pub const SPARE_NOTES_KEY: &str = "_gateway_notes";

#[derive(Clone, Debug, Default)]
pub struct ToolResult {
    pub content: Vec<Content>,
    pub structured: Option<JsonText>,
    pub is_error: bool,
    /// The HTTP status of the upstream's reply, for the audit log.
    pub upstream_status: Option<u16>,
    /// Further members of the result, such as `_meta`.
    pub others: Vec<(String, JsonText)>,
}

#[derive(Clone, Debug)]
pub enum Content {
    Text(String),
    /// A text block that holds JSON.
    Json(JsonText),
    /// It is sent as a resource unless its first bytes are those of a PNG, JPEG, GIF or WebP.
    Image(Media),
    Audio(Media),
    /// Any other bytes, as an embedded resource.
    Resource(Media),
    /// An embedded resource that has a file name.
    File {
        name: String,
        media: Media,
    },
    /// A whole content block, as another MCP server wrote it.
    Block(JsonText),
    /// Text of the gateway's own, which holds nothing of the upstream's content but the message of an error.
    Note(String),
    /// One text block about an upstream's error: a line of the gateway's own, such as the status, and what it sent.
    UpstreamError {
        heading: String,
        body: String,
    },
    /// One text block with the name and the value of some headers of an upstream's reply.
    UpstreamHeaders(Vec<(String, String)>),
}

/// The text of a [`Content::UpstreamHeaders`].
pub fn upstream_headers_text(headers: &[(String, String)]) -> String {
    let mut text = "Response headers:".to_owned();
    for (name, value) in headers {
        text.extend(["\n", name, ": ", value]);
    }
    text
}

/// The text of a [`Content::UpstreamError`].
pub fn upstream_error_text(heading: &str, body: &str) -> String {
    if body.is_empty() { heading.to_owned() } else { format!("{heading}\n{body}") }
}

#[derive(Clone, Debug)]
pub struct Media {
    pub media_type: String,
    pub data: Bytes,
}

impl ToolResult {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Content::Text(text.into())], ..Self::default() }
    }

    /// Structured content, with the same JSON as text.
    pub fn json(json: impl Into<JsonText>) -> Self {
        let json = json.into();
        Self { content: vec![Content::Json(json.clone())], structured: Some(json), ..Self::default() }
    }

    /// Whether it has a text block besides the gateway's own notes.
    pub fn has_text(&self) -> bool {
        self.content.iter().any(|content| match content {
            Content::Text(_) | Content::Json(_) | Content::UpstreamError { .. } => true,
            Content::Block(block) => block.members().is_some_and(|members| members.contains_key("text")),
            _ => false,
        })
    }

    /// The text of each block that the gateway has added to the source's content.
    pub fn notes(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.content.iter().filter_map(|content| match content {
            Content::Note(text) => Some(text.into()),
            Content::UpstreamHeaders(headers) => Some(upstream_headers_text(headers).into()),
            _ => None,
        })
    }

    /// A failure that the model can read and act on.
    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }
}

/// An answer that is not a result.
#[derive(Clone, Debug)]
pub enum Interruption {
    /// The request is to be sent again with answers. The gateway seals `state` to the caller on its way out.
    InputRequired { requests: Value, state: Option<String> },
    /// The call goes on at the source. This is only for a client that has declared tasks.
    Task(Box<SourceTask>),
    /// A JSON-RPC error.
    Protocol { code: i64, message: String, data: Option<Value> },
}
