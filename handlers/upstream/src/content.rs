//! Reading the body of a reply as the content of a result.

use std::borrow::Cow;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use toolgate_core::json::JsonText;
use toolgate_core::result::Media;
use toolgate_core::{Content, ToolResult, image};

use crate::media::{self, MediaKind};
use crate::message::Reply;

/// An error result that has the body under `heading`.
pub fn failure(reply: &Reply, heading: String) -> ToolResult {
    let content = content_of(reply);
    let body = match &content {
        Some(Content::Json(json)) => Cow::from(json.as_str()),
        Some(Content::Text(text)) => text.into(),
        Some(_) if looks_like_text(&reply.body) => String::from_utf8_lossy(&reply.body),
        Some(_) => format!("({} bytes that are not text)", reply.body.len()).into(),
        None => "".into(),
    };
    let error = Content::UpstreamError { heading, body: body.trim_end().to_owned() };
    ToolResult { content: vec![error], is_error: true, ..ToolResult::default() }
}

pub fn status_line(status: StatusCode) -> String {
    match status.canonical_reason() {
        Some(reason) => format!("HTTP {} {reason}", status.as_u16()),
        None => format!("HTTP {}", status.as_u16()),
    }
}

pub fn content_of(reply: &Reply) -> Option<Content> {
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
    // Storage services label every file alike, or by its extension.
    if let Some(media_type) = image::type_of(body)
        && (kind != MediaKind::Text || !looks_like_text(body))
    {
        return Some(Content::Image(Media { media_type: media_type.to_owned(), data: body.clone() }));
    }
    Some(match kind {
        MediaKind::Audio => Content::Audio(as_media()),
        MediaKind::Json | MediaKind::Form | MediaKind::Text => Content::Text(decode(body, encoding)),
        // Frameworks add a charset to any type, so bytes count as text only if they also look like it.
        _ if (stated_type.is_none() || charset.is_some()) && looks_like_text(body) => {
            Content::Text(decode(body, encoding))
        }
        MediaKind::Image | MediaKind::Multipart | MediaKind::Bytes => Content::Resource(as_media()),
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

pub fn decode(body: &[u8], encoding: &'static Encoding) -> String {
    let (text, ..) = encoding.decode(body);
    text.into_owned()
}

pub fn looks_like_text(body: &[u8]) -> bool {
    !body.contains(&0) && std::str::from_utf8(body).is_ok()
}
