//! Turning what the API actually sent into a result. What the spec promised plays no part.

use std::borrow::Cow;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use toolgate_core::json::JsonText;
use toolgate_core::result::Media;
use toolgate_core::{Content, ToolResult};
use toolgate_upstream::media::MediaKind;
use toolgate_upstream::{Reply, media};

/// A header with one of these words in its name is taken to be about paging.
const PAGING_WORDS: [&str; 12] = [
    "page",
    "pages",
    "pagination",
    "paging",
    "cursor",
    "total",
    "continuation",
    "next",
    "prev",
    "offset",
    "count",
    "hasmore",
];

/// Response headers that matter only to some calls.
#[derive(Clone, Copy)]
pub(crate) struct WantedHeaders {
    pub etag: bool,
    /// The headers that describe the content, which are all that a HEAD request gets.
    pub content_metadata: bool,
}

pub(crate) fn to_result(reply: &Reply, wanted: WantedHeaders) -> ToolResult {
    let status = reply.status;
    // These two redirects say that all went well. Any other left the request undone.
    let is_success = status.is_success() || matches!(status, StatusCode::SEE_OTHER | StatusCode::NOT_MODIFIED);
    let mut result = if is_success { success(reply) } else { failure(reply) };
    let mut headers = Vec::new();
    for (name, value) in &reply.headers {
        if is_shown(name.as_str(), wanted) {
            headers.push((name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()));
        }
    }
    if !headers.is_empty() {
        result.content.push(Content::UpstreamHeaders(headers));
    }
    result.upstream_status = Some(status.as_u16());
    result
}

fn success(reply: &Reply) -> ToolResult {
    let content = match content_of(reply) {
        Some(Content::Json(json)) => return ToolResult::json(json),
        Some(content) => content,
        None => Content::Note(format!("{}: the reply has no content.", status_line(reply.status))),
    };
    ToolResult { content: vec![content], ..ToolResult::default() }
}

fn failure(reply: &Reply) -> ToolResult {
    let content = content_of(reply);
    let body = match &content {
        Some(Content::Json(json)) => Cow::from(json.as_str()),
        Some(Content::Text(text)) => text.into(),
        Some(_) if looks_like_text(&reply.body) => String::from_utf8_lossy(&reply.body),
        Some(_) => format!("({} bytes that are not text)", reply.body.len()).into(),
        None => "".into(),
    };
    let mut heading = status_line(reply.status);
    if reply.status.is_redirection() {
        heading.push_str(". The gateway did not follow this redirect.");
    }
    let error = Content::UpstreamError { heading, body: body.trim_end().to_owned() };
    ToolResult { content: vec![error], is_error: true, ..ToolResult::default() }
}

fn status_line(status: StatusCode) -> String {
    match status.canonical_reason() {
        Some(reason) => format!("HTTP {} {reason}", status.as_u16()),
        None => format!("HTTP {}", status.as_u16()),
    }
}

/// Whether the response header with this name is passed on to the model.
fn is_shown(name: &str, wanted: WantedHeaders) -> bool {
    match name {
        "date" | "server" | "connection" => false,
        "link" | "location" | "retry-after" | "content-range" | "operation-location" | "x-limit" | "x-has-more" => true,
        "etag" => wanted.etag || wanted.content_metadata,
        "content-type" | "content-length" | "last-modified" | "allow" => wanted.content_metadata,
        _ => name.split(['-', '_']).any(|word| PAGING_WORDS.contains(&word) || word.starts_with("totalp")),
    }
}

fn content_of(reply: &Reply) -> Option<Content> {
    let body = &reply.body;
    if body.is_empty() {
        return None;
    }
    let stated_type = reply.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let media_type = stated_type.unwrap_or("application/octet-stream");
    let kind = media::kind_of(media_type);
    let charset = media::charset(media_type);
    let encoding = charset.unwrap_or(UTF_8);
    if (kind == MediaKind::Json || stated_type.is_none())
        && let Some(json) = as_json(body, encoding)
    {
        return Some(Content::Json(json));
    }
    let as_media = || Media { media_type: media::essence(media_type), data: body.clone() };
    Some(match kind {
        MediaKind::Image => Content::Image(as_media()),
        MediaKind::Audio => Content::Audio(as_media()),
        MediaKind::Json | MediaKind::Form | MediaKind::Text => Content::Text(decode(body, encoding)),
        // Frameworks add a charset to any type, so bytes count as text only if they also look like it.
        _ if (stated_type.is_none() || charset.is_some()) && looks_like_text(body) => {
            Content::Text(decode(body, encoding))
        }
        MediaKind::Multipart | MediaKind::Bytes => Content::Resource(as_media()),
    })
}

fn as_json(body: &Bytes, encoding: &'static Encoding) -> Option<JsonText> {
    // Nearly every reply is valid UTF-8 already, and is then not copied.
    if encoding == UTF_8
        && let Some(json) = JsonText::check(body)
    {
        return Some(json);
    }
    JsonText::check(&Bytes::from(decode(body, encoding)))
}

fn decode(body: &[u8], encoding: &'static Encoding) -> String {
    let (text, ..) = encoding.decode(body);
    text.into_owned()
}

fn looks_like_text(body: &[u8]) -> bool {
    !body.contains(&0) && std::str::from_utf8(body).is_ok()
}
