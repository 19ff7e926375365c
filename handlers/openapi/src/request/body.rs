//! Encoding the `body` argument.

use bytes::Bytes;
use http::HeaderValue;
use toolgate_core::arguments::TooManyDigits;
use toolgate_core::{Call, json};

use super::error::{ArgumentError, ValueError};
use super::file::UploadedFile;
use super::form;
use super::multipart::MultipartWriter;
use crate::operation::{BODY_ARGUMENT, BodyEncoding, BodyKind};

pub(super) struct EncodedBody {
    pub content_type: HeaderValue,
    pub bytes: Bytes,
}

/// It is `None` if no body was given.
pub(super) fn encode(encoding: &BodyEncoding, call: Call<'_>) -> Result<Option<EncodedBody>, ArgumentError> {
    let Some(value) = call.arguments.get(BODY_ARGUMENT) else { return Ok(None) };
    let mut content_type = encoding.content_type.clone();
    let blame = |error: ValueError| error.in_argument(BODY_ARGUMENT);
    let bytes = match &encoding.kind {
        BodyKind::Json => call.arguments.text(BODY_ARGUMENT).unwrap_or_default(),
        // The other kinds are written from the parsed value, which has lost digits.
        _ if call.arguments.is_rounded(BODY_ARGUMENT) => {
            return Err(TooManyDigits { argument: BODY_ARGUMENT.to_owned() }.into());
        }
        BodyKind::Text => json::as_text(value).into_owned().into(),
        BodyKind::Form(fields) => form::encode(value, fields, call).map_err(blame)?.into(),
        BodyKind::Multipart(fields) => {
            let mut writer = MultipartWriter::new();
            writer.add_body(value, fields, call)?;
            content_type = writer.with_boundary(&content_type).map_err(ArgumentError::ContentType)?;
            writer.finish()
        }
        BodyKind::Bytes { is_typed_by_caller } => {
            let file = UploadedFile::decode(&json::as_text(value)).map_err(blame)?;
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
