//! Arguments that are repeated in HTTP headers, as a schema asks with `x-mcp-header`.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderName, HeaderValue};
use serde_json::Value;

use crate::arguments::Arguments;
use crate::json::{self, Node};
use crate::schema::{DEFINITION_KEYWORDS, subschemas};
use crate::settings::ConfigError;

pub const KEYWORD: &str = "x-mcp-header";

/// An argument, and the header that repeats it.
#[derive(Clone, Debug, PartialEq)]
pub struct Mirrored {
    pub header: HeaderName,
    /// The keys that lead from the arguments down to the value.
    pub path: Vec<String>,
}

/// A use of `x-mcp-header` that the protocol does not allow. Each variant holds the keyword's value, as JSON.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MirrorKeywordError {
    #[error("its {KEYWORD} {0} is not a header name")]
    InvalidName(String),
    #[error("its {KEYWORD} {0} is repeated, or not on a string, boolean or integer property")]
    Misplaced(String),
}

impl From<MirrorKeywordError> for ConfigError {
    fn from(error: MirrorKeywordError) -> Self {
        Self::new(error.to_string())
    }
}

impl Mirrored {
    /// All that an input schema declares. One that is not valid is an error, since clients would drop the tool.
    pub fn all_in(schema: &Value) -> Result<Vec<Self>, MirrorKeywordError> {
        let mut all = Vec::new();
        collect(schema, Some(&[]), &mut all)?;
        Ok(all)
    }

    /// The value in `arguments`, unless it is absent or null.
    pub fn value_in<'a>(&self, arguments: &'a Arguments) -> Option<Node<'a>> {
        let mut value = arguments.root();
        for key in &self.path {
            value = value.get(key)?;
        }
        if value.is_null() { None } else { Some(value) }
    }
}

/// Adds what `schema` and its subschemas declare to `all`.
///
/// `path` is `None` below any keyword but `properties`, where nothing may be mirrored.
fn collect(schema: &Value, path: Option<&[String]>, all: &mut Vec<Mirrored>) -> Result<(), MirrorKeywordError> {
    if let Some(name) = schema.get(KEYWORD) {
        let header = header_for(name).ok_or_else(|| MirrorKeywordError::InvalidName(name.to_string()))?;
        let path = path.unwrap_or_default();
        let is_repeated = all.iter().any(|other| other.header == header);
        if path.is_empty() || is_repeated || !has_mirrorable_type(schema) {
            return Err(MirrorKeywordError::Misplaced(name.to_string()));
        }
        all.push(Mirrored { header, path: path.to_vec() });
    }
    for (name, property) in json::members(&schema["properties"]) {
        let property_path = path.map(|path| [path, std::slice::from_ref(name)].concat());
        collect(property, property_path.as_deref(), all)?;
    }
    for (keyword, subschema) in subschemas(schema) {
        if keyword != "properties" {
            collect(subschema, None, all)?;
        }
    }
    for keyword in DEFINITION_KEYWORDS {
        for (_, definition) in json::members(&schema[keyword]) {
            collect(definition, None, all)?;
        }
    }
    Ok(())
}

fn header_for(name: &Value) -> Option<HeaderName> {
    let name = name.as_str()?;
    if name.is_empty() {
        return None;
    }
    format!("mcp-param-{name}").parse().ok()
}

/// Whether `schema` states a type besides null, and only types that a header may repeat.
fn has_mirrorable_type(schema: &Value) -> bool {
    let mut types = json::strings(&schema["type"]).filter(|name| *name != "null").peekable();
    types.peek().is_some() && types.all(|name| matches!(name, "string" | "boolean" | "integer"))
}

/// `text` as the value of a mirror header. It is in base64 if a header could not hold it as it is.
pub fn encode(text: &str) -> HeaderValue {
    let is_printable = text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    let is_plain = is_printable && text.trim() == text && !text.starts_with("=?base64?");
    let encoded = if is_plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) };
    HeaderValue::try_from(encoded).unwrap_or(HeaderValue::from_static(""))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_plain_properties_may_be_mirrored_and_each_name_once() {
        let marked = |kind: &str, name: &str| json!({"type": kind, KEYWORD: name});
        let nested = json!({"properties": {"a": {"properties": {"b": marked("integer", "Zone")}}}});
        assert_eq!(Mirrored::all_in(&nested).unwrap()[0].path, ["a", "b"]);
        for properties in [
            json!({"a": marked("number", "A")}),
            json!({"a": marked("string", "a b")}),
            json!({"a": marked("string", "A"), "b": marked("string", "a")}),
            json!({"a": {"items": marked("string", "A")}}),
        ] {
            assert!(Mirrored::all_in(&json!({"properties": properties})).is_err(), "{properties}");
        }
    }
}
