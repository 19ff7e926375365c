//! Each example of configuration fits the schema and loads. One that is a part is laid over a small whole.

use serde_json::{Value, json};
use toolgate_tests::{Authority, MockApi, ORDERS_SPEC, World, binary, mcp_tool, serve_mcp};

use super::{pages, read, schema};

/// Where an example's key may belong: its definition in the schema, and that place in [`whole`].
const LEVELS: [(&str, &str); 4] = [
    ("", ""),
    ("/$defs/ServerConfig", "/servers/s"),
    ("/$defs/SourceConfig", "/servers/s/sources/0"),
    ("/$defs/RuleConfig", "/servers/s/allow/0"),
];
/// These begin a file of `toolgate test`, an overlay and Helm values.
const OTHER_KINDS: [&str; 3] = ["callers", "overlay", "publicUrl"];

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

/// Each with its page. An example that repeats a key counts as one for each form.
fn examples() -> Vec<(String, Vec<(String, Value)>)> {
    let mut all = Vec::new();
    for path in pages() {
        for entries in read(&path).split("```yaml\n").skip(1).flat_map(|rest| rest.split("```").next()).map(entries) {
            let shows_forms = entries.windows(2).any(|pair| pair[0].0 == pair[1].0);
            let forms = entries.chunks(if shows_forms { 1 } else { entries.len() });
            all.extend(forms.map(|form| (path.file_name().unwrap().display().to_string(), form.to_vec())));
        }
    }
    all.retain(|(_, entries)| !OTHER_KINDS.contains(&entries[0].0.as_str()));
    all
}

fn whole(world: &World) -> Value {
    let server = world.server(json!({"allow": [{"scopes": ["orders:read"]}]}));
    world.config(json!({"s": server}), json!({"signing_keys": [{"file": "signing.pem"}]}))
}

/// Puts the test's own specs, servers and files in place of those that an example makes up.
fn stand_in(value: &mut Value, mcp: &MockApi) {
    match value {
        Value::Array(items) => {
            // `transports/modules.rs` loads a module's example, in the program that has the module.
            items.iter_mut().filter(|it| it.get("module").is_some()).for_each(|it| *it = json!({"mcp": mcp.url}));
            items.iter_mut().for_each(|item| stand_in(item, mcp));
        }
        Value::Object(members) => members.iter_mut().for_each(|(key, value)| match key.as_str() {
            "openapi" => *value = json!("orders.yaml"),
            "ca_file" => *value = json!("ca.pem"),
            "bearer" if value.get("secret").is_some() => *value = json!({"env": "TOKEN"}),
            "mcp" => *value = json!(mcp.url),
            "command" => *value = json!([binary(), "stdio", "--openapi", "orders.yaml"]),
            _ => stand_in(value, mcp),
        }),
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
    let (world, schema, examples) = (World::new().await, schema().await, examples());
    world.write("orders.yaml", spec().to_string());
    world.write("ca.pem", Authority::new().pem());
    world.write("signing.pem", &world.issuer.pem);
    let mcp = MockApi::start().await;
    serve_mcp(&mcp, json!([mcp_tool("find", "Finds tickets.")]), Value::Null);
    let mut faults = Vec::new();
    for (page, mut entries) in examples.iter().cloned() {
        // An `McpServer` holds a server.
        if let Some((_, server)) = entries.iter().find(|(key, _)| key == "spec") {
            entries = server.as_object().cloned().unwrap().into_iter().collect();
        }
        let mut config = whole(&world);
        for (key, value) in entries {
            let fits = |(definition, _): &&(&str, &str)| {
                let part = &schema.pointer(definition).unwrap()["properties"][&key];
                !part.is_null() && jsonschema::is_valid(&json!({"allOf": [part], "$defs": schema["$defs"]}), &value)
            };
            let (_, place) = LEVELS.iter().find(fits).unwrap_or_else(|| panic!("{page}: {key}: {value}"));
            config.pointer_mut(place).unwrap()[&key] = value;
        }
        stand_in(&mut config, &mcp);
        if config.get("lock").is_some() {
            world.run(&config, "lock", &[]).await;
        }
        let output = world.run(&config, "check", &["--no-secrets"]).await;
        faults.extend((output.code != 0).then(|| format!("{page}: {}", output.stderr)));
    }
    assert!(faults.is_empty() && examples.len() > 40, "of {}: {faults:#?}", examples.len());
}
