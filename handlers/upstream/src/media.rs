//! What a media type says about content.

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

const TEXT_SUBTYPES: [&str; 18] = [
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
];

pub fn kind_of(media_type: &str) -> MediaKind {
    let essence = media_type.split(';').next().unwrap_or_default().trim();
    if essence == "application/json" {
        return MediaKind::Json;
    }
    let essence = essence.to_ascii_lowercase();
    let (major, minor) = essence.split_once('/').unwrap_or_default();
    let syntax = minor.rsplit('+').next().unwrap_or_default();
    match (major, minor) {
        _ if syntax == "json" || minor == "x-json" || minor.starts_with("x-amz-json") => MediaKind::Json,
        ("application", "x-www-form-urlencoded") => MediaKind::Form,
        ("multipart", _) => MediaKind::Multipart,
        // SVG comes here too: models read it as text, and their APIs refuse it as an image.
        _ if major == "text" || TEXT_SUBTYPES.contains(&syntax) => MediaKind::Text,
        ("image", _) => MediaKind::Image,
        ("audio", _) => MediaKind::Audio,
        _ => MediaKind::Bytes,
    }
}

/// The media type without its parameters.
pub fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub fn charset(media_type: &str) -> Option<&'static encoding_rs::Encoding> {
    let parsed: Mime = Some(media_type).filter(|text| text.contains(';'))?.parse().ok()?;
    encoding_rs::Encoding::for_label(parsed.get_param(mime::CHARSET)?.as_str().as_bytes())
}
