//! Turning what the API actually sent into a result. The content that the spec promised plays no part.

use encoding_rs::UTF_8;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde::de::IgnoredAny;
use toolgate_core::settings::Period;
use toolgate_core::{Content, ToolResult};
use toolgate_upstream::content::{content_of, decode, failure, looks_like_text, status_line};
use toolgate_upstream::media::MediaKind;
use toolgate_upstream::reply_headers::{self, WantedHeaders};
use toolgate_upstream::{Reply, media};

use crate::file_name::file_name;
use crate::redirect::Redirect;

pub(crate) fn to_result(reply: &Reply, redirect: Option<Redirect>, wanted: WantedHeaders<'_>) -> ToolResult {
    let status = reply.status;
    let mut result = match (redirect, reply.cut_after) {
        (Some(redirect), _) => redirected(reply, redirect),
        (None, Some(timeout)) => cut_stream(reply, timeout),
        (None, None) if status.is_success() || status == StatusCode::NOT_MODIFIED => success(reply),
        (None, None) => failure(reply, status_line(status)),
    };
    let headers = reply_headers::shown(reply, wanted);
    if !headers.is_empty() {
        result.content.push(Content::UpstreamHeaders(headers));
    }
    result.upstream_status = Some(status.as_u16());
    result
}

fn success(reply: &Reply) -> ToolResult {
    let content = match content_of(reply) {
        Some(Content::Json(json)) => return ToolResult::json(json),
        Some(content) => return download(content, reply),
        None => Content::Note(format!("{}: the reply has no content.", status_line(reply.status))),
    };
    ToolResult { content: vec![content], ..ToolResult::default() }
}

/// Only a resource has a place for a file's name, so for any other block the name follows it.
fn download(content: Content, reply: &Reply) -> ToolResult {
    let content = match (content, file_name(&reply.headers)) {
        (content, None) => vec![content],
        (Content::Resource(media), Some(name)) => vec![Content::File { name, media }],
        (content, Some(name)) => {
            vec![content, Content::UpstreamHeaders(vec![("content-disposition".into(), format!("filename={name:?}"))])]
        }
    };
    ToolResult { content, ..ToolResult::default() }
}

fn redirected(reply: &Reply, redirect: Redirect) -> ToolResult {
    let explanation = format!("{}. {}", status_line(reply.status), redirect.explain());
    if !redirect.is_success() {
        return failure(reply, explanation);
    }
    let has_whole_body = !reply.body.is_empty() && reply.cut_after.is_none();
    let mut result = if has_whole_body { success(reply) } else { ToolResult::default() };
    result.content.push(Content::Note(explanation));
    result
}

/// What arrived of a stream is only ever text, and an error, or it would pass for the whole.
fn cut_stream(reply: &Reply, timeout: Period) -> ToolResult {
    let status = status_line(reply.status);
    let incomplete = format!("The reply is incomplete: the API had not ended it at the timeout of {timeout}.");
    if reply.status.is_success() && reply.body.is_empty() {
        let note = Content::Note(format!("{status}. {incomplete} Nothing arrived until then."));
        return ToolResult { content: vec![note], is_error: true, ..ToolResult::default() };
    }
    if reply.status.is_success()
        && let Some(text) = readable_start(reply)
    {
        let note = format!("{incomplete} This is what arrived until then, and its last line may be cut off.");
        return ToolResult {
            content: vec![Content::Text(text), Content::Note(note)],
            is_error: true,
            ..ToolResult::default()
        };
    }
    let advice = if reply.status.is_success() { " The API did accept the request." } else { "" };
    failure(reply, format!("{status}. {incomplete}{advice} Only its start arrived."))
}

/// Returns `None` for the start of a file or of a single JSON document, which is of no use without the rest.
fn readable_start(reply: &Reply) -> Option<String> {
    let stated_type = reply.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let kind = stated_type.map(media::kind_of);
    let encoding = stated_type.and_then(media::charset).unwrap_or(UTF_8);
    // The cut may have split a character.
    let body = match str::from_utf8(&reply.body) {
        Err(error) if encoding == UTF_8 && error.error_len().is_none() => &reply.body[..error.valid_up_to()],
        _ => &reply.body[..],
    };
    let is_readable = match kind {
        Some(MediaKind::Text | MediaKind::Form) => true,
        // Kubernetes and Docker stream one document after another under this type.
        Some(MediaKind::Json) => !ends_in_first_document(body),
        _ => looks_like_text(body) && !ends_in_first_document(body),
    };
    is_readable.then(|| decode(body, encoding))
}

fn ends_in_first_document(body: &[u8]) -> bool {
    let first = serde_json::Deserializer::from_slice(body).into_iter::<IgnoredAny>().next();
    first.is_some_and(|outcome| outcome.is_err_and(|error| error.is_eof()))
}
