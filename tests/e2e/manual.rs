//! The manual agrees with the product, and with itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;
use toolgate_handlers::json;
use toolgate_handlers::settings::{Period, Size};
use toolgate_tests::run;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let files = [root(), root().join("docs")].into_iter().flat_map(|folder| folder.read_dir().unwrap());
    files.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md"))
}

/// Each key's default, by the schema definition that the comment above its table names.
fn documented_keys(page: &str) -> BTreeMap<&str, BTreeMap<&str, &str>> {
    let tables = page.split("<!-- schema: ").skip(1).map(|part| {
        let (definition, table) = part.split_once(" -->\n").unwrap();
        let rows = table.lines().take_while(|line| line.starts_with('|')).skip(2).map(|row| {
            let cells: Vec<&str> = row.split('|').map(str::trim).collect();
            assert!(!cells[2].is_empty() && !cells[4].is_empty(), "no type or no meaning: {row}");
            (cells[1].trim_matches('`'), cells[3].trim_matches('`'))
        });
        (definition, rows.collect())
    });
    tables.collect()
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
    let schema: Value = serde_json::from_str(&run(&root(), &["schema"], &[]).await.stdout).unwrap();
    let page = read(&root().join("docs/configuration.md"));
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

/// The top-level entries of a YAML example. Some repeat a key, to show its forms.
fn entries(example: &str) -> Vec<(String, Value)> {
    let mut texts = Vec::<String>::new();
    for line in example.lines() {
        match texts.last_mut().filter(|_| !line.starts_with(char::is_alphabetic)) {
            Some(text) => *text += &format!("\n{line}"),
            None => texts.push(line.to_owned()),
        }
    }
    let parse = |text: &String| serde_saphyr::from_str::<Value>(text).unwrap_or_else(|why| panic!("{why}: {text}"));
    texts.iter().map(parse).flat_map(|entry| entry.as_object().cloned().unwrap_or_default()).collect()
}

#[tokio::test]
async fn every_example_of_configuration_fits_the_schema() {
    let schema: Value = serde_json::from_str(&run(&root(), &["schema"], &[]).await.stdout).unwrap();
    let fits = |part: &Value, value: &Value| {
        let whole = serde_json::json!({"allOf": [part], "$defs": schema["$defs"]});
        !part.is_null() && jsonschema::is_valid(&whole, value)
    };
    let levels =
        [&schema, &schema["$defs"]["ServerConfig"], &schema["$defs"]["SourceConfig"], &schema["$defs"]["RuleConfig"]];
    let mut checked = 0;
    for path in pages() {
        for example in read(&path).split("```yaml\n").skip(1).flat_map(|rest| rest.split("```").next()) {
            let entries = entries(example);
            let is_other = |(key, _): &(String, Value)| ["callers", "overlay", "publicUrl"].contains(&key.as_str());
            for (key, value) in entries.iter().filter(|_| !entries.iter().any(is_other)) {
                let is_valid = match key.as_str() {
                    "apiVersion" | "kind" | "metadata" => continue,
                    "spec" => fits(levels[1], value),
                    _ => levels.iter().any(|level| fits(&level["properties"][key], value)),
                };
                assert!(is_valid, "{}: {key}: {value}", path.display());
                checked += 1;
            }
        }
    }
    assert!(checked > 50, "only {checked} were found");
}

/// The lines outside fenced code.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    page.split("```").step_by(2).flat_map(str::lines)
}

/// As GitHub makes them from headings.
fn anchors(page: &str) -> BTreeSet<String> {
    let headings = prose(page).filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let is_dropped = |character: char| !character.is_alphanumeric() && !"-_".contains(character);
    headings.map(|heading| heading.to_lowercase().replace(' ', "-").replace(is_dropped, "")).collect()
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for path in pages() {
        let page = read(&path);
        let links = prose(&page).flat_map(|line| line.split("](").skip(1)).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&read(&target)).contains(anchor)) {
                broken.push(format!("{}: {link}", path.file_name().unwrap().display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
