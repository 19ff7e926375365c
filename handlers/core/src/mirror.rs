//! Arguments that travel in headers too, as `x-mcp-header` asks.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderName, HeaderValue};
use serde_json::Value;

use crate::json;
use crate::schema::subschemas;

pub const KEYWORD: &str = "x-mcp-header";

#[derive(Clone, Debug, PartialEq)]
pub struct Mirrored {
    pub header: HeaderName,
    /// From the arguments down to the value.
    pub path: Vec<String>,
}

impl Mirrored {
    /// Those that an input schema declares. Clients drop a tool over one that is not valid.
    pub fn all_in(schema: &Value) -> Result<Vec<Self>, String> {
        let mut all = Vec::new();
        collect(schema, Some(&[]), &mut all).map(|()| all)
    }

    /// The value in `arguments`, unless it is absent or null.
    pub fn value_in<'a>(&self, arguments: &'a Value) -> Option<&'a Value> {
        self.path.iter().try_fold(arguments, |value, key| value.get(key)).filter(|value| !value.is_null())
    }
}

/// `path` is `None` below anything but `properties`.
fn collect(schema: &Value, path: Option<&[String]>, all: &mut Vec<Mirrored>) -> Result<(), String> {
    if let Some(name) = schema.get(KEYWORD) {
        let header =
            name.as_str().filter(|name| !name.is_empty()).and_then(|name| format!("mcp-param-{name}").parse().ok());
        let header: HeaderName = header.ok_or_else(|| format!("its {KEYWORD} {name} is not a header name"))?;
        let mut kinds = json::strings(&schema["type"]).filter(|kind| *kind != "null").peekable();
        let is_plain = kinds.peek().is_some() && kinds.all(|kind| ["string", "boolean", "integer"].contains(&kind));
        let path = path.filter(|path| !path.is_empty() && is_plain && all.iter().all(|other| other.header != header));
        let misplaced = || format!("its {KEYWORD} {name} is repeated, or not on a string, boolean or integer property");
        all.push(Mirrored { header, path: path.ok_or_else(misplaced)?.to_vec() });
    }
    for (name, property) in json::members(&schema["properties"]) {
        collect(property, path.map(|path| [path, std::slice::from_ref(name)].concat()).as_deref(), all)?;
    }
    let defined = ["$defs", "definitions"].into_iter().flat_map(|key| json::members(&schema[key])).map(|(_, it)| it);
    let others = subschemas(schema).filter(|(keyword, _)| *keyword != "properties").map(|(_, inner)| inner);
    others.chain(defined).try_for_each(|inner| collect(inner, None, all))
}

/// Text as a mirror header, in base64 where a header could not hold it as it is.
pub fn encode(text: &str) -> HeaderValue {
    let is_plain =
        text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text && !text.starts_with("=?base64?");
    let text = if is_plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) };
    HeaderValue::try_from(text).unwrap_or(HeaderValue::from_static(""))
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
