//! Encoding the `body` argument.

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use bytes::Bytes;
use http::HeaderValue;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use toolgate_core::arguments::too_many_digits;
use toolgate_core::crypto::{hex, random};
use toolgate_core::json::excerpt;
use toolgate_core::{Call, json};
use toolgate_upstream::media;
use toolgate_upstream::media::MediaKind;

use super::METHOD_OVERRIDE;
use super::style::{self, Escape, Pair};
use crate::operation::{Body, BodyKind, Field, Fields, LONE_PART, Style, Styling};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// The content type and the bytes; `None` if no body was given.
pub(super) fn encode(body: &Body, call: Call<'_>) -> Result<Option<(HeaderValue, Bytes)>, String> {
    let Some(value) = call.arguments.get("body") else { return Ok(None) };
    let mut content_type = body.content_type.clone();
    let blame = |fault: String| format!("`body` {fault}");
    let bytes = match &body.kind {
        BodyKind::Json => call.arguments.text("body").unwrap_or_default(),
        _ if call.arguments.is_rounded("body") => return Err(too_many_digits("body")),
        BodyKind::Text => json::as_text(value).into_owned().into(),
        BodyKind::Form(fields) => {
            let mut form = String::new();
            style::join(&mut form, &form_pairs(value, fields, call).map_err(blame)?, "&", Escape::Everything)
                .map_err(blame)?;
            form.into()
        }
        BodyKind::Multipart(fields) => {
            // Unpredictable, so that no value can hold it.
            let mut parts = Parts { boundary: hex(&random::<16>()), out: Vec::new() };
            parts.add_all(value, fields, call)?;
            let full = [content_type.as_bytes(), b"; boundary=", parts.boundary.as_bytes()].concat();
            content_type = HeaderValue::from_bytes(&full).map_err(|error| error.to_string())?;
            parts.finish()
        }
        BodyKind::Bytes { is_typed_by_caller } => {
            let file = File::decode(&json::as_text(value)).map_err(blame)?;
            let stated = file.media_type.filter(|_| *is_typed_by_caller);
            content_type = stated.and_then(|stated| HeaderValue::try_from(stated).ok()).unwrap_or(content_type);
            file.bytes.into()
        }
    };
    Ok(Some((content_type, bytes)))
}

pub(super) fn form_pairs<'a>(value: &'a Value, fields: &Fields, call: Call<'_>) -> Result<Vec<Pair<'a>>, String> {
    if !value.is_object() {
        return Err("is sent as a form, so it must be an object".into());
    }
    let mut pairs = Vec::new();
    for (name, value) in json::members(value).filter(|(_, value)| !value.is_null()) {
        let field = fields.get(name);
        let own = match field.and_then(|field| field.styling) {
            Some(styling) => style::pairs(name, value, styling, Escape::in_query(styling, call))?,
            None => {
                let is_json = field.is_some_and(|field| field.is_json()) || value.is_object();
                let text = if is_json { &Value::from(value.to_string()) } else { value };
                let plain = style::pairs(name, text, Styling::of(Style::Form(',')), Escape::Everything)?;
                plain.into_iter().map(|pair| Pair { key: name.into(), value: pair.value.into_owned().into() }).collect()
            }
        };
        check_keys(name, &own, call)?;
        pairs.extend(own);
    }
    Ok(pairs)
}

/// An exploded object's keys become fields of their own.
fn check_keys(name: &str, pairs: &[Pair<'_>], call: Call<'_>) -> Result<(), String> {
    let is_inside = |key: &str| key.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('['));
    let is_taken =
        |key: &str| key.eq_ignore_ascii_case(METHOD_OVERRIDE) || (!is_inside(key) && call.reserved.covers(key));
    match pairs.iter().find(|pair| is_taken(&pair.key)) {
        Some(pair) => Err(format!("cannot set `{}`; leave that key out", excerpt(&pair.key, 64))),
        None => Ok(()),
    }
}

impl Field {
    fn is_json(&self) -> bool {
        self.content_type.as_deref().is_some_and(|stated| media::kind_of(stated) == MediaKind::Json)
    }
}

/// Binary content: base64, or a data URL that may also give a type and a name.
struct File {
    bytes: Vec<u8>,
    media_type: Option<String>,
    name: Option<String>,
}

impl File {
    fn decode(text: &str) -> Result<Self, String> {
        let (head, data) = text.strip_prefix("data:").and_then(|url| url.split_once(";base64,")).unwrap_or(("", text));
        // Tools wrap base64 in lines.
        let bytes = BASE64.decode(data).or_else(|_| BASE64.decode(data.replace(['\r', '\n'], "")));
        let bytes = bytes.map_err(|error| format!("must be base64 text: {error}"))?;
        let mut pieces = head.split(';');
        let media_type = pieces.next().and_then(|stated| stated.parse::<mime::Mime>().ok()).map(|it| it.to_string());
        let name = pieces.find_map(|piece| piece.strip_prefix("name=").or(piece.strip_prefix("filename=")));
        // Only the last part: a name must not choose a folder on the server.
        let name = name.map(|name| percent_decode_str(name).decode_utf8_lossy());
        let name = name.and_then(|name| name.rsplit(['/', '\\']).next().map(str::to_owned));
        Ok(Self { bytes, media_type, name: name.filter(|name| !name.trim_matches('.').is_empty()) })
    }
}

struct Parts {
    boundary: String,
    out: Vec<u8>,
}

impl Parts {
    fn add_all(&mut self, value: &Value, fields: &Fields, call: Call<'_>) -> Result<(), String> {
        let plain = Field::default();
        if let Some(field) = fields.get(LONE_PART).filter(|field| field.is_binary && value.is_string()) {
            return self.add_value(Some(LONE_PART), value, field).map_err(|fault| format!("`body` {fault}"));
        }
        if !(value.is_object() || value.is_array()) {
            return Err("`body` is sent in parts, so it must be an object".into());
        }
        // An array is a list of parts without names.
        for (index, item) in json::items(value).iter().enumerate() {
            let field = fields.get(&index.to_string()).or(fields.get("")).unwrap_or(&plain);
            self.add_value(None, item, field).map_err(|fault| format!("`body[{index}]` {fault}"))?;
        }
        for (name, value) in json::members(value).filter(|(_, value)| !value.is_null()) {
            self.add_field(name, value, fields.get(name).or(fields.get("")).unwrap_or(&plain), call)
                .map_err(|fault| format!("`body.{}` {fault}", excerpt(name, 64)))?;
        }
        Ok(())
    }

    fn add_field(&mut self, name: &str, value: &Value, field: &Field, call: Call<'_>) -> Result<(), String> {
        check_keys(name, &[Pair { key: name.into(), value: "".into() }], call)?;
        match (field.styling.filter(|_| !field.is_binary), value) {
            (Some(styling), _) => {
                let pairs = style::pairs(name, value, styling, Escape::Nothing)?;
                check_keys(name, &pairs, call)?;
                pairs.iter().for_each(|pair| self.add(Some(&pair.key), None, None, field, pair.value.as_bytes()));
                Ok(())
            }
            (None, Value::Array(items)) => {
                items.iter().filter(|item| !item.is_null()).try_for_each(|item| self.add_value(Some(name), item, field))
            }
            (None, _) => self.add_value(Some(name), value, field),
        }
    }

    fn add_value(&mut self, name: Option<&str>, value: &Value, field: &Field) -> Result<(), String> {
        let stated = field.content_type.as_deref();
        match value {
            Value::String(text) if field.is_binary => {
                let file = File::decode(text)?;
                let media_type = file.media_type.as_deref().or(stated).unwrap_or("application/octet-stream");
                let file_name = file.name.unwrap_or_else(|| file_name(name.unwrap_or("file"), media_type));
                self.add(name, Some(&file_name), Some(media_type), field, &file.bytes);
            }
            Value::Object(_) | Value::Array(_) => {
                let media_type = stated.filter(|_| field.is_json()).unwrap_or("application/json");
                self.add(name, None, Some(media_type), field, value.to_string().as_bytes());
            }
            scalar => self.add(name, None, stated, field, json::as_text(scalar).as_bytes()),
        }
        Ok(())
    }

    fn add(
        &mut self,
        name: Option<&str>,
        file_name: Option<&str>,
        media_type: Option<&str>,
        field: &Field,
        bytes: &[u8],
    ) {
        // As browsers escape them. A backslash would escape the closing quote.
        let quoted =
            |text: &str| text.replace('"', "%22").replace('\\', "%5C").replace('\r', "%0D").replace('\n', "%0A");
        let mut head = format!("--{}\r\n", self.boundary);
        if let Some(name) = name {
            let file_name = file_name.map(|name| format!("; filename=\"{}\"", quoted(name))).unwrap_or_default();
            head += &format!("Content-Disposition: form-data; name=\"{}\"{file_name}\r\n", quoted(name));
        }
        head.extend(media_type.map(|media_type| format!("Content-Type: {media_type}\r\n")));
        for piece in [head.as_bytes(), field.headers.as_bytes(), b"\r\n", bytes, b"\r\n"] {
            self.out.extend_from_slice(piece);
        }
    }

    fn finish(mut self) -> Bytes {
        self.out.extend_from_slice(format!("--{}--\r\n", self.boundary).as_bytes());
        self.out.into()
    }
}

/// The field's name, with an extension where the media type suggests one.
fn file_name(field: &str, media_type: &str) -> String {
    let essence = media::essence(media_type);
    let stem = toolgate_core::tool::replace_runs(field, toolgate_core::tool::is_name_character);
    match essence.rsplit('/').next().unwrap_or_default() {
        "plain" => format!("{stem}.txt"),
        short if short.len() <= 4 && short.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            format!("{stem}.{short}")
        }
        _ => stem,
    }
}
