//! Lowering a request body: which media type is sent, and how the argument is written as that type.

use http::HeaderValue;
use serde_json::{Value, json};
use toolgate_core::json;
use toolgate_core::schema::Definitions;
use toolgate_upstream::media;
use toolgate_upstream::media::MediaKind;

use super::fields;
use super::media_types::{is_range, preference};
use super::state::LoweringState;
use crate::document::{Located, SpecError, is_true};
use crate::operation::{BodyEncoding, BodyKind, FormField, FormFields, OTHER_FIELDS, SINGLE_FILE_PART};
use crate::schema::{COMPOSITIONS, add_note, binary_schema, is_binary};

pub(super) struct LoweredBody {
    pub encoding: BodyEncoding,
    pub is_required: bool,
    pub schema: Value,
}

/// One of the media types that a body may have.
struct BodyOffer {
    media_type: String,
    /// The schema, already lowered.
    schema: Value,
    /// The rest of the Media Type Object.
    content: Located,
    /// A JSON type that is offered with the same schema, and was passed over only because it cannot carry a file.
    json_without_files: Option<String>,
}

/// What the caller gives for a body, and what it is sent as.
struct BodyFormat {
    schema: Value,
    content_type: String,
    kind: BodyKind,
}

/// Lowers a Request Body Object. It is `None` if that offers no media type.
pub(super) fn lower(state: &mut LoweringState<'_>, declared: Located) -> Result<Option<LoweredBody>, SpecError> {
    let mut declared = state.documents.follow(declared)?;
    let is_required = is_true(&declared.value["required"]);
    let Some(mut offer) = best_offer(state, declared.take("content"))? else {
        if is_required {
            state.defects.push("a body is required, but the spec gives it no media type".to_owned());
        }
        return Ok(None);
    };
    let media_type = offer.media_type.clone();
    let json_without_files = offer.json_without_files.take().and_then(|json_type| json_type.try_into().ok());
    let BodyFormat { mut schema, content_type, kind } = format_of(state, offer)?;
    state.make_argument(&mut schema, &declared.value)?;
    if let Some(note) = note_on(&kind, &media_type) {
        add_note(&mut schema, &note);
    }
    let Ok(content_type) = HeaderValue::try_from(content_type) else {
        return Err(SpecError::new(format!("{media_type:?} is not a media type")));
    };
    if is_required && lacks_fields(&kind, &schema) {
        state.defects.push("the body is sent as a form, but its schema is no object".to_owned());
    }
    Ok(Some(LoweredBody { encoding: BodyEncoding { content_type, kind, json_without_files }, is_required, schema }))
}

/// Whether no value of the argument's `schema` can be written as the fields or the parts that `kind` needs.
fn lacks_fields(kind: &BodyKind, schema: &Value) -> bool {
    let Some(types) = schema.get("type") else { return false };
    match kind {
        BodyKind::Form(_) => json::strings(types).all(|name| name != "object"),
        BodyKind::Multipart(_) => is_scalar(types) && schema["format"] != "binary",
        _ => false,
    }
}

fn best_offer(state: &mut LoweringState<'_>, by_media_type: Located) -> Result<Option<BodyOffer>, SpecError> {
    let mut offered = by_media_type.into_members();
    offered.sort_by_key(|(media_type, _)| preference(media_type));
    let mut fallback = None;
    let mut offered = offered.into_iter();
    while let Some((media_type, content)) = offered.next() {
        let offer = lower_offer(state, media_type, content)?;
        let (kind, definitions) = (preference(&offer.media_type).kind, state.request_schemas.definitions());
        if kind < MediaKind::Multipart
            && let Some((media_type, content)) =
                offered.as_slice().iter().find(|(media_type, _)| preference(media_type).kind == MediaKind::Multipart)
            && fields::has_files(&offer.schema, definitions)
        {
            let content = Located { value: content.value.clone(), position: content.position.clone() };
            let Ok(mut multipart) = lower_offer(state, media_type.clone(), content) else { return Ok(Some(offer)) };
            if kind == MediaKind::Json && multipart.schema == offer.schema {
                multipart.json_without_files = Some(concrete_or(&offer.media_type, "application/json"));
            }
            return Ok(Some(multipart));
        }
        // A file that is offered as JSON too is better sent under a type of its own.
        let is_file_as_json = kind == MediaKind::Json && is_binary(&offer.schema, definitions);
        if !is_file_as_json {
            return Ok(Some(offer));
        }
        if fallback.is_none() {
            fallback = Some(offer);
        }
    }
    Ok(fallback)
}

fn lower_offer(state: &mut LoweringState<'_>, media_type: String, content: Located) -> Result<BodyOffer, SpecError> {
    let mut content = state.documents.follow(content)?;
    let schema = state.lower_request_schema(&content.take("schema"))?;
    Ok(BodyOffer { media_type, schema, content, json_without_files: None })
}

fn format_of(state: &mut LoweringState<'_>, offer: BodyOffer) -> Result<BodyFormat, SpecError> {
    let BodyOffer { media_type, schema, content, .. } = offer;
    let definitions = state.request_schemas.definitions();
    let media_kind = preference(&media_type).kind;
    if is_binary(&schema, definitions) {
        let is_multipart = media_kind == MediaKind::Multipart;
        return Ok(if is_multipart { single_file_format(&media_type) } else { bytes_format(&media_type) });
    }
    let schema_type = definitions.type_of(&schema);
    Ok(match media_kind {
        MediaKind::Json => {
            BodyFormat { schema, content_type: concrete_or(&media_type, "application/json"), kind: BodyKind::Json }
        }
        MediaKind::Form if schema_type.as_ref().is_none_or(|stated| stated != "string") => {
            BodyFormat { schema, content_type: media_type, kind: BodyKind::Form(fields::of_form(state, content)?) }
        }
        MediaKind::Multipart => {
            let fields = fields::of_multipart(state, content, &schema)?;
            BodyFormat { schema, content_type: multipart_type(&media_type), kind: BodyKind::Multipart(fields) }
        }
        MediaKind::Text | MediaKind::Form => {
            let schema = if schema_type.as_ref().is_some_and(is_scalar) { schema } else { json!({"type": "string"}) };
            BodyFormat { schema, content_type: text_type(&media_type), kind: BodyKind::Text }
        }
        _ if is_encoded_text(&schema, definitions) => {
            let content_type = concrete_or(&media_type, "application/octet-stream");
            BodyFormat { schema, content_type, kind: BodyKind::Text }
        }
        _ => bytes_format(&media_type),
    })
}

fn bytes_format(media_type: &str) -> BodyFormat {
    BodyFormat {
        schema: binary_schema(),
        content_type: concrete_or(media_type, "application/octet-stream"),
        kind: BodyKind::Bytes { is_typed_by_caller: is_range(media_type) },
    }
}

/// The spec says only that the body is a file, but a multipart body must have a named part.
fn single_file_format(media_type: &str) -> BodyFormat {
    let mut fields = FormFields::default();
    fields.insert(SINGLE_FILE_PART.to_owned(), FormField { is_binary: true, ..FormField::default() });
    BodyFormat { schema: binary_schema(), content_type: multipart_type(media_type), kind: BodyKind::Multipart(fields) }
}

/// A request cannot have a range as its type, so `default` stands in for one.
fn concrete_or(media_type: &str, default: &str) -> String {
    if is_range(media_type) { default.to_owned() } else { media_type.to_owned() }
}

/// It has no parameters, since each request adds its own boundary.
fn multipart_type(media_type: &str) -> String {
    if is_range(media_type) { "multipart/form-data".to_owned() } else { media::essence(media_type) }
}

/// Text is sent as UTF-8, whatever charset the spec names.
fn text_type(media_type: &str) -> String {
    let essence = media::essence(media_type);
    if media::charset(media_type).is_none() && !essence.starts_with("text/") {
        return concrete_or(media_type, "text/plain");
    }
    let concrete = if is_range(media_type) { "text/plain" } else { &essence };
    format!("{concrete}; charset=utf-8")
}

fn is_scalar(schema_type: &Value) -> bool {
    json::strings(schema_type).all(|name| name != "object" && name != "array")
}

/// Whether the API wants the base64 itself, and not the bytes that it stands for.
fn is_encoded_text(schema: &Value, definitions: &Definitions) -> bool {
    let facets = definitions.facets(schema, &COMPOSITIONS);
    facets.iter().any(|facet| facet["format"] == "byte" || facet["contentEncoding"].is_string())
}

/// What the model must know of a body's encoding that its schema does not say.
fn note_on(kind: &BodyKind, media_type: &str) -> Option<String> {
    match kind {
        BodyKind::Json | BodyKind::Form(_) => None,
        BodyKind::Text => Some(format!("Sent as it is, as {media_type}.")),
        BodyKind::Bytes { is_typed_by_caller: false } => Some(format!("Content of type {media_type}, as base64.")),
        BodyKind::Bytes { .. } => Some(format!("Content of type {media_type}, as `data:TYPE;base64,DATA`.")),
        BodyKind::Multipart(fields) => note_on_files(fields),
    }
}

fn note_on_files(fields: &FormFields) -> Option<String> {
    let mut files: Vec<&String> = fields.iter().filter(|(_, field)| field.is_binary).map(|(name, _)| name).collect();
    if files.is_empty() {
        return None;
    }
    files.sort_unstable();
    let names: String = files.iter().filter(|name| **name != OTHER_FIELDS).map(|name| format!(" `{name}`")).collect();
    Some(format!("Give each file{names} as base64, or as `data:TYPE;name=FILE_NAME;base64,DATA` to name the file."))
}
