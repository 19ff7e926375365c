//! What a media type says about content.

use http::HeaderMap;
use http::header::CONTENT_TYPE;
use mime::Mime;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MediaKind {
    Json,
    Form,
    Multipart,
    Text,
    Image,
    Audio,
    Bytes,
}

const TEXT_SUBTYPES: [&str; 21] = [
    "xml",
    "yaml",
    "x-yaml",
    "toml",
    "csv",
    "sql",
    "graphql",
    "javascript",
    "ecmascript",
    "x-sh",
    "jsonl",
    "jsonlines",
    "x-jsonlines",
    "ndjson",
    "x-ndjson",
    "json-seq",
    "jwt",
    "x-pem-file",
    // Playlists, which are labelled as audio.
    "mpegurl",
    "x-mpegurl",
    "x-scpls",
];

pub fn kind_of(media_type: &str) -> MediaKind {
    let essence = without_parameters(media_type);
    // The usual case needs no allocation.
    if essence == "application/json" {
        return MediaKind::Json;
    }
    let essence = essence.to_ascii_lowercase();
    let (top_level, subtype) = essence.split_once('/').unwrap_or_default();
    // The syntax is a suffix such as that of `hal+json`, or else the whole subtype.
    let syntax = subtype.rsplit('+').next().unwrap_or_default();
    if syntax == "json" || subtype == "x-json" || subtype.starts_with("x-amz-json") {
        return MediaKind::Json;
    }
    match top_level {
        "application" if subtype == "x-www-form-urlencoded" => MediaKind::Form,
        "multipart" => MediaKind::Multipart,
        "text" => MediaKind::Text,
        // This includes SVG: models read it as text, and their APIs refuse it as an image.
        _ if TEXT_SUBTYPES.contains(&syntax) => MediaKind::Text,
        "image" => MediaKind::Image,
        "audio" => MediaKind::Audio,
        _ => MediaKind::Bytes,
    }
}

/// The media type in lower case, without its parameters.
pub fn essence(media_type: &str) -> String {
    without_parameters(media_type).to_ascii_lowercase()
}

pub fn charset(media_type: &str) -> Option<&'static encoding_rs::Encoding> {
    // Most media types have no parameters, and need not be parsed.
    if !media_type.contains(';') {
        return None;
    }
    let parsed: Mime = media_type.parse().ok()?;
    let label = parsed.get_param(mime::CHARSET)?;
    encoding_rs::Encoding::for_label(label.as_str().as_bytes())
}

fn without_parameters(media_type: &str) -> &str {
    media_type.split(';').next().unwrap_or_default().trim()
}

pub fn is_event_stream(headers: &HeaderMap) -> bool {
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    media_type.is_some_and(|media_type| essence(media_type) == "text/event-stream")
}
