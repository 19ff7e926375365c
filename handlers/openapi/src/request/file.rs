//! Reading binary content from an argument.

use std::borrow::Cow;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use mime::Mime;
use percent_encoding::percent_decode_str;

use super::error::ValueError;
use crate::file_name::last_segment;
use crate::media_parameters::parameter;

const MAX_METADATA_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;
const MAX_LOCATION_BYTES: usize = 4096;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(super) struct UploadedFile {
    pub bytes: Vec<u8>,
    pub media_type: Option<String>,
    pub name: Option<String>,
}

impl UploadedFile {
    /// `text` is base64, or a data URL (RFC 2397) that may also give a type and a name.
    pub fn decode(text: &str) -> Result<Self, ValueError> {
        let Some(url) = strip_prefix_in_any_case(text, "data:") else {
            if is_location(text) {
                return Err(ValueError::LocationOfFile);
            }
            return Ok(Self { bytes: decode_base64(text.as_bytes())?, media_type: None, name: None });
        };
        let (metadata, data) = split_data_url(url).ok_or(ValueError::DataUrlWithoutComma)?;
        let essence = metadata.split(';').next().unwrap_or_default().trim();
        let name = parameter(metadata, "name").or_else(|| parameter(metadata, "filename"));
        let name = name.as_deref().and_then(base_name);
        let is_base64 = is_marked_as_base64(metadata);
        let essence = if essence.is_empty() && !is_base64 { "text/plain" } else { essence };
        let with_charset =
            parameter(metadata, "charset").and_then(|charset| format!("{essence}; charset={charset}").parse().ok());
        let media_type: Option<Mime> = with_charset.or_else(|| essence.parse().ok());
        let data = Cow::from(percent_decode_str(data));
        let bytes = if is_base64 { decode_base64(&data)? } else { data.into_owned() };
        Ok(Self { bytes, media_type: media_type.as_ref().map(Mime::to_string), name })
    }
}

/// Whether `text` says where a file is: a path, a file's name or a URL.
fn is_location(text: &str) -> bool {
    if text.len() > MAX_LOCATION_BYTES || text.contains('\n') {
        return false;
    }
    let has_extension = text
        .rsplit_once('.')
        .is_some_and(|(_, end)| (1..=5).contains(&end.len()) && end.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    if has_extension
        || text.contains("://")
        || text.contains('\\')
        || ["./", "../", "~/"].iter().any(|start| text.starts_with(start))
    {
        return true;
    }
    // What is left may be valid base64, in which words between slashes are very rare.
    if !(6..=MAX_NAME_BYTES).contains(&text.len()) || text.contains(['+', '=']) {
        return false;
    }
    match text.strip_prefix('/') {
        Some(path) => path.split('/').next().is_some_and(is_word),
        None => text.contains('/') && text.split('/').all(is_word),
    }
}

/// Such as `tmp` or `Users`.
fn is_word(text: &str) -> bool {
    let [first, rest @ ..] = text.as_bytes() else { return false };
    let letters = if first.is_ascii_uppercase() { rest } else { text.as_bytes() };
    letters.len() >= 3 && letters.iter().all(u8::is_ascii_lowercase)
}

/// What a data URL says about its data, and the data.
fn split_data_url(url: &str) -> Option<(&str, &str)> {
    let mut commas = url.match_indices(',').map(|(at, _)| at);
    let first = commas.next()?;
    // A file's name may hold commas that nobody escaped. Then the metadata ends after its quotes, or after `;base64`.
    let is_in_quotes = |at: usize| url[..at].matches('"').count() % 2 == 1;
    if first > MAX_METADATA_BYTES || !url[..first].contains("name=") || is_marked_as_base64(&url[..first]) {
        return Some((&url[..first], &url[first + 1..]));
    }
    let mut within_name =
        commas.take_while(|at| at - first <= MAX_NAME_BYTES && !url[first..*at].contains([':', '/', '\n']));
    let end =
        within_name.find(|at| if is_in_quotes(first) { !is_in_quotes(*at) } else { is_marked_as_base64(&url[..*at]) });
    let end = end.unwrap_or(first);
    Some((&url[..end], &url[end + 1..]))
}

fn is_marked_as_base64(metadata: &str) -> bool {
    metadata.rsplit_once(';').is_some_and(|(_, last)| last.trim().eq_ignore_ascii_case("base64"))
}

fn strip_prefix_in_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

fn decode_base64(data: &[u8]) -> Result<Vec<u8>, base64::DecodeError> {
    // Many encoders break base64 into lines.
    let unbroken = || data.iter().copied().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect::<Vec<u8>>();
    BASE64.decode(data).or_else(|_| BASE64.decode(unbroken()))
}

/// Keeps only the last part of a name, which must not choose a folder on the server.
fn base_name(encoded: &str) -> Option<String> {
    last_segment(&percent_decode_str(encoded).decode_utf8_lossy())
}
