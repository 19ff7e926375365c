//! Lowering a request body: which media type is sent, and how its fields are written.

use http::{HeaderName, HeaderValue};
use serde_json::{Value, json};
use toolgate_core::json;
use toolgate_core::tool::{Location, Parameter};
use toolgate_upstream::media;
use toolgate_upstream::media::MediaKind;

use super::lower::Context;
use super::parameters::{Argument, query_style, styling};
use super::{Located, is_true, text_of};
use crate::operation::{Body, BodyKind, Field, Fields, LONE_PART};
use crate::schema::{COMPOSITIONS, add_note, binary_schema};

/// Lower is better.
pub(super) fn preference(media_type: &str) -> (MediaKind, u8) {
    match media::essence(media_type).as_str() {
        "application/json" => (MediaKind::Json, 0),
        // Kubernetes lists it first, beside a schema that fits only the other patch types.
        "application/json-patch+json" => (MediaKind::Json, 2),
        "*/*" | "application/*" | "application/*+json" => (MediaKind::Json, 3),
        "multipart/form-data" => (MediaKind::Multipart, 0),
        essence => (media::kind_of(essence), if essence.contains('*') { 3 } else { 1 }),
    }
}

impl Context<'_> {
    pub fn request_body(&mut self, body: Located) -> Result<Option<(Argument, Body)>, String> {
        let mut body = self.documents.follow(body)?;
        let mut offered = body.take("content").into_members();
        offered.sort_by_key(|(media_type, _)| preference(media_type));
        let mut chosen = None;
        for (media_type, described) in offered {
            let mut described = self.documents.follow(described)?;
            let schema = self.requests.lower(&mut self.documents, &described.take("schema"))?;
            // A file that is offered as JSON too is better sent under a type of its own.
            let is_fallback = preference(&media_type).0 == MediaKind::Json && self.is_binary(&schema);
            if chosen.is_none() || !is_fallback {
                chosen = Some((media_type, schema, described));
            }
            if !is_fallback {
                break;
            }
        }
        let Some((media_type, schema, described)) = chosen else { return Ok(None) };
        let (mut schema, content_type, kind) = self.encoded_as(&media_type, schema, described)?;
        self.requests.make_argument(&mut self.documents, &mut schema, text_of(&body.value["description"]))?;
        if let Some(note) = note_on(&kind, &media_type) {
            add_note(&mut schema, &note);
        }
        let content_type =
            HeaderValue::try_from(content_type).map_err(|_| format!("{media_type:?} is not a media type"))?;
        let is_required = is_true(&body.value["required"]);
        let parameter =
            Parameter { argument: "body".into(), wire_name: "body".into(), location: Location::Body, is_required };
        Ok(Some((Argument { parameter, schema }, Body { content_type, kind })))
    }

    /// The argument's schema, the content type and the encoder for one media type.
    fn encoded_as(
        &mut self,
        media_type: &str,
        schema: Value,
        described: Located,
    ) -> Result<(Value, String, BodyKind), String> {
        let (essence, is_range) = (media::essence(media_type), media_type.contains('*'));
        let stated_or = |usual: &str| if is_range { usual } else { media_type }.to_owned();
        let as_bytes = || {
            (binary_schema(), stated_or("application/octet-stream"), BodyKind::Bytes { is_typed_by_caller: is_range })
        };
        let multipart_type = || if is_range { "multipart/form-data" } else { &essence }.to_owned();
        let kind = self.requests.definitions().type_of(&schema);
        Ok(match preference(media_type).0 {
            // The spec names no part, and a multipart body must have one.
            MediaKind::Multipart if self.is_binary(&schema) => {
                let fields = [(LONE_PART.to_owned(), Field { is_binary: true, ..Field::default() })].into_iter();
                (binary_schema(), multipart_type(), BodyKind::Multipart(fields.collect()))
            }
            _ if self.is_binary(&schema) => as_bytes(),
            MediaKind::Json => (schema, stated_or("application/json"), BodyKind::Json),
            MediaKind::Form if kind.as_ref().is_none_or(|kind| kind != "string") => {
                let fields = self.fields(&schema, described, false)?;
                (schema, media_type.to_owned(), BodyKind::Form(fields))
            }
            MediaKind::Multipart => {
                let fields = self.fields(&schema, described, true)?;
                (schema, multipart_type(), BodyKind::Multipart(fields))
            }
            MediaKind::Text | MediaKind::Form => {
                let is_scalar =
                    kind.as_ref().is_some_and(|kind| json::strings(kind).all(|it| it != "object" && it != "array"));
                let schema = if is_scalar { schema } else { json!({"type": "string"}) };
                // The text is sent as UTF-8, whatever the spec says.
                let content_type = match media::charset(media_type).is_some() || essence.starts_with("text/") {
                    true => format!("{}; charset=utf-8", if is_range { "text/plain" } else { &essence }),
                    false => stated_or("text/plain"),
                };
                (schema, content_type, BodyKind::Text)
            }
            // The API wants the base64 itself.
            _ if self.has_facet(&schema, |it| it["format"] == "byte" || it["contentEncoding"].is_string()) => {
                (schema, stated_or("application/octet-stream"), BodyKind::Text)
            }
            _ => as_bytes(),
        })
    }

    fn has_facet(&self, schema: &Value, test: impl Fn(&Value) -> bool) -> bool {
        self.requests.definitions().facets(schema, &COMPOSITIONS).into_iter().any(test)
    }

    fn is_binary(&self, schema: &Value) -> bool {
        self.has_facet(schema, |facet| facet["format"] == "binary")
    }

    /// How each field of a form is written. The key `""` stands for every other field.
    pub fn fields(&mut self, schema: &Value, mut described: Located, is_multipart: bool) -> Result<Fields, String> {
        let mut fields = Fields::default();
        let positional = described.take("prefixEncoding").into_items().into_iter().enumerate();
        let others =
            Some(described.take("itemEncoding")).filter(|it| it.value.is_object()).map(|it| (String::new(), it));
        let encodings = described.take("encoding").into_members().into_iter().chain(others);
        for (name, encoding) in encodings.chain(positional.map(|(index, it)| (index.to_string(), it))) {
            let mut field = self.field(encoding)?;
            // Styles apply to parts only from 3.1 on, but some generators state one for every part.
            field.styling.take_if(|_| is_multipart && self.is_3_0);
            fields.insert(name, field);
        }
        for facet in self.requests.definitions().facets(schema, &COMPOSITIONS).into_iter().filter(|_| is_multipart) {
            let named = json::members(&facet["properties"]).map(|(name, property)| (name.clone(), property));
            let positional =
                json::items(&facet["prefixItems"]).iter().enumerate().map(|(index, it)| (index.to_string(), it));
            let others = ["additionalProperties", "items"].map(|key| (String::new(), &facet[key]));
            for (name, property) in named.chain(positional).chain(others).filter(|(_, it)| it.is_object()) {
                self.documents.count_entry(&name)?;
                let is_declared = !name.is_empty();
                let field = fields.entry(name).or_default();
                let stated = field.content_type.as_deref().map(media::kind_of);
                // In 3.1, a part without a type is raw bytes.
                let is_untyped = json::members(property).all(|(keyword, _)| keyword == "description");
                field.is_binary |= self
                    .has_facet(property, |it| it["format"] == "binary" || self.is_binary(&it["items"]))
                    || (is_untyped && is_declared && stated.is_none_or(|kind| kind > MediaKind::Text));
                let mut facets = self.requests.definitions().facets(property, &COMPOSITIONS).into_iter();
                let own_type =
                    facets.find_map(|it| it["contentMediaType"].as_str().or(it["items"]["contentMediaType"].as_str()));
                field.content_type = field.content_type.take().or_else(|| concrete(own_type?));
            }
        }
        Ok(fields)
    }

    fn field(&mut self, mut encoding: Located) -> Result<Field, String> {
        let mut headers = String::new();
        for (name, header) in encoding.take("headers").into_members() {
            // No argument carries a part's header, so only one with a single possible value can be sent.
            let mut header = self.documents.follow(header)?;
            let schema = self.documents.follow(header.take("schema"))?.value;
            let only = schema.get("enum").filter(|all| json::items(all).len() == 1).map(|all| &all[0]);
            let value = schema.get("const").or(only).or(schema.get("default")).and_then(text_of);
            let is_own = ["content-type", "content-disposition"].iter().any(|own| own.eq_ignore_ascii_case(&name));
            if let Some(value) =
                value.filter(|it| !is_own && HeaderName::try_from(&name).is_ok() && HeaderValue::try_from(it).is_ok())
            {
                headers += &format!("{name}: {value}\r\n");
            }
        }
        let declared = &encoding.value;
        let is_styled = ["style", "explode", "allowReserved"].iter().any(|key| !declared[*key].is_null());
        let style = query_style(&serde_json::from_value(declared["style"].clone()).unwrap_or_default());
        Ok(Field {
            styling: is_styled.then(|| styling(style, declared)),
            content_type: declared["contentType"].as_str().and_then(concrete),
            is_binary: false,
            headers,
        })
    }
}

/// The first media type of a list that is not a range.
fn concrete(list: &str) -> Option<String> {
    list.split(',')
        .find_map(|one| one.trim().parse::<mime::Mime>().ok().filter(|_| !one.contains('*')))
        .map(|it| it.to_string())
}

/// What the model must know of a body's encoding that its schema does not say.
fn note_on(kind: &BodyKind, media_type: &str) -> Option<String> {
    match kind {
        BodyKind::Json | BodyKind::Form(_) => None,
        BodyKind::Text => Some(format!("Sent as it is, as {media_type}.")),
        BodyKind::Bytes { is_typed_by_caller: false } => Some(format!("Content of type {media_type}, as base64.")),
        BodyKind::Bytes { .. } => Some(format!("Content of type {media_type}, as `data:TYPE;base64,DATA`.")),
        BodyKind::Multipart(fields) => {
            let mut files: Vec<&str> =
                fields.iter().filter(|(_, it)| it.is_binary).map(|(name, _)| name.as_str()).collect();
            files.sort_unstable();
            let names =
                files.iter().filter(|name| !name.is_empty()).map(|name| format!(" `{name}`")).collect::<String>();
            let how = "as base64, or as `data:TYPE;name=FILE_NAME;base64,DATA` to name the file";
            (!files.is_empty()).then(|| format!("Give each file{names} {how}."))
        }
    }
}
