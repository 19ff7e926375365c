//! Swagger 2.0's forms, rewritten as OpenAPI 3's, so that there is one way to lower them.

use serde_json::{Map, Value, json};
use toolgate_core::json;
use toolgate_upstream::media;
use toolgate_upstream::media::MediaKind;

use super::media_types::{may_be_json, preference};
use crate::document::{Located, is_true, text_of};

/// This key carries the collection formats that no style expresses.
pub(super) const DELIMITER: &str = "x-toolgate-delimiter";
/// The members of a parameter that are not keywords of its schema.
const PARAMETER_KEYS: [&str; 9] =
    ["name", "in", "required", "description", "collectionFormat", "allowEmptyValue", "style", "explode", "deprecated"];
/// Each response goes through all of them.
const MAX_MEDIA_TYPES: usize = 32;

/// Moves a parameter's type under `schema`, and restates its collection format.
pub(super) fn upgrade_parameter(parameter: &mut Value) {
    let schema: Map<String, Value> = json::members(parameter)
        .filter(|(key, _)| !PARAMETER_KEYS.contains(&key.as_str()))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    let explode = parameter["collectionFormat"] == "multi";
    let delimiter = match parameter["collectionFormat"].as_str() {
        Some("ssv") => Some(" "),
        Some("tsv") => Some("\t"),
        Some("pipes") => Some("|"),
        _ => None,
    };
    let Some(members) = parameter.as_object_mut() else { return };
    members.entry("schema").or_insert(schema.into());
    members.entry("explode").or_insert(explode.into());
    if let Some(delimiter) = delimiter {
        members.insert(DELIMITER.to_owned(), delimiter.into());
    }
}

/// Takes the `body` and `formData` parameters out of `parameters`, and makes a Request Body Object of them.
pub(super) fn take_body(parameters: &mut Vec<Located>, consumes: &Value) -> Option<Located> {
    let body = parameters.extract_if(.., |parameter| parameter.value["in"] == "body").last();
    let fields: Vec<Located> = parameters.extract_if(.., |parameter| parameter.value["in"] == "formData").collect();
    if let Some(Located { value, position }) = body {
        return Some(Located { value: body_from_parameter(&value, consumes), position });
    }
    let position = fields.first()?.position.clone();
    Some(Located { value: body_from_fields(fields, consumes), position })
}

fn body_from_parameter(parameter: &Value, consumes: &Value) -> Value {
    // Each type gets a copy of the schema, so only those that could be chosen are offered.
    let best = media_types(consumes).min_by_key(|media_type| preference(media_type));
    let best_for_a_file = media_types(consumes)
        .filter(|media_type| preference(media_type).kind != MediaKind::Json)
        .min_by_key(|media_type| preference(media_type));
    let multipart = media_types(consumes).find(|media_type| preference(media_type).kind == MediaKind::Multipart);
    let mut content = Map::new();
    for media_type in [best, best_for_a_file, multipart].into_iter().flatten() {
        content.insert(media_type.to_owned(), json!({"schema": parameter["schema"]}));
    }
    json!({"description": parameter["description"], "required": parameter["required"], "content": content})
}

fn body_from_fields(fields: Vec<Located>, consumes: &Value) -> Value {
    let media_type = form_media_type(&fields, consumes);
    let mut properties = Map::new();
    let mut encoding = Map::new();
    let mut required = Vec::new();
    for Located { value: mut field, .. } in fields {
        let Some(name) = text_of(&field["name"]).filter(|name| !name.trim().is_empty()) else { continue };
        upgrade_parameter(&mut field);
        if field["description"].is_string() && field["schema"].is_object() {
            field["schema"]["description"] = field["description"].take();
        }
        if field["type"] == "array" {
            encoding.insert(name.clone(), json!({"explode": field["explode"], DELIMITER: field[DELIMITER]}));
        }
        if is_true(&field["required"]) {
            required.push(name.clone());
        }
        properties.insert(name, field["schema"].take());
    }
    let schema =
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let content = json!({media_type: {"schema": schema, "encoding": encoding}});
    json!({"required": !required.is_empty(), "content": content})
}

fn form_media_type(fields: &[Located], consumes: &Value) -> &'static str {
    let is_consumed = |kind| json::strings(consumes).any(|media_type| media::kind_of(media_type) == kind);
    let is_file = |schema: &Value| {
        schema["type"] == "file" || (schema["format"] == "binary" && is_consumed(MediaKind::Multipart))
    };
    let has_file = fields.iter().any(|field| is_file(&field.value) || is_file(&field.value["items"]));
    if has_file || (is_consumed(MediaKind::Multipart) && !is_consumed(MediaKind::Form)) {
        "multipart/form-data"
    } else {
        "application/x-www-form-urlencoded"
    }
}

/// Restates a Response Object's `schema` as `content`.
pub(super) fn upgrade_response(response: &mut Value, produces: &Value) {
    let says_nothing = response["schema"].is_null() && json::strings(produces).next().is_none();
    if !response.is_object() || says_nothing {
        return;
    }
    let mut content: Value = media_types(produces).map(|media_type| (media_type, json!({}))).collect();
    if let Some(media_type) = media_types(produces).find(|media_type| may_be_json(media_type)) {
        content[media_type]["schema"] = response["schema"].take();
    }
    response["content"] = content;
}

/// The types in `consumes` or `produces`. JSON is assumed if there are none.
fn media_types(stated: &Value) -> impl Iterator<Item = &str> {
    let mut types: Vec<&str> = json::strings(stated).take(MAX_MEDIA_TYPES).collect();
    if types.is_empty() {
        types.push("application/json");
    }
    types.into_iter()
}

/// A Servers list from `schemes`, `host` and `basePath`. Without `schemes`, the scheme is the spec's own.
pub(super) fn servers(root: &Value, own_scheme: &str) -> Value {
    let schemes: Vec<&str> = json::strings(&root["schemes"]).collect();
    let is_secure = if schemes.is_empty() { own_scheme != "http" } else { schemes.contains(&"https") };
    let scheme = if is_secure { "https" } else { "http" };
    let path = root["basePath"].as_str().unwrap_or_default().trim_start_matches('/');
    let url = match root["host"].as_str() {
        Some(host) => format!("{scheme}://{host}/{path}"),
        None => format!("/{path}"),
    };
    json!([{"url": url}])
}
