//! What strict clients and model APIs demand of every listing.

use std::collections::HashSet;

use serde_json::Value;
use toolgate_core::json::{items, members, strings};

const MAPS: [&str; 4] = ["properties", "patternProperties", "dependentSchemas", "$defs"];
const SLOTS: &str = "allOf anyOf oneOf not if then else items prefixItems contains additionalProperties \
                     propertyNames unevaluatedItems unevaluatedProperties";
/// The budget of 32 KiB is counted before a schema is written, so it is not exact.
const MOST_BYTES: usize = 40 * 1024;

pub fn check_tools(tools: &[Value]) {
    let is_name = |name: &str, marks: &str| {
        (1..=64).contains(&name.len()) && name.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it))
    };
    let mut names = HashSet::new();
    for tool in tools {
        let (name, input) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
        assert!(is_name(name, "_-") && names.insert(name), "the name {name:?} is invalid or repeated");
        assert!(tool["description"].as_str().is_some_and(|text| !text.is_empty()), "{name} has no description");
        assert_eq!(input["type"], "object", "{name}");
        assert!(["oneOf", "anyOf", "allOf", "$ref"].iter().all(|key| input.get(key).is_none()), "{name} is composed");
        assert!(input.to_string().len() <= MOST_BYTES, "{name} is too large");
        for (argument, schema) in members(&input["properties"]) {
            assert!(is_name(argument, "_.-") && schema.get("$ref").is_none(), "{name}: the argument {argument:?}");
        }
        for root in [input].into_iter().chain(tool.get("outputSchema")) {
            jsonschema::draft202012::meta::validate(root).unwrap_or_else(|error| panic!("{name}: {error}"));
            let mut pending = vec![root];
            while let Some(schema) = pending.pop() {
                assert_eq!(flaw(schema, root), None, "{name}: {schema}");
                pending.extend(items(schema));
                pending.extend(MAPS.iter().flat_map(|key| members(&schema[*key])).map(|(_, inner)| inner));
                pending.extend(SLOTS.split_whitespace().filter_map(|key| schema.get(key)));
            }
        }
    }
}

fn flaw(schema: &Value, root: &Value) -> Option<&'static str> {
    let is_defined =
        |reference: &str| reference.strip_prefix("#/$defs/").and_then(|it| root["$defs"].get(it)).is_some();
    let looks_around = |pattern: &str| ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|it| pattern.contains(it));
    let flaws = [
        ("untranslated `nullable`", schema["nullable"].is_boolean()),
        ("an `x-` key", members(schema).any(|(key, _)| key.starts_with("x-") && key != "x-mcp-header")),
        ("an array without `items`", strings(&schema["type"]).any(|it| it == "array") && schema["items"].is_null()),
        ("a boolean schema as a property", members(&schema["properties"]).any(|(_, it)| it.is_boolean())),
        ("lookaround", strings(&schema["pattern"]).any(looks_around)),
        ("a dangling reference", !strings(&schema["$ref"]).all(is_defined)),
    ];
    flaws.into_iter().find_map(|(flaw, is_there)| is_there.then_some(flaw))
}
