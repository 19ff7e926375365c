//! Each example of configuration fits the schema and loads. A fragment is merged into a small configuration.

use serde_json::{Value, json};
use toolgate_tests::{Authority, MockApi, ORDERS_SPEC, World, binary, mcp_tool, serve_mcp};

use super::files::{pages, read, schema};

/// A level of the configuration at which an example's key may belong.
struct Level {
    /// The JSON Pointer of its definition in the schema.
    definition: &'static str,
    /// The JSON Pointer of that level in [`base_config`].
    location: &'static str,
}

const LEVELS: [Level; 4] = [
    Level { definition: "", location: "" },
    Level { definition: "/$defs/ServerConfig", location: "/servers/s" },
    Level { definition: "/$defs/SourceConfig", location: "/servers/s/sources/0" },
    Level { definition: "/$defs/RuleConfig", location: "/servers/s/allow/0" },
];

impl Level {
    fn accepts(&self, schema: &Value, entry: &Entry) -> bool {
        let property = &schema.pointer(self.definition).unwrap()["properties"][&entry.key];
        !property.is_null()
            && jsonschema::is_valid(&json!({"allOf": [property], "$defs": schema["$defs"]}), &entry.value)
    }
}

/// The first keys of examples that are not configuration: a file of `toolgate test`, an overlay and Helm values.
const OTHER_KINDS: [&str; 3] = ["callers", "overlay", "publicUrl"];

#[derive(Clone)]
struct Entry {
    key: String,
    value: Value,
}

struct Example {
    page: String,
    entries: Vec<Entry>,
}

fn members(object: &Value) -> Vec<Entry> {
    toolgate_core::json::members(object).map(|(key, value)| Entry { key: key.clone(), value: value.clone() }).collect()
}

/// The top-level entries of a YAML block. Each is parsed alone, because some blocks repeat a key to show its forms.
fn entries(block: &str) -> Vec<Entry> {
    let mut texts = Vec::<String>::new();
    for line in block.lines() {
        let begins_entry = line.starts_with(char::is_alphabetic);
        match texts.last_mut() {
            Some(text) if !begins_entry => *text += &format!("\n{line}"),
            _ => texts.push(line.to_owned()),
        }
    }
    let mut entries = Vec::new();
    for text in texts {
        let object: Value = serde_saphyr::from_str(&text).unwrap_or_else(|error| panic!("{error}: {text}"));
        entries.extend(members(&object));
    }
    entries
}

/// The examples of all pages. A block that repeats a key gives one example for each form.
fn examples() -> Vec<Example> {
    let mut examples = Vec::new();
    for path in pages() {
        let page = path.file_name().unwrap().display().to_string();
        for rest in read(&path).split("```yaml\n").skip(1) {
            let entries = entries(rest.split("```").next().unwrap());
            let repeats_a_key = entries.windows(2).any(|pair| pair[0].key == pair[1].key);
            if repeats_a_key {
                examples.extend(entries.into_iter().map(|entry| Example { page: page.clone(), entries: vec![entry] }));
            } else {
                examples.push(Example { page: page.clone(), entries });
            }
        }
    }
    examples.retain(|example| !OTHER_KINDS.contains(&example.entries[0].key.as_str()));
    examples
}

fn base_config(world: &World) -> Value {
    let server = world.server(json!({"allow": [{"scopes": ["orders:read"]}]}));
    world.config(json!({"s": server}), json!({"signing_keys": [{"file": "signing.pem"}]}))
}

/// [`base_config`], with each entry of the example at the first level whose schema accepts it.
fn config_with(example: &Example, all: &[Example], world: &World, schema: &Value) -> Value {
    // The `spec` of an `McpServer` has the keys of a server.
    let entries = match example.entries.iter().find(|entry| entry.key == "spec") {
        Some(spec) => members(&spec.value),
        None => example.entries.clone(),
    };
    let mut config = base_config(world);
    // A tenant has no keys of its own, and its template is in another example.
    if entries.iter().any(|entry| entry.key == "template") {
        let templates = all.iter().flat_map(|other| &other.entries).find(|entry| entry.key == "templates");
        config["templates"] = templates.unwrap().value.clone();
        config["servers"]["s"] = json!({});
    }
    for entry in entries {
        let Some(level) = LEVELS.iter().find(|level| level.accepts(schema, &entry)) else {
            panic!("{}: {}: {}", example.page, entry.key, entry.value);
        };
        config.pointer_mut(level.location).unwrap()[&entry.key] = entry.value;
    }
    config
}

/// Puts the test's own specs, servers and files in place of those that an example makes up.
fn replace_placeholders(value: &mut Value, mcp: &MockApi) {
    match value {
        Value::Array(items) => {
            for item in items {
                // `transports/modules.rs` loads a module's example, in the program that has the module.
                if item.get("module").is_some() {
                    *item = json!({"mcp": mcp.url});
                }
                replace_placeholders(item, mcp);
            }
        }
        Value::Object(members) => {
            for (key, value) in members {
                match key.as_str() {
                    "openapi" => *value = json!("orders.yaml"),
                    "operations" => *value = json!({"inline": "query Count { count }"}),
                    "schema" => *value = json!({"inline": "type Query { count: Int }"}),
                    "ca_file" => *value = json!("ca.pem"),
                    "bearer" | "api_token" if value["secret"].is_object() => *value = json!({"env": "TOKEN"}),
                    "mcp" => *value = json!(mcp.url),
                    "command" => *value = json!([binary(), "stdio", "--openapi", "orders.yaml"]),
                    _ => replace_placeholders(value, mcp),
                }
            }
        }
        _ => {}
    }
}

/// The orders spec, with the names that the example of bindings uses.
fn spec() -> Value {
    let mut spec: Value = serde_saphyr::from_str(ORDERS_SPEC).unwrap();
    let lines = json!({"type": "array", "items": {"properties": {"owner": {"type": "string"}}}});
    spec["paths"]["/carts"] = json!({"post": {
        "parameters": [{"name": "tenant_id", "in": "query", "schema": {"type": "string"}}],
        "requestBody": {"content": {"application/json": {"schema": {"properties": {"lines": lines}}}}},
    }});
    spec
}

#[tokio::test]
async fn every_example_of_configuration_fits_the_schema_and_loads() {
    let world = World::new().await;
    let schema = schema().await;
    let examples = examples();
    world.write("orders.yaml", spec().to_string());
    world.write("ca.pem", Authority::new().pem());
    world.write("signing.pem", &world.issuer.pem);
    let mcp = MockApi::start().await;
    serve_mcp(&mcp, json!([mcp_tool("find", "Finds tickets.")]), Value::Null);
    let mut errors = Vec::new();
    for example in &examples {
        let mut config = config_with(example, &examples, &world, &schema);
        replace_placeholders(&mut config, &mcp);
        if config.get("lock").is_some() {
            world.run(&config, "lock", &[]).await;
        }
        let output = world.run(&config, "check", &["--no-secrets"]).await;
        if output.code != 0 {
            errors.push(format!("{}: {}", example.page, output.stderr));
        }
    }
    assert!(errors.is_empty() && examples.len() > 40, "of {}: {errors:#?}", examples.len());
}
