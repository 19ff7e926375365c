//! Writing content blocks in the form that the caller's revision has, and that a model takes.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use toolgate_core::json::JsonText;
use toolgate_core::result::{Media, upstream_error_text, upstream_headers_text};
use toolgate_core::{Content, Revision, image};

use super::payload::Payload;

/// The upstream's own URL would give an internal address away.
const REPLY_URI: &str = "toolgate://reply";
/// Everything but RFC 3986's unreserved characters.
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn write_content(payload: &mut Payload, content: &Content, revision: Revision) {
    match content {
        Content::Text(text) | Content::Note(text) => write_text_block(payload, text),
        Content::UpstreamError { heading, body } => write_text_block(payload, &upstream_error_text(heading, body)),
        Content::UpstreamHeaders(headers) => write_text_block(payload, &upstream_headers_text(headers)),
        Content::Json(json) => write_json_block(payload, json),
        Content::Block(block) => write_relayed_block(payload, block, revision),
        Content::Image(media) => match image::type_of(&media.data) {
            Some(media_type) => write_media(payload.raw(r#"{"type":"image""#), media_type, "data", &media.data),
            None => write_resource(payload, REPLY_URI, media),
        },
        Content::Audio(audio) if revision > Revision::V2024_11_05 => {
            write_media(payload.raw(r#"{"type":"audio""#), &audio.media_type, "data", &audio.data)
        }
        Content::Audio(media) | Content::Resource(media) => write_resource(payload, REPLY_URI, media),
        Content::File { name, media } => {
            write_resource(payload, &format!("{REPLY_URI}/{}", utf8_percent_encode(name, SEGMENT)), media)
        }
    }
}

pub(super) fn write_text_block(payload: &mut Payload, text: &str) {
    payload.raw(r#"{"type":"text","text":"#).string(text).raw("}");
}

pub(super) fn write_json_block(payload: &mut Payload, json: &JsonText) {
    payload.raw(r#"{"type":"text","text":"#).quoted(json).raw("}");
}

fn write_resource(payload: &mut Payload, uri: &str, media: &Media) {
    payload.raw(r#"{"type":"resource","resource":{"uri":"#).string(uri);
    write_media(payload, image::true_label(&media.media_type, &media.data), "blob", &media.data);
    payload.raw("}");
}

/// Ends the object that has been begun, with the media's type and its bytes under `key`.
fn write_media(payload: &mut Payload, media_type: &str, key: &str, data: &[u8]) {
    payload.raw(r#","mimeType":"#).string(media_type).raw(",\"").raw(key).raw("\":\"");
    payload.shared(&BASE64_STANDARD.encode(data).into()).raw("\"}");
}

fn write_relayed_block(payload: &mut Payload, block: &JsonText, revision: Revision) {
    // Nearly every block is text, which need not be looked into.
    if block.bytes().starts_with(br#"{"type":"text","#) {
        payload.shared(block.bytes());
    } else if revision < Revision::V2025_06_18
        && let Ok(parsed) = serde_json::from_slice(block.bytes())
        && let Some(text) = as_text_for(&parsed, revision)
    {
        write_text_block(payload, &text);
    } else {
        payload.shared(image::corrected_block(block, REPLY_URI).as_ref().unwrap_or(block).bytes());
    }
}

/// Text that stands in for a block of a kind that `revision` does not have.
pub fn as_text_for(block: &Value, revision: Revision) -> Option<String> {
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
