//! What model APIs demand of a tool's input schema, beyond what they demand of any schema.

use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};

use crate::json;
use crate::schema::definitions::{Definitions, definition_name};
use crate::schema::keywords::change_each;

const COMPOSITIONS: [&str; 4] = ["$ref", "allOf", "anyOf", "oneOf"];
/// This is enough for any real composition.
const MAX_PARTS: usize = 256;
const MAX_ALTERNATIVES_BYTES: usize = 500;

/// Makes `root` a plain object that lists the properties of all that it is composed of.
pub(in crate::schema) fn flatten(root: &mut Value, definitions: &Definitions) {
    let is_composed = COMPOSITIONS.iter().any(|keyword| root.get(keyword).is_some());
    let mut gatherer = Gatherer { definitions, seen: HashSet::default(), parts: 0, alternatives: Vec::new() };
    let gathered = if is_composed { Some(gatherer.gather(root)) } else { None };
    let alternatives = gatherer.alternatives.join(" ");
    let Value::Object(members) = root else { return };
    members.retain(|keyword, _| !COMPOSITIONS.contains(&keyword.as_str()));
    members.retain(|keyword, _| !["not", "enum", "const"].contains(&keyword.as_str()));
    members.insert("type".into(), "object".into());
    members.entry("properties").or_insert(json!({}));
    let Some(Gathered { properties, required }) = gathered else { return };
    members.shift_remove("unevaluatedProperties");
    members.insert("properties".into(), properties.into());
    if !required.is_empty() {
        members.insert("required".into(), required.into_iter().collect());
    }
    if !alternatives.is_empty() {
        let own = members.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{own} {}", json::excerpt(&alternatives, MAX_ALTERNATIVES_BYTES));
        members.insert("description".into(), description.trim().into());
    }
}

#[derive(Default)]
struct Gathered {
    properties: Map<String, Value>,
    required: IndexSet<String>,
}

struct Gatherer<'a> {
    definitions: &'a Definitions,
    /// The names of the definitions that have been gathered.
    seen: HashSet<String>,
    parts: usize,
    /// Sentences on what the variants require, which a plain object cannot state.
    alternatives: Vec<String>,
}

impl Gatherer<'_> {
    fn gather(&mut self, schema: &Value) -> Gathered {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Gathered::default();
        }
        let properties = schema["properties"].as_object().cloned().unwrap_or_default();
        let required = json::strings(&schema["required"]).map(String::from).collect();
        let mut parts = vec![Gathered { properties, required }];
        if let Some(target) = self.definitions.target(schema)
            && self.seen.insert(definition_name(schema).unwrap_or_default().to_owned())
        {
            parts.push(self.gather(target));
        }
        parts.extend(json::items(&schema["allOf"]).iter().map(|part| self.gather(part)));
        for keyword in ["anyOf", "oneOf"] {
            parts.push(self.gather_variants(json::items(&schema[keyword])));
        }
        let required = parts.iter().flat_map(|part| part.required.iter().cloned()).collect();
        Gathered { properties: merge_properties(parts, "allOf"), required }
    }

    fn gather_variants(&mut self, variants: &[Value]) -> Gathered {
        let variants: Vec<Gathered> = variants.iter().map(|variant| self.gather(variant)).collect();
        let mut required = variants.first().map(|first| first.required.clone()).unwrap_or_default();
        required.retain(|name| variants.iter().all(|variant| variant.required.contains(name)));
        let own_names =
            |variant: &Gathered| Vec::from_iter(variant.required.difference(&required).cloned()).join(" and ");
        let choices: IndexSet<String> = variants.iter().map(own_names).collect();
        if !choices.is_empty() && !choices.contains("") {
            self.alternatives.push(format!("Give {}.", Vec::from_iter(choices).join(", or ")));
        }
        Gathered { properties: merge_properties(variants, "anyOf"), required }
    }
}

/// A property that the parts describe differently gets all of their schemas, under `keyword`.
fn merge_properties(parts: Vec<Gathered>, keyword: &str) -> Map<String, Value> {
    let mut all = IndexMap::<String, Vec<Value>>::new();
    for (name, schema) in parts.into_iter().flat_map(|part| part.properties) {
        let schemas = all.entry(name).or_default();
        if !schemas.contains(&schema) {
            schemas.push(schema);
        }
    }
    let merge = |mut schemas: Vec<Value>| {
        if schemas.len() == 1 {
            schemas.remove(0)
        } else if keyword == "allOf" && schemas.contains(&Value::Bool(false)) {
            Value::Bool(false)
        } else {
            json!({keyword: schemas})
        }
    };
    all.into_iter().map(|(name, schemas)| (name, merge(schemas))).collect()
}

/// Gemini refuses a whole listing over `""` in an `enum`. Calls are validated against the schema that still has it.
pub(in crate::schema) fn hide_empty_options(advertised: &mut Value) {
    change_each(advertised, &mut |schema| {
        let Some(Value::Array(options)) = schema.get_mut("enum") else { return };
        if !options.iter().any(|option| option == "") {
            return;
        }
        options.retain(|option| option != "");
        if options.iter().all(Value::is_null) {
            // The empty string is all that there is to send, as where it clears a field.
            schema.shift_remove("enum");
            schema.entry("type").or_insert("string".into());
            schema.insert("maxLength".into(), 0.into());
        } else if schema.get("default").is_some_and(|default| default == "") {
            schema.shift_remove("default");
        }
    });
}
