//! Swagger 2.0's forms, rewritten as OpenAPI 3's, so that there is one way to lower them.

use serde_json::{Map, Value, json};
use toolgate_core::json;
use toolgate_upstream::media;
use toolgate_upstream::media::MediaKind;

use super::Located;
use super::bodies::preference;
use super::responses::may_be_json;

/// Carries the collection formats that no style expresses.
pub(super) const DELIMITER: &str = "x-toolgate-delimiter";
const NOT_SCHEMA: [&str; 9] =
    ["name", "in", "required", "description", "collectionFormat", "allowEmptyValue", "style", "explode", "deprecated"];

/// Moves a parameter's type under `schema`, and restates its collection format.
pub(super) fn parameter(parameter: &mut Value) {
    let schema: Map<String, Value> = json::members(parameter)
        .filter(|(key, _)| !NOT_SCHEMA.contains(&key.as_str()))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    let format = parameter["collectionFormat"].as_str().unwrap_or("csv").to_owned();
    let Some(members) = parameter.as_object_mut() else { return };
    members.entry("schema").or_insert(schema.into());
    members.entry("explode").or_insert((format == "multi").into());
    let delimiters = [("ssv", " "), ("tsv", "\t"), ("pipes", "|")];
    members
        .extend(delimiters.iter().filter(|(name, _)| *name == format).map(|(_, it)| (DELIMITER.to_owned(), json!(it))));
}

/// Takes the `body` and `formData` parameters out of `parameters`, and makes a Request Body Object of them.
pub(super) fn request_body(parameters: &mut Vec<Located>, consumes: &Value) -> Option<Located> {
    let mut taken = |place: &'static str| parameters.extract_if(.., |it| it.value["in"] == place).collect::<Vec<_>>();
    let (body, fields) = (taken("body").pop(), taken("formData"));
    if let Some(Located { value, place }) = body {
        // Each type gets a copy of the schema, so only those that could be chosen are offered.
        let best = media_types(consumes).min_by_key(|it| preference(it));
        let for_a_file = media_types(consumes).filter(|it| preference(it).0 != MediaKind::Json);
        let offered = best.into_iter().chain(for_a_file.min_by_key(|it| preference(it)));
        let content: Value = offered.map(|media_type| (media_type, json!({"schema": value["schema"]}))).collect();
        let value = json!({"description": value["description"], "required": value["required"], "content": content});
        return Some(Located { value, place });
    }
    let place = fields.first()?.place.clone();
    let consumed = |kind| json::strings(consumes).any(|media_type| media::kind_of(media_type) == kind);
    let has_file = fields.iter().any(|field| field.value["type"] == "file" || field.value["items"]["type"] == "file");
    let media_type = match has_file || (consumed(MediaKind::Multipart) && !consumed(MediaKind::Form)) {
        true => "multipart/form-data",
        false => "application/x-www-form-urlencoded",
    };
    let (mut properties, mut encoding, mut required) = (Map::new(), Map::new(), Vec::new());
    for Located { value: mut field, .. } in fields {
        let Some(name) = super::text_of(&field["name"]) else { continue };
        parameter(&mut field);
        if field["description"].is_string() && field["schema"].is_object() {
            field["schema"]["description"] = field["description"].take();
        }
        if field["type"] == "array" {
            encoding.insert(name.clone(), json!({"explode": field["explode"], DELIMITER: field[DELIMITER]}));
        }
        required.extend(super::is_true(&field["required"]).then(|| name.clone()));
        properties.insert(name, field["schema"].take());
    }
    let schema =
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let content = json!({media_type: {"schema": schema, "encoding": encoding}});
    Some(Located { value: json!({"required": !required.is_empty(), "content": content}), place })
}

/// Restates a Response Object's `schema` as `content`.
pub(super) fn response(response: &mut Value, produces: &Value, is_no_content: bool) {
    let is_silent = response["schema"].is_null() && json::strings(produces).next().is_none();
    if response.is_object() && !is_silent && !is_no_content {
        let mut content: Value = media_types(produces).map(|media_type| (media_type, json!({}))).collect();
        if let Some(media_type) = media_types(produces).find(|it| may_be_json(it)) {
            content[media_type]["schema"] = response["schema"].take();
        }
        response["content"] = content;
    }
}

fn media_types(stated: &Value) -> impl Iterator<Item = &str> {
    // Each response goes through them all.
    const MOST_TYPES: usize = 32;
    let assumed = json::strings(stated).next().is_none().then_some("application/json");
    json::strings(stated).take(MOST_TYPES).chain(assumed)
}

/// A Servers list from `schemes`, `host` and `basePath`. Without `schemes`, the scheme is the spec's own.
pub(super) fn servers(root: &Value, own_scheme: &str) -> Value {
    let (schemes, host, base_path) = (&root["schemes"], &root["host"], &root["basePath"]);
    let is_secure = match json::strings(schemes).next() {
        Some(_) => json::strings(schemes).any(|scheme| scheme == "https"),
        None => own_scheme != "http",
    };
    let scheme = if is_secure { "https" } else { "http" };
    let path = base_path.as_str().unwrap_or_default().trim_start_matches('/');
    json!([{"url": host.as_str().map_or_else(|| format!("/{path}"), |host| format!("{scheme}://{host}/{path}"))}])
}
