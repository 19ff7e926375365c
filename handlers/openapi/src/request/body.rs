//! Encoding the `body` argument.

use std::borrow::Cow;

use bytes::Bytes;
use http::HeaderValue;
use toolgate_core::arguments::TooManyDigits;
use toolgate_core::json::Node;
use toolgate_core::{Call, json};

use super::error::{ArgumentError, ValueError};
use super::file::UploadedFile;
use super::multipart::MultipartWriter;
use super::{form, tree};
use crate::operation::{BODY_ARGUMENT, BodyEncoding, BodyKind, FormFields, OTHER_FIELDS};

pub(super) struct EncodedBody {
    pub content_type: HeaderValue,
    pub bytes: Bytes,
}

/// It is `None` if no body was given.
pub(super) fn encode(encoding: &BodyEncoding, call: Call<'_>) -> Result<Option<EncodedBody>, ArgumentError> {
    let Some(body) = call.arguments.node(BODY_ARGUMENT) else { return Ok(None) };
    if let (Some(json_type), BodyKind::Multipart(fields)) = (&encoding.json_without_files, &encoding.kind)
        && !holds_file(body, fields)
    {
        return Ok(Some(EncodedBody { content_type: json_type.clone(), bytes: body.shared_text() }));
    }
    let mut content_type = encoding.content_type.clone();
    let blame = |error: ValueError| error.in_argument(BODY_ARGUMENT);
    let as_tree = || tree::build(body).map_err(blame);
    let bytes = match &encoding.kind {
        BodyKind::Json => body.shared_text(),
        // The other kinds are written from the parsed value, which has lost digits.
        _ if body.has_rounded_numbers() => {
            return Err(TooManyDigits { argument: BODY_ARGUMENT.to_owned() }.into());
        }
        BodyKind::Text => text_of(body).map_err(blame)?.into_owned().into(),
        BodyKind::Form(fields) => form::encode(&as_tree()?, fields, call).map_err(blame)?.into(),
        BodyKind::Multipart(fields) => {
            let mut writer = MultipartWriter::new();
            writer.add_body(&as_tree()?, fields, call)?;
            content_type = writer.with_boundary(&content_type).map_err(ArgumentError::ContentType)?;
            writer.finish()
        }
        BodyKind::Bytes { is_typed_by_caller } => {
            let file = UploadedFile::decode(&text_of(body).map_err(blame)?).map_err(blame)?;
            if *is_typed_by_caller
                && let Some(media_type) = file.media_type
                && let Ok(stated) = HeaderValue::try_from(media_type)
            {
                content_type = stated;
            }
            file.bytes.into()
        }
    };
    Ok(Some(EncodedBody { content_type, bytes }))
}

fn holds_file(body: Node<'_>, fields: &FormFields) -> bool {
    let is_file = |name: &str| fields.get(name).or(fields.get(OTHER_FIELDS)).is_some_and(|field| field.is_binary);
    body.members().any(|(name, value)| !value.is_null() && is_file(&name))
}

fn text_of(body: Node<'_>) -> Result<Cow<'_, str>, ValueError> {
    match body.as_str() {
        Some(text) => Ok(text),
        None => Ok(json::as_text(&tree::build(body)?).into_owned().into()),
    }
}
