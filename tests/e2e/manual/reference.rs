//! The configuration reference agrees with the schema.

use std::collections::BTreeMap;

use serde_json::Value;
use toolgate_core::json;
use toolgate_core::settings::{Period, Size};

use super::files::{read, root, schema};

/// Each key's default, by the schema definition that the comment above its table names.
fn documented_keys(page: &str) -> BTreeMap<&str, BTreeMap<&str, &str>> {
    let mut tables = BTreeMap::new();
    for part in page.split("<!-- schema: ").skip(1) {
        let (definition, table) = part.split_once(" -->\n").unwrap();
        let mut defaults = BTreeMap::new();
        for row in table.lines().take_while(|line| line.starts_with('|')).skip(2) {
            let cells: Vec<&str> = row.split('|').map(str::trim).collect();
            let [_, key, kind, default, meaning, ..] = cells[..] else {
                panic!("too few cells: {row}");
            };
            assert!(!kind.is_empty() && !meaning.is_empty(), "no type or no meaning: {row}");
            defaults.insert(key.trim_matches('`'), default.trim_matches('`'));
        }
        tables.insert(definition, defaults);
    }
    tables
}

fn states_default(cell: &str, default: &Value) -> bool {
    let period = |text: &str| serde_json::from_value::<Period>(text.into()).ok();
    let size = |text: &str| serde_json::from_value::<Size>(text.into()).ok();
    match default {
        // A key that is simply absent by default may have its effect described in words.
        Value::Null | Value::Object(_) => true,
        Value::Array(items) if items.is_empty() => cell.is_empty(),
        Value::String(text) if period(text).is_some() => period(cell) == period(text),
        Value::String(text) if size(text).is_some() => size(cell) == size(text),
        Value::String(text) => cell == text,
        other => serde_json::from_str::<Value>(cell).is_ok_and(|stated| stated == *other),
    }
}

#[tokio::test]
async fn the_configuration_reference_has_exactly_the_keys_and_defaults_of_the_schema() {
    let schema = schema().await;
    let page = read(&root().join("docs/reference/configuration.md"));
    let mut tables = documented_keys(&page);
    let definitions = json::members(&schema["$defs"]).map(|(name, definition)| (name.as_str(), definition));
    for (name, definition) in definitions.chain([("Config", &schema)]) {
        let variants = json::items(&definition["oneOf"]).iter().chain([definition]);
        let keys: BTreeMap<_, _> = variants.flat_map(|variant| json::members(&variant["properties"])).collect();
        let table = tables.remove(name).unwrap_or_default();
        assert_eq!(Vec::from_iter(table.keys()), Vec::from_iter(keys.keys().copied()), "the table of {name}");
        for (key, property) in keys {
            let cell = table[key.as_str()];
            assert!(states_default(cell, &property["default"]), "{name}.{key} is {} by default", property["default"]);
            let is_required = json::strings(&definition["required"]).any(|required| required == key);
            assert!(!is_required || cell == "Required", "{name}.{key} is required");
        }
    }
    assert!(tables.is_empty(), "not in the schema: {:?}", tables.keys());
}
