//! Lowering how each field of a form or a multipart body is written.

use http::{HeaderName, HeaderValue};
use serde_json::Value;
use toolgate_core::schema::Definitions;
use toolgate_core::{budget, json};
use toolgate_upstream::media;
use toolgate_upstream::media::MediaKind;

use super::media_types::first_concrete;
use super::state::LoweringState;
use super::stubs;
use super::styling::styling;
use crate::document::{Dialect, Located, SpecError, text_of};
use crate::operation::{FormField, FormFields, OTHER_FIELDS};
use crate::schema::{COMPOSITIONS, is_binary};

/// The fields that a Media Type Object gives an encoding.
pub(super) fn of_form(state: &mut LoweringState<'_>, mut content: Located) -> Result<FormFields, SpecError> {
    let mut fields = FormFields::default();
    for (name, encoding) in content.take("encoding").into_members() {
        fields.insert(name, lower_encoding(state, encoding)?);
    }
    let item_encoding = content.take("itemEncoding");
    if item_encoding.value.is_object() {
        fields.insert(OTHER_FIELDS.to_owned(), lower_encoding(state, item_encoding)?);
    }
    for (index, encoding) in content.take("prefixEncoding").into_items().into_iter().enumerate() {
        fields.insert(index.to_string(), lower_encoding(state, encoding)?);
    }
    Ok(fields)
}

/// Like [`of_form`], with what the lowered `schema` says about which parts are files and what their types are.
pub(super) fn of_multipart(
    state: &mut LoweringState<'_>,
    content: Located,
    schema: &Value,
) -> Result<FormFields, SpecError> {
    let mut fields = of_form(state, content)?;
    // Styles apply to parts only from 3.1 on, but some generators state one for every part.
    if state.dialect == Dialect::OpenApi30 {
        for field in fields.values_mut() {
            field.styling = None;
        }
    }
    let definitions = state.request_schemas.definitions();
    for facet in definitions.facets(schema, &COMPOSITIONS) {
        for (name, part) in part_schemas(facet) {
            state.documents.budget.keep_entry(&name)?;
            state.documents.budget.spend(1)?;
            // In 3.1, a declared part without a type is raw bytes, unless its encoding says that it is text.
            let is_untyped = name != OTHER_FIELDS && json::members(part).all(|(keyword, _)| keyword == "description");
            let field = fields.entry(name).or_default();
            let is_text = field.content_type.as_deref().is_some_and(|stated| media::kind_of(stated) <= MediaKind::Text);
            field.is_binary |= holds_files(part, definitions) || (is_untyped && !is_text);
            if field.content_type.is_none() {
                field.content_type = content_media_type(part, definitions);
                state.documents.budget.count_use(field.content_type.as_ref().map_or(0, String::len))?;
            }
        }
    }
    Ok(fields)
}

/// Whether a caller can give a file in any field of an object with the lowered `schema`.
pub(super) fn has_files(schema: &Value, definitions: &Definitions) -> bool {
    let facets = definitions.facets(schema, &COMPOSITIONS);
    let fields = facets.iter().flat_map(|facet| json::members(&facet["properties"]).map(|(_, field)| field));
    let others = facets.iter().filter_map(|facet| facet.get("additionalProperties"));
    let mut writable = fields.chain(others).take_while(|_| !budget::is_spent()).filter(|it| it["readOnly"] != true);
    writable.any(|field| holds_files(field, definitions))
}

/// The schemas that `schema` gives its parts, under their keys in [`FormFields`].
fn part_schemas(schema: &Value) -> impl Iterator<Item = (String, &Value)> {
    let named = json::members(&schema["properties"]).map(|(name, part)| (name.clone(), part));
    let items = json::items(&schema["prefixItems"]).iter().enumerate();
    let positional = items.map(|(index, part)| (index.to_string(), part));
    let others = ["additionalProperties", "items"].map(|keyword| (OTHER_FIELDS.to_owned(), &schema[keyword]));
    named.chain(positional).chain(others).filter(|(_, part)| part.is_object())
}

/// Whether a part is a file, or an array of them.
fn holds_files(part: &Value, definitions: &Definitions) -> bool {
    let facets = definitions.facets(part, &COMPOSITIONS);
    facets.iter().any(|facet| facet["format"] == "binary" || is_binary(&facet["items"], definitions))
}

/// The media type that a part's schema states for it, or for its items.
fn content_media_type(part: &Value, definitions: &Definitions) -> Option<String> {
    let mut facets = definitions.facets(part, &COMPOSITIONS).into_iter();
    let stated =
        facets.find_map(|facet| facet["contentMediaType"].as_str().or(facet["items"]["contentMediaType"].as_str()))?;
    first_concrete(stated)
}

fn lower_encoding(state: &mut LoweringState<'_>, mut encoding: Located) -> Result<FormField, SpecError> {
    state.documents.budget.keep(1)?;
    let mut field = FormField { headers: part_headers(state, encoding.take("headers"))?, ..FormField::default() };
    let declared = &encoding.value;
    if ["style", "explode", "allowReserved"].iter().any(|key| !declared[*key].is_null()) {
        field.styling = Some(styling(stubs::field_style(&declared["style"]), declared));
    }
    field.content_type = declared["contentType"].as_str().and_then(first_concrete);
    Ok(field)
}

/// No argument carries a part's header, so only those whose value the spec gives can be sent.
fn part_headers(state: &mut LoweringState<'_>, declared: Located) -> Result<String, SpecError> {
    let mut headers = String::new();
    for (name, header) in declared.into_members() {
        let mut header = state.documents.follow(header)?;
        let schema = state.documents.follow(header.take("schema"))?.value;
        let Some(value) = fixed_value(&schema).and_then(text_of) else { continue };
        let is_set_by_gateway =
            name.eq_ignore_ascii_case("content-type") || name.eq_ignore_ascii_case("content-disposition");
        if !is_set_by_gateway && HeaderName::try_from(&name).is_ok() && HeaderValue::try_from(&value).is_ok() {
            headers += &format!("{name}: {value}\r\n");
        }
    }
    Ok(headers)
}

/// The only value that `schema` allows, or else its default.
fn fixed_value(schema: &Value) -> Option<&Value> {
    if let Some(constant) = schema.get("const") {
        return Some(constant);
    }
    match json::items(&schema["enum"]) {
        [only] => Some(only),
        _ => schema.get("default"),
    }
}
