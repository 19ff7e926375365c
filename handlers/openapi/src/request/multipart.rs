//! Writing a multipart body.

use bytes::Bytes;
use http::HeaderValue;
use http::header::InvalidHeaderValue;
use serde_json::Value;
use toolgate_core::crypto::{hex, random};
use toolgate_core::json::excerpt;
use toolgate_core::tool::{is_name_character, replace_runs};
use toolgate_core::{Call, json};
use toolgate_upstream::media;

use super::error::{ArgumentError, MAX_QUOTED_KEY_BYTES, ValueError};
use super::escape::Escape;
use super::file::UploadedFile;
use super::style::{self, non_null_items, non_null_members};
use super::{form, keys};
use crate::operation::{BODY_ARGUMENT, FormField, FormFields, OTHER_FIELDS, SINGLE_FILE_PART};

pub(super) struct MultipartWriter {
    boundary: String,
    out: Vec<u8>,
}

/// What the headers of one part say.
struct PartHeaders<'a> {
    name: Option<&'a str>,
    file_name: Option<&'a str>,
    media_type: Option<&'a str>,
    /// Further headers, each ending in a line break.
    further: &'a str,
}

impl<'a> PartHeaders<'a> {
    fn new(name: Option<&'a str>, field: &'a FormField) -> Self {
        Self { name, file_name: None, media_type: None, further: &field.headers }
    }
}

impl MultipartWriter {
    pub fn new() -> Self {
        // The boundary is unpredictable, so that no value can hold it.
        Self { boundary: hex(&random::<16>()), out: Vec::new() }
    }

    pub fn with_boundary(&self, content_type: &HeaderValue) -> Result<HeaderValue, InvalidHeaderValue> {
        HeaderValue::from_bytes(&[content_type.as_bytes(), b"; boundary=", self.boundary.as_bytes()].concat())
    }

    pub fn add_body(&mut self, body: &Value, fields: &FormFields, call: Call<'_>) -> Result<(), ArgumentError> {
        if let Some(field) = fields.get(SINGLE_FILE_PART)
            && field.is_binary
            && body.is_string()
        {
            return self
                .add_value(Some(SINGLE_FILE_PART), body, field)
                .map_err(|error| error.in_argument(BODY_ARGUMENT));
        }
        if !body.is_object() && !body.is_array() {
            return Err(ValueError::MultipartNotAnObject.in_argument(BODY_ARGUMENT));
        }
        let default_field = FormField::default();
        let field_for = |key: &str| fields.get(key).or(fields.get(OTHER_FIELDS)).unwrap_or(&default_field);
        // An array is a list of parts without names.
        for (index, item) in json::items(body).iter().enumerate() {
            self.add_value(None, item, field_for(&index.to_string()))
                .map_err(|error| error.in_argument(format!("{BODY_ARGUMENT}[{index}]")))?;
        }
        for (name, member) in non_null_members(body) {
            self.add_field(name, member, field_for(name), call).map_err(|error| {
                error.in_argument(format!("{BODY_ARGUMENT}.{}", excerpt(name, MAX_QUOTED_KEY_BYTES)))
            })?;
        }
        Ok(())
    }

    /// Adds the parts of one named field, of which there may be several.
    fn add_field(&mut self, name: &str, value: &Value, field: &FormField, call: Call<'_>) -> Result<(), ValueError> {
        keys::check_field(name, name, call)?;
        if let Some(styling) = field.styling
            && !field.is_binary
        {
            for pair in style::pairs(name, value, styling, Escape::Nothing)? {
                keys::check_field(&pair.key, name, call)?;
                self.add_part(PartHeaders::new(Some(&pair.key), field), pair.value.as_bytes());
            }
        } else if value.is_array() {
            for item in non_null_items(value) {
                self.add_value(Some(name), item, field)?;
            }
        } else {
            self.add_value(Some(name), value, field)?;
        }
        Ok(())
    }

    /// Adds a value as one part.
    fn add_value(&mut self, name: Option<&str>, value: &Value, field: &FormField) -> Result<(), ValueError> {
        let headers = PartHeaders::new(name, field);
        let stated_type = field.content_type.as_deref();
        match value {
            Value::String(text) if field.is_binary => {
                let file = UploadedFile::decode(text)?;
                let media_type = file.media_type.as_deref().or(stated_type).unwrap_or("application/octet-stream");
                let file_name = file.name.unwrap_or_else(|| default_file_name(name.unwrap_or("file"), media_type));
                let headers = PartHeaders { file_name: Some(&file_name), media_type: Some(media_type), ..headers };
                self.add_part(headers, &file.bytes);
            }
            Value::Object(_) | Value::Array(_) => {
                let media_type = if form::is_json(field) { stated_type } else { Some("application/json") };
                self.add_part(PartHeaders { media_type, ..headers }, value.to_string().as_bytes());
            }
            scalar => {
                self.add_part(PartHeaders { media_type: stated_type, ..headers }, json::as_text(scalar).as_bytes());
            }
        }
        Ok(())
    }

    fn add_part(&mut self, headers: PartHeaders<'_>, content: &[u8]) {
        let mut head = format!("--{}\r\n", self.boundary);
        if let Some(name) = headers.name {
            head += &format!("Content-Disposition: form-data; name=\"{}\"", escape_quoted(name));
            if let Some(file_name) = headers.file_name {
                head += &format!("; filename=\"{}\"", escape_quoted(file_name));
            }
            head += "\r\n";
        }
        if let Some(media_type) = headers.media_type {
            head += &format!("Content-Type: {media_type}\r\n");
        }
        for piece in [head.as_bytes(), headers.further.as_bytes(), b"\r\n", content, b"\r\n"] {
            self.out.extend_from_slice(piece);
        }
    }

    pub fn finish(mut self) -> Bytes {
        self.out.extend_from_slice(format!("--{}--\r\n", self.boundary).as_bytes());
        self.out.into()
    }
}

/// Escapes a name as browsers do, and also a backslash, which would escape the closing quote.
fn escape_quoted(name: &str) -> String {
    name.replace('"', "%22").replace('\\', "%5C").replace('\r', "%0D").replace('\n', "%0A")
}

/// The field's name, with an extension where the media type suggests one.
fn default_file_name(field_name: &str, media_type: &str) -> String {
    let essence = media::essence(media_type);
    let subtype = essence.rsplit('/').next().unwrap_or_default();
    let stem = replace_runs(field_name, is_name_character);
    if subtype == "plain" {
        format!("{stem}.txt")
    } else if subtype.len() <= 4 && subtype.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        format!("{stem}.{subtype}")
    } else {
        stem
    }
}
