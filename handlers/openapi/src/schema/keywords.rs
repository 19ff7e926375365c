//! Lowering one schema's keywords. Those that are unknown or ill-formed are left out, so the result is always valid.

use serde_json::{Map, Value, json};
use toolgate_core::json;
use toolgate_core::schema::also_fit;

use super::{Direction, Lowerer, shape};
use crate::spec::{Documents, Place, is_true, text_of};

const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];
/// Longer examples cost a model more than they teach it.
const LONGEST_EXAMPLE: usize = 200;

impl Lowerer {
    /// `place` is that of `schema`, or of something around it that has the same base for references.
    pub(super) fn convert(
        &mut self,
        documents: &mut Documents<'_>,
        schema: &Value,
        place: &Place,
    ) -> Result<Value, String> {
        let Value::Object(members) = schema else {
            return Ok(if *schema == false && self.direction == Direction::Request { false.into() } else { json!({}) });
        };
        let reference = ["$ref", "$dynamicRef", "$recursiveRef"].iter().find_map(|key| schema[*key].as_str());
        let only_annotations = reference.is_some() && !self.applies_siblings;
        let mut lowered = Map::new();
        for (keyword, value) in members.iter().filter(|(keyword, _)| !only_annotations || shape::is_annotation(keyword))
        {
            let entry = match self.plain_keyword(keyword, value, schema) {
                Some(entry) => Some(entry),
                None => self.nested_keyword(documents, keyword, schema, place)?,
            };
            lowered.extend(entry.map(|(keyword, value)| (keyword.to_owned(), value)));
        }
        if let Some(reference) = reference {
            let target = documents.resolve(place, reference)?;
            // `finish` makes it a plain `$ref` again where it can.
            also_fit(&mut lowered, self.reference_to(documents, target));
        }
        if self.direction == Direction::Request {
            self.has_read_only |= lowered.contains_key("readOnly");
            self.dispatch_by_discriminator(documents, schema, place, &mut lowered)?;
        }
        Ok(shape::finish(lowered, schema, self.direction))
    }

    /// A keyword that holds no schema.
    fn plain_keyword<'a>(&mut self, keyword: &'a str, value: &Value, schema: &Value) -> Option<(&'a str, Value)> {
        let number = |value: &Value| value.as_number().cloned().or_else(|| value.as_str()?.trim().parse().ok());
        let kept = match keyword {
            "type" => types(value)?,
            "description" | "title" => {
                text_of(value).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())?.into()
            }
            "deprecated" => is_true(value).then_some(true)?.into(),
            "enum" if self.direction == Direction::Response => return short_examples(json::items(value), 20),
            _ if self.direction == Direction::Response => return None,
            "readOnly" | "uniqueItems" => is_true(value).then_some(true)?.into(),
            "format" | "contentEncoding" | "contentMediaType" => value.as_str()?.into(),
            "const" | "default" => value.clone(),
            "enum" => value.as_array().filter(|all| !all.is_empty())?.clone().into(),
            "example" => return short_examples(std::slice::from_ref(value), 1),
            "examples" => return short_examples(json::items(value), 3),
            "pattern" => value.as_str().map(without_slashes).filter(|pattern| self.is_enforceable(pattern))?.into(),
            "required" => names(value)?,
            "dependentRequired" | "dependencies" => {
                let lists: Map<_, _> =
                    json::members(value).filter_map(|(name, list)| Some((name.clone(), names(list)?))).collect();
                return (!lists.is_empty()).then(|| ("dependentRequired", lists.into()));
            }
            "minimum" if is_true(&schema["exclusiveMinimum"]) => {
                return Some(("exclusiveMinimum", number(value)?.into()));
            }
            "maximum" if is_true(&schema["exclusiveMaximum"]) => {
                return Some(("exclusiveMaximum", number(value)?.into()));
            }
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => number(value)?.into(),
            "multipleOf" => number(value).filter(|it| it.as_f64().is_some_and(|it| it > 0.0))?.into(),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" | "minContains"
            | "maxContains" => {
                number(value)?.as_f64().filter(|it| (0.0..9e15).contains(it)).map(|it| it as u64)?.into()
            }
            _ => return None,
        };
        Some((keyword, kept))
    }

    /// A keyword that holds schemas.
    fn nested_keyword<'a>(
        &mut self,
        documents: &mut Documents<'_>,
        keyword: &'a str,
        schema: &Value,
        place: &Place,
    ) -> Result<Option<(&'a str, Value)>, String> {
        let value = &schema[keyword];
        let is_tuple = schema["items"].is_array();
        let lowered_as = match (keyword, self.direction) {
            // A parent that lists the children that extend it would make a circle.
            ("oneOf" | "anyOf", Direction::Response)
                if schema.get("discriminator").and(schema.get("properties")).is_some() =>
            {
                return Ok(None);
            }
            ("properties" | "allOf" | "anyOf", _) => keyword,
            ("oneOf", Direction::Response) => "anyOf",
            ("items", Direction::Response) if !is_tuple && schema.get("prefixItems").is_none() => keyword,
            ("additionalProperties", Direction::Response)
                if value.is_object() && schema.get("patternProperties").is_none() =>
            {
                keyword
            }
            (_, Direction::Response) => return Ok(None),
            ("items", _) if is_tuple => "prefixItems",
            ("additionalItems", _) if is_tuple => "items",
            ("dependencies", _) => "dependentSchemas",
            // With a pattern ignored, the keys that it allowed would count as additional.
            ("additionalProperties", _)
                if !json::members(&schema["patternProperties"]).all(|(it, _)| self.is_enforceable(it)) =>
            {
                return Ok(None);
            }
            (
                "oneOf" | "prefixItems" | "patternProperties" | "dependentSchemas" | "items" | "additionalProperties",
                _,
            )
            | (
                "propertyNames"
                | "contains"
                | "not"
                | "if"
                | "then"
                | "else"
                | "unevaluatedItems"
                | "unevaluatedProperties",
                _,
            ) => keyword,
            _ => return Ok(None),
        };
        let place = place.towards(keyword);
        let is_schema = |value: &Value| value.is_object() || value.is_boolean();
        let lowered = match lowered_as {
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => {
                let each =
                    |(index, item): (usize, &Value)| self.convert(documents, item, &place.towards(&index.to_string()));
                let items = json::items(value).iter().enumerate().map(each).collect::<Result<Vec<_>, _>>()?;
                (!items.is_empty()).then(|| items.into())
            }
            "properties" | "patternProperties" | "dependentSchemas" => {
                let mut named = Map::new();
                for (name, member) in json::members(value).filter(|(_, member)| is_schema(member) || member.is_null()) {
                    let is_wanted = match self.direction {
                        Direction::Response => !is_true(&member["writeOnly"]),
                        Direction::Request => lowered_as != "patternProperties" || self.is_enforceable(name),
                    };
                    if is_wanted {
                        named.insert(name.clone(), self.convert(documents, member, &place.towards(name))?);
                    }
                }
                value.is_object().then(|| named.into())
            }
            _ if value.is_boolean() => Some(value.clone()),
            _ => value.is_object().then(|| self.convert(documents, value, &place)).transpose()?,
        };
        Ok(lowered.map(|lowered| (lowered_as, lowered)))
    }
}

fn types(value: &Value) -> Option<Value> {
    let mut types = Vec::new();
    // In a YAML list, an unquoted `null` is not text.
    let stated = json::strings(value).chain(json::items(value).iter().filter(|it| it.is_null()).map(|_| "null"));
    for name in stated.map(|name| if name == "file" { "string" } else { name }) {
        let known = TYPES.iter().find(|known| known.eq_ignore_ascii_case(name))?;
        types.extend((!types.contains(known)).then_some(*known));
    }
    match types[..] {
        [] => None,
        [only] => Some(only.into()),
        _ => Some(types.into()),
    }
}

/// A pattern that was written as a JavaScript literal, such as `/^a+$/`, could match nothing as it stands.
fn without_slashes(pattern: &str) -> &str {
    let inner = pattern.strip_prefix('/').and_then(|rest| rest.strip_suffix('/').or(rest.strip_suffix("/g")));
    inner.filter(|inner| inner.starts_with('^') || inner.ends_with('$')).unwrap_or(pattern)
}

fn names(list: &Value) -> Option<Value> {
    let names: indexmap::IndexSet<String> = json::items(list).iter().filter_map(text_of).collect();
    (!names.is_empty()).then(|| names.into_iter().collect())
}

fn short_examples(examples: &[Value], most: usize) -> Option<(&'static str, Value)> {
    let short: Vec<Value> = examples
        .iter()
        .filter(|it| !it.is_null() && json::size_of(it) <= LONGEST_EXAMPLE)
        .take(most)
        .cloned()
        .collect();
    (!short.is_empty()).then(|| ("examples", short.into()))
}
