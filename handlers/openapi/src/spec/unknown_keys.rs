//! Finding the misspelt keys of a spec that someone typed into the configuration, where no editor checks it.

use serde_json::Value;
use toolgate_core::json::{self, excerpt};
use toolgate_core::schema::subschemas;
use toolgate_core::settings::did_you_mean;

use super::paths::method_of;

/// A longer spec was generated.
const MAX_SPEC_BYTES: usize = 256 << 10;
const MAX_WARNINGS: usize = 20;
const MAX_QUOTED_BYTES: usize = 80;

// The keys of all versions, from Swagger 2.0 to OpenAPI 3.2.
const PATH_ITEM: &str =
    "summary description servers parameters additionalOperations get put post delete options head patch trace query";
const OPERATION: &str = "tags summary description externalDocs operationId parameters requestBody responses callbacks \
                         deprecated security servers consumes produces schemes";
const PARAMETER: &str = "name in description summary required deprecated allowEmptyValue style explode allowReserved \
                         schema content example examples";
const REQUEST_BODY: &str = "description summary content required";
const MEDIA_TYPE: &str = "description schema itemSchema example examples encoding prefixEncoding itemEncoding";
const SCHEMA: &str = "type format title description default deprecated readOnly writeOnly nullable example examples \
    enum const pattern minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf items \
    prefixItems additionalItems unevaluatedItems contains minContains maxContains minItems maxItems uniqueItems \
    properties patternProperties additionalProperties unevaluatedProperties propertyNames minProperties maxProperties \
    required dependentRequired dependentSchemas dependencies definitions allOf anyOf oneOf not if then else \
    discriminator xml externalDocs contentEncoding contentMediaType contentSchema";
const TYPES: &str = "string number integer boolean array object null file";

/// A warning for each key that would shape a tool if it were spelt right.
pub(super) fn warnings(text: &[u8]) -> Vec<String> {
    if text.len() > MAX_SPEC_BYTES {
        return Vec::new();
    }
    let spec: Value = serde_json::from_slice(text).unwrap_or_default();
    let mut check = Check { is_swagger: spec.get("swagger").is_some(), place: String::new(), warnings: Vec::new() };
    for (path, item) in json::members(&spec["paths"]).filter(|(path, _)| !is_extension(path)) {
        check.path_item(&excerpt(path, MAX_QUOTED_BYTES), item);
    }
    for (name, schema) in json::members(&spec["components"]["schemas"]) {
        check.place = format!("the schema {}", excerpt(name, MAX_QUOTED_BYTES));
        check.schema(schema);
    }
    check.warnings
}

struct Check {
    is_swagger: bool,
    place: String,
    warnings: Vec<String>,
}

impl Check {
    fn path_item(&mut self, path: &str, item: &Value) {
        self.place = path.to_owned();
        for (key, _) in json::members(item).filter(|(key, _)| method_of(key).is_none()) {
            self.word(key, PATH_ITEM, "a key of a path");
        }
        self.parameters(item);
        for (key, operation) in json::members(item) {
            let Some(method) = method_of(key) else { continue };
            self.place = format!("{method} {path}");
            self.keys(operation, OPERATION, "a key of an operation");
            self.parameters(operation);
            self.keys(&operation["requestBody"], REQUEST_BODY, "a key of a `requestBody`");
            for (_, media_type) in json::members(&operation["requestBody"]["content"]) {
                self.keys(media_type, MEDIA_TYPE, "a key of a media type");
                self.schema(&media_type["schema"]);
            }
        }
    }

    fn parameters(&mut self, holder: &Value) {
        for parameter in json::items(&holder["parameters"]) {
            // In Swagger, a parameter is also its own schema.
            if !self.is_swagger {
                self.keys(parameter, PARAMETER, "a key of a parameter");
            }
            self.schema(&parameter["schema"]);
        }
    }

    fn schema(&mut self, schema: &Value) {
        self.keys(schema, SCHEMA, "a keyword of a schema");
        for name in json::strings(&schema["type"]) {
            self.word(name, TYPES, "a type");
        }
        for (_, inner) in subschemas(schema) {
            self.schema(inner);
        }
    }

    fn keys(&mut self, object: &Value, known: &str, what: &str) {
        for (key, _) in json::members(object) {
            self.word(key, known, what);
        }
    }

    fn word(&mut self, word: &str, known: &str, what: &str) {
        if self.warnings.len() >= MAX_WARNINGS || is_extension(word) || known.split(' ').any(|known| known == word) {
            return;
        }
        let (quoted, suggestion) = (excerpt(word, MAX_QUOTED_BYTES), did_you_mean(word, known.split(' ')));
        let warning = format!("{}: {quoted:?} is not {what}, so it is ignored.{suggestion}", self.place);
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

fn is_extension(key: &str) -> bool {
    key.starts_with("x-") || key.starts_with('$')
}
