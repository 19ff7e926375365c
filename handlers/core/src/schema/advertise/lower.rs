//! Bringing a well-formed, self-contained schema of any draft to the form that a spec's schemas have.

use std::ptr;

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value, json};

use crate::json;
use crate::schema::definitions::{Definitions, REFERENCE_PREFIX};
use crate::schema::dialect::{Dialect, at_pointer, named_parts};
use crate::schema::keywords::{Nesting, also_fit, nesting};
use crate::schema::pattern::is_portable;

const ANNOTATIONS: [&str; 5] = ["title", "description", "default", "examples", "deprecated"];
/// The other keywords that are shown as they are.
const ASSERTIONS: [&str; 23] = [
    "type",
    "enum",
    "const",
    "required",
    "dependentRequired",
    "format",
    "pattern",
    "contentEncoding",
    "contentMediaType",
    "uniqueItems",
    "multipleOf",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
    "minContains",
    "maxContains",
];
const MAX_NAME_BYTES: usize = 80;

/// The root in JSON Schema 2020-12, and the definitions that it refers to.
pub(in crate::schema) fn lower(document: &Value) -> (Value, Definitions) {
    let mut lowerer = Lowerer {
        document,
        dialect: Dialect::of(document),
        named_parts: named_parts(document),
        names: HashMap::default(),
        taken_names: HashSet::default(),
        pending: Vec::new(),
        definitions: Definitions::default(),
    };
    let root = lowerer.convert(document);
    while let Some((name, target)) = lowerer.pending.pop() {
        let definition = lowerer.convert(target);
        lowerer.definitions.schemas.insert(name, definition);
    }
    (root, lowerer.definitions)
}

struct Lowerer<'a> {
    document: &'a Value,
    dialect: Dialect,
    named_parts: HashMap<String, &'a Value>,
    /// The name of the definition that each target of a reference becomes.
    names: HashMap<*const Value, String>,
    taken_names: HashSet<String>,
    pending: Vec<(String, &'a Value)>,
    definitions: Definitions,
}

impl Lowerer<'_> {
    fn convert(&mut self, schema: &Value) -> Value {
        let Value::Object(members) = schema else { return if *schema == false { false.into() } else { json!({}) } };
        let reference = ["$ref", "$dynamicRef", "$recursiveRef"].iter().find_map(|keyword| schema[*keyword].as_str());
        let keeps_only_annotations = reference.is_some() && self.dialect < Dialect::Draft2019;
        let mut lowered = Map::new();
        for (keyword, value) in members {
            if ANNOTATIONS.contains(&keyword.as_str()) {
                lowered.insert(keyword.clone(), value.clone());
            } else if !keeps_only_annotations {
                self.convert_keyword(keyword, value, schema, &mut lowered);
            }
        }
        let of_keys = json::members(&schema["patternProperties"]).map(|(pattern, _)| pattern.as_str());
        for pattern in of_keys.chain(schema["pattern"].as_str()).filter(|pattern| !is_portable(pattern)) {
            self.definitions.unportable_patterns.insert(pattern.to_owned());
        }
        if let Some(name) = reference.and_then(|reference| self.definition_for(reference)) {
            let reference = format!("{REFERENCE_PREFIX}{name}");
            if lowered.keys().all(|keyword| ANNOTATIONS.contains(&keyword.as_str())) {
                lowered.insert("$ref".into(), reference.into());
            } else {
                also_fit(&mut lowered, json!({"$ref": reference}));
            }
        }
        lowered.into()
    }

    fn convert_keyword(&mut self, keyword: &str, value: &Value, schema: &Value, lowered: &mut Map<String, Value>) {
        let name = match keyword {
            "items" if value.is_array() => "prefixItems",
            "additionalItems" if schema["items"].is_array() => "items",
            "minimum" if schema["exclusiveMinimum"] == true => "exclusiveMinimum",
            "maximum" if schema["exclusiveMaximum"] == true => "exclusiveMaximum",
            "exclusiveMinimum" | "exclusiveMaximum" if value.is_boolean() => return,
            "required" if json::items(value).is_empty() => return,
            "dependencies" => return self.convert_dependencies(value, lowered),
            other => other,
        };
        let converted = match nesting(name) {
            Some(Nesting::One) if value.is_boolean() => value.clone(),
            Some(Nesting::One) => self.convert(value),
            Some(Nesting::List) => json::items(value).iter().map(|item| self.convert(item)).collect(),
            Some(Nesting::Named) => json::members(value).map(|(key, member)| (key, self.convert(member))).collect(),
            None if ASSERTIONS.contains(&name) || name == "x-mcp-header" => value.clone(),
            None => return,
        };
        lowered.insert(name.to_owned(), converted);
    }

    fn convert_dependencies(&mut self, dependencies: &Value, lowered: &mut Map<String, Value>) {
        for (name, dependency) in json::members(dependencies) {
            let (keyword, converted) = if dependency.is_array() {
                ("dependentRequired", dependency.clone())
            } else {
                ("dependentSchemas", self.convert(dependency))
            };
            if let Value::Object(named) = lowered.entry(keyword).or_insert(json!({})) {
                named.insert(name.clone(), converted);
            }
        }
    }

    /// The name of the definition that `reference` leads to, which is queued if it is new.
    fn definition_for(&mut self, reference: &str) -> Option<String> {
        let local = reference.strip_prefix(self.document["$id"].as_str().unwrap_or_default()).unwrap_or(reference);
        let target = at_pointer(self.document, local).or_else(|| self.named_parts.get(reference).copied())?;
        if let Some(name) = self.names.get(&ptr::from_ref(target)) {
            return Some(name.clone());
        }
        let mut name = reference.rsplit(['/', '#']).next().unwrap_or_default().to_owned();
        name.retain(|character| character.is_ascii_alphanumeric() || matches!(character, '_' | '-'));
        name.truncate(MAX_NAME_BYTES);
        // No other name has a dot.
        if name.is_empty() || !self.taken_names.insert(name.clone()) {
            name = format!("{}.{}", if name.is_empty() { "root" } else { &name }, self.names.len());
        }
        self.names.insert(target, name.clone());
        self.pending.push((name.clone(), target));
        Some(name)
    }
}
