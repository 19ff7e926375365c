//! Reading binary content from an argument.

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use mime::Mime;
use percent_encoding::percent_decode_str;

use super::error::ValueError;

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
    /// `text` is base64, or a data URL that may also give a type and a name.
    pub fn decode(text: &str) -> Result<Self, ValueError> {
        let data_url = text.strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
        let (metadata, data) = data_url.unwrap_or(("", text));
        // Many encoders break base64 into lines.
        let bytes = BASE64.decode(data).or_else(|_| BASE64.decode(data.replace(['\r', '\n'], "")))?;
        let mut pieces = metadata.split(';');
        let media_type = pieces.next().and_then(|stated| stated.parse::<Mime>().ok());
        let name = pieces.find_map(|piece| piece.strip_prefix("name=").or(piece.strip_prefix("filename=")));
        Ok(Self { bytes, media_type: media_type.as_ref().map(Mime::to_string), name: name.and_then(base_name) })
    }
}

/// Keeps only the last part of a name, which must not choose a folder on the server.
fn base_name(encoded: &str) -> Option<String> {
    let decoded = percent_decode_str(encoded).decode_utf8_lossy();
    let name = decoded.rsplit(['/', '\\']).next()?;
    if name.trim_matches('.').is_empty() {
        return None;
    }
    Some(name.to_owned())
}
