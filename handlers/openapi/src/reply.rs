//! From what the API actually sent to a result. What the spec promised plays no part.

use std::borrow::Cow;

use bytes::Bytes;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use toolgate_core::json::JsonText;
use toolgate_core::result::Media;
use toolgate_core::{Content, ToolResult};
use toolgate_upstream::media::MediaKind;
use toolgate_upstream::{Reply, media};

/// Headers that matter only to some calls.
#[derive(Clone, Copy, Default)]
pub(super) struct Wanted {
    pub etag: bool,
    /// Those that describe the content, which are all that a HEAD request gets.
    pub description: bool,
}

pub(super) fn to_result(reply: &Reply, wanted: Wanted) -> ToolResult {
    let status = reply.status;
    // These two say that all went well. Any other redirect left the request undone.
    let is_success = status.is_success() || matches!(status, StatusCode::SEE_OTHER | StatusCode::NOT_MODIFIED);
    let opening = || format!("HTTP {} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
    let mut result = match (content_of(reply), is_success) {
        (None, true) => {
            let note = Content::Note(format!("{}: the reply has no content.", opening().trim_end()));
            ToolResult { content: vec![note], ..ToolResult::default() }
        }
        (Some(Content::Json(json)), true) => ToolResult::json(json),
        (Some(content), true) => ToolResult { content: vec![content], ..ToolResult::default() },
        (content, false) => {
            let note = if status.is_redirection() { ". The gateway did not follow this redirect." } else { "" };
            let body = match &content {
                Some(Content::Json(json)) => Cow::from(json.as_str()),
                Some(Content::Text(text)) => text.into(),
                Some(_) if looks_like_text(&reply.body) => String::from_utf8_lossy(&reply.body),
                Some(_) => format!("({} bytes that are not text)", reply.body.len()).into(),
                None => "".into(),
            };
            let heading = format!("{}{note}", opening().trim_end());
            let content = vec![Content::UpstreamError { heading, body: body.trim_end().to_owned() }];
            ToolResult { content, is_error: true, ..ToolResult::default() }
        }
    };
    let mut headers = String::new();
    for (name, value) in reply.headers.iter().filter(|(name, _)| matters(name.as_str(), wanted)) {
        headers += &format!("\n{name}: {}", String::from_utf8_lossy(value.as_bytes()));
    }
    if !headers.is_empty() {
        result.content.push(Content::Note(format!("Response headers:{headers}")));
    }
    result.upstream_status = Some(status.as_u16());
    result
}

fn matters(name: &str, wanted: Wanted) -> bool {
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
    match name {
        "date" | "server" | "connection" => false,
        "link" | "location" | "retry-after" | "content-range" | "operation-location" | "x-limit" | "x-has-more" => true,
        "etag" => wanted.etag || wanted.description,
        "content-type" | "content-length" | "last-modified" | "allow" => wanted.description,
        _ => name.split(['-', '_']).any(|word| PAGING_WORDS.contains(&word) || word.starts_with("totalp")),
    }
}

fn looks_like_text(body: &[u8]) -> bool {
    !body.contains(&0) && std::str::from_utf8(body).is_ok()
}

fn content_of(reply: &Reply) -> Option<Content> {
    if reply.body.is_empty() {
        return None;
    }
    let stated = reply.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let media_type = stated.unwrap_or("application/octet-stream");
    let (kind, charset) = (media::kind_of(media_type), media::charset(media_type));
    let decoded = || charset.unwrap_or(encoding_rs::UTF_8).decode(&reply.body).0;
    let media = || Media { media_type: media::essence(media_type), data: reply.body.clone() };
    if kind == MediaKind::Json || stated.is_none() {
        let as_it_is = || JsonText::check(&reply.body).filter(|_| charset.is_none_or(|it| it == encoding_rs::UTF_8));
        if let Some(json) = as_it_is().or_else(|| JsonText::check(&Bytes::from(decoded().into_owned()))) {
            return Some(Content::Json(json));
        }
    }
    // Frameworks add a charset to any type, so bytes count as text only if they also look like it.
    Some(match kind {
        MediaKind::Image => Content::Image(media()),
        MediaKind::Audio => Content::Audio(media()),
        MediaKind::Json | MediaKind::Form | MediaKind::Text => Content::Text(decoded().into_owned()),
        _ if (stated.is_none() || charset.is_some()) && looks_like_text(&reply.body) => {
            Content::Text(decoded().into_owned())
        }
        MediaKind::Multipart | MediaKind::Bytes => Content::Resource(media()),
    })
}
